package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Action is a kind of step.
type Action string

// The actions. Those from Found on change something.
const (
	// Done: every wanted machine is a healthy voter, and there is no other member.
	Done Action = "done"
	// Wait: look again soon. The reason follows "waiting for".
	Wait Action = "wait"
	// Refuse: no safe step exists. The reason names the members and the way out.
	Refuse Action = "refuse"
	// Found starts a new cluster on Machine.
	Found Action = "found"
	// Restart starts etcd on Machine with the data that it has.
	Restart Action = "restart"
	// Reset sets aside the data on Machine, which is not a member.
	Reset Action = "reset"
	// Add adds Machine as a learner.
	Add Action = "add"
	// Start tells Machine to join as the learner Member.
	Start Action = "start"
	// Promote makes the learner Member a voter, once it has caught up.
	Promote Action = "promote"
	// MoveLeader makes Member the leader.
	MoveLeader Action = "move-leader"
	// Remove removes Member.
	Remove Action = "remove"
)

// Step is the one thing to do next.
type Step struct {
	Action  Action
	Machine Machine
	Member  Member
	Reason  string
}

func (s Step) String() string {
	if s.Machine.Name != "" {
		return string(s.Action) + " " + s.Machine.Name
	}
	return strings.TrimSpace(string(s.Action) + " " + s.Reason)
}

// Changes says whether the step changes anything.
func (s Step) Changes() bool { return s.Action != Done && s.Action != Wait && s.Action != Refuse }

// Next returns the step that brings the cluster closer to its wanted machines.
// The first rule that has something to say decides.
func Next(v View) Step {
	for _, rule := range []func(View) *Step{
		foundOnce, refuseForeign, restartStopped, requireQuorum, requireStayersHealthy,
		dropUselessLearners, awaitNewcomers, removeDead, raiseLearner, removeSurplus, addMissing,
	} {
		if step := rule(v); step != nil {
			return *step
		}
	}
	return Step{Action: Done}
}

func (v View) on(action Action, m Member) *Step {
	return &Step{Action: action, Machine: v.MachineOf(m), Member: m}
}

func say(action Action, format string, args ...any) *Step {
	return &Step{Action: action, Reason: fmt.Sprintf(format, args...)}
}

func list(machines []Machine) string {
	texts := make([]string, len(machines))
	for i, m := range machines {
		texts[i] = m.String()
	}
	return strings.Join(texts, ", ")
}

// foundOnce founds only when every machine has said that it is empty: a silent one may hold the cluster.
func foundOnce(v View) *Step {
	if v.Founded || len(v.Members) > 0 || slices.ContainsFunc(v.Machines, Machine.hasData) {
		return nil
	}
	pending := where(v.Machines, func(m Machine) bool { return m.State == Unreachable || m.Wanted && m.State != Empty })
	if len(pending) > 0 {
		return say(Wait, "machines to boot: %s", list(pending))
	}
	if missing := v.Missing(); len(missing) > 0 {
		return &Step{Action: Found, Machine: missing[0]}
	}
	return nil
}

func refuseForeign(v View) *Step {
	if foreign := where(v.Machines, func(m Machine) bool { return m.Wanted && m.State == Foreign }); len(foreign) > 0 {
		return say(Refuse, "the cluster ID is not the one on record: %s. If a restore was interrupted, put restoreFrom back; otherwise terminate the machine and run `pulumi up --refresh`", list(foreign))
	}
	return nil
}

func restartStopped(v View) *Step {
	for _, machine := range v.Machines {
		listed := slices.ContainsFunc(v.Members, func(m Member) bool { return m.Machine == machine.Name })
		if machine.State == Stopped && (listed || len(v.Members) == 0) {
			return &Step{Action: Restart, Machine: machine}
		}
	}
	return nil
}

const restoreAdvice = "Bring enough machines back and run `pulumi up` again. If they are gone for good, set restoreFrom to survivor or latest, with #2 after a value that has been used, and run `pulumi up --refresh`"

func requireQuorum(v View) *Step {
	voters := v.Voters()
	switch {
	case v.HasQuorum():
		return nil
	case len(voters) == 0:
		return say(Refuse, "quorum is lost: no member answers: %s. %s", list(v.Machines), restoreAdvice)
	}
	var down []Machine
	for _, m := range voters {
		if !m.Healthy {
			down = append(down, v.MachineOf(m))
		}
	}
	return say(Refuse, "quorum is lost: %d of %d voters are healthy and %d must be: %s. %s",
		len(healthy(voters)), len(voters), Quorum(len(voters)), list(down), restoreAdvice)
}

// requireStayersHealthy stops when a member is down that this change would not repair.
func requireStayersHealthy(v View) *Step {
	var down []Machine
	for _, m := range v.Voters() {
		if machine := v.MachineOf(m); machine.Wanted && !m.Healthy && !machine.Lost() {
			down = append(down, machine)
		}
	}
	if len(down) > 0 {
		return say(Refuse, "a member that is meant to stay is unhealthy: %s. Bring it back and run `pulumi up` again, or terminate its machine and run `pulumi up --refresh`", list(down))
	}
	return nil
}

func dropUselessLearners(v View) *Step {
	for _, m := range v.Learners() {
		machine := v.MachineOf(m)
		if !machine.Wanted || m.Started && machine.Lost() {
			return v.on(Remove, m)
		}
	}
	return nil
}

// awaitNewcomers holds every removal until the machines that replace the members are ready.
func awaitNewcomers(v View) *Step {
	if pending := where(v.Missing(), func(m Machine) bool { return m.State == Unreachable || m.State == Installing }); len(pending) > 0 {
		return say(Wait, "machines to boot: %s", list(pending))
	}
	return nil
}

// removeDead goes before any addition, because a dead voter raises the quorum and adds nothing to it.
func removeDead(v View) *Step {
	for _, m := range v.Voters() {
		if machine := v.MachineOf(m); !m.Healthy && (!machine.Wanted || machine.Lost()) {
			return v.on(Remove, m)
		}
	}
	return nil
}

func raiseLearner(v View) *Step {
	for _, m := range v.Learners() {
		switch machine := v.MachineOf(m); machine.State {
		case Empty:
			return v.on(Start, m)
		case Running:
			return v.on(Promote, m)
		default:
			return say(Wait, "the learner to start: %s", machine)
		}
	}
	return nil
}

// removeSurplus removes a healthy voter once there are more than wanted, so each addition is followed
// by one removal. A member that still runs on a disk that was wiped under it must go first in order to rejoin.
func removeSurplus(v View) *Step {
	voters := v.Voters()
	wanted := where(v.Machines, func(m Machine) bool { return m.Wanted })
	leaving := where(voters, func(m Member) bool { return v.MachineOf(m).Wanted && v.MachineOf(m).Lost() })
	if len(voters) > len(wanted) && len(v.Leaving()) > 0 {
		leaving = v.Leaving()
	} else if len(leaving) == 0 || len(v.Missing()) > 0 {
		return nil
	}
	// The leader goes last; before it, a member whose successor already votes, which keeps zones balanced.
	rank := func(m Member) int {
		switch {
		case m.Leader:
			return 2
		case slices.ContainsFunc(voters, func(other Member) bool { return other.Key == m.Key && other.ID != m.ID }):
			return 0
		}
		return 1
	}
	// While an upgrade is being undone, the last old member is what lets machines of its version join.
	return v.retire(slices.MinFunc(leaving, func(a, b Member) int { return cmp.Or(b.Minor-a.Minor, rank(a)-rank(b)) }))
}

func (v View) retire(m Member) *Step {
	others := where(v.Voters(), func(other Member) bool { return other.ID != m.ID })
	durable := where(others, func(other Member) bool { return other.Healthy && !v.MachineOf(other).Lost() })
	if len(durable) < Quorum(len(others)) {
		return say(Refuse, "%s, and too few other members have their data on disk. Do not restart it: rename its key in nodes, so that a new machine copies its data", v.MachineOf(m))
	}
	settled := where(healthy(v.Voters()), func(other Member) bool { return other.Settled })
	if len(settled)-1 < Quorum(len(others)) {
		return say(Wait, "the members to settle before %s leaves", m.Machine)
	}
	if !m.Leader {
		return v.on(Remove, m)
	}
	// The heir is one that stays, so that leadership moves once.
	heirs := where(durable, func(other Member) bool { return v.MachineOf(other).Wanted })
	if len(heirs) == 0 {
		heirs = durable
	}
	return v.on(MoveLeader, heirs[max(0, slices.IndexFunc(heirs, func(other Member) bool { return other.Settled }))])
}

func addMissing(v View) *Step {
	missing := v.Missing()
	if len(missing) == 0 {
		return nil
	}
	succeedsLeader := func(machine Machine) bool {
		return slices.ContainsFunc(v.Members, func(m Member) bool { return m.Leader && m.Key == machine.Key })
	}
	next := missing[max(0, slices.IndexFunc(missing, func(m Machine) bool { return !succeedsLeader(m) }))]
	if next.hasData() {
		return &Step{Action: Reset, Machine: next}
	}
	return &Step{Action: Add, Machine: next}
}
