package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/quorum"
)

// The simulation states the removal grace in its own numbers, so that a change to the planner's does not go unnoticed.
const (
	simGrace  = 20 * time.Second
	simMisses = 3
	// simEntries is the length of the log. A learner that lags starts with none of it, and applies half during each wait.
	simEntries = 4000
)

// sim is a model of machines and of etcd's member list. It carries out steps, and checks each against the invariants.
// The checks use the model's true state, which is more than the view shows.
type sim struct {
	machines []*simMachine
	members  []*simMember
	leader   uint64
	nextID   uint64
	// foundings counts the clusters ever started. recorded is lost when the deployment that founded is killed.
	foundings int
	recorded  bool
	planner   *Planner
	now       time.Time
}

func newSim() *sim {
	s := &sim{now: time.Unix(0, 0)}
	s.restartPlanner()
	return s
}

// restartPlanner begins a new deployment, which has the grace of one with a long deadline.
func (s *sim) restartPlanner() { s.planner = NewPlanner(Grace(time.Hour)) }

// next lets some time pass, observes the cluster, and asks the planner.
func (s *sim) next(pause time.Duration) Step {
	s.now = s.now.Add(pause)
	for _, m := range s.members {
		if s.up(m) {
			m.misses = 0
		} else if m.misses++; m.misses == 1 {
			m.downSince = s.now
		}
	}
	return s.planner.Next(s.view(), s.now)
}

type simMachine struct {
	name           string
	wanted, silent bool
	state          State
	// member is the ID whose data is on the disk, and wiped says that etcd still runs although the disk was wiped.
	member uint64
	wiped  bool
}

type simMember struct {
	id               uint64
	machine          string
	learner, started bool
	fresh            bool
	// behind is how many entries the member has yet to apply.
	behind uint64
	// misses counts the observations in a row that found the member down. The first was made at downSince.
	misses    int
	downSince time.Time
}

func key(name string) string { return strings.TrimRight(name, "0123456789") }

func (s *sim) machine(name string) *simMachine {
	if i := slices.IndexFunc(s.machines, func(m *simMachine) bool { return m.name == name }); i >= 0 {
		return s.machines[i]
	}
	return nil
}

func (s *sim) member(id uint64) *simMember {
	if i := slices.IndexFunc(s.members, func(m *simMember) bool { return m.id == id }); i >= 0 {
		return s.members[i]
	}
	return nil
}

// want makes the named machines the wanted ones, launching those that are new.
func (s *sim) want(names ...string) {
	for _, name := range names {
		if s.machine(name) == nil {
			s.machines = append(s.machines, &simMachine{name: name, state: Empty})
		}
	}
	for _, m := range s.machines {
		m.wanted = slices.Contains(names, m.name)
	}
}

func (s *sim) terminate(name string) {
	s.machines = slices.DeleteFunc(s.machines, func(m *simMachine) bool { return m.name == name })
}

func (s *sim) up(m *simMember) bool {
	machine := s.machine(m.machine)
	return machine != nil && !machine.silent && machine.member == m.id && (machine.state == Running || machine.wiped)
}

func (s *sim) count() (up, voters int) {
	for _, m := range s.members {
		if !m.learner {
			voters++
			if s.up(m) {
				up++
			}
		}
	}
	return up, voters
}

func (s *sim) quorate() bool {
	up, voters := s.count()
	return up > voters/2
}

func (s *sim) view() View {
	v := View{Founded: s.recorded}
	for _, m := range s.machines {
		machine := Machine{Name: m.name, Key: key(m.name), State: m.state, Wanted: m.wanted}
		if m.silent {
			machine.State = Unreachable
		}
		v.Machines = append(v.Machines, machine)
	}
	if up, _ := s.count(); up == 0 {
		return v
	}
	if leader := s.member(s.leader); leader == nil || !s.up(leader) {
		s.leader = s.members[slices.IndexFunc(s.members, func(m *simMember) bool { return !m.learner && s.up(m) })].id
	}
	for _, m := range s.members {
		health := quorum.Unhealthy
		if !m.learner && s.up(m) && s.quorate() {
			health = quorum.Healthy
		}
		v.Members = append(v.Members, Member{
			ID: m.id, Machine: m.machine, Key: key(m.machine), Learner: m.learner, Started: m.started,
			Health: health, MachineOff: s.machine(m.machine) == nil, Settled: !m.fresh, Leader: m.id == s.leader && s.quorate(),
			Answers: s.up(m), Applied: simEntries - m.behind,
		})
	}
	s.recorded = s.recorded || s.quorate()
	return v
}

func (s *sim) join(machine string, learner bool) *simMember {
	s.nextID++
	m := &simMember{id: s.nextID, machine: machine, learner: learner, fresh: true}
	s.members = append(s.members, m)
	return m
}

// apply takes a step, and returns the invariant that it broke.
func (s *sim) apply(step Step) error {
	machine, member := s.machine(step.Machine.Name), s.member(step.Member.ID)
	hadQuorum := s.quorate()
	if step.Changes() && !hadQuorum && step.Action != Found && step.Action != Restart {
		return fmt.Errorf("%s without a quorum", step)
	}
	switch step.Action {
	case Wait:
		for _, m := range s.members {
			m.fresh, m.behind = false, m.behind-min(m.behind, simEntries/2)
		}
	case Found:
		if s.foundings++; s.foundings > 1 {
			return fmt.Errorf("%s starts a second cluster", step)
		}
		member = s.join(machine.name, false)
		fallthrough
	case Start:
		if machine.state != Empty || member.started {
			return fmt.Errorf("%s reuses a member or a disk", step)
		}
		machine.state, machine.member, member.started = Running, member.id, true
	case Restart:
		machine.state = Running
	case Reset:
		if s.member(machine.member) != nil {
			return fmt.Errorf("%s discards a member's data", step)
		}
		machine.state, machine.member, machine.wiped = Empty, 0, false
	case Add:
		if slices.ContainsFunc(s.members, func(m *simMember) bool { return m.learner || !s.up(m) || m.machine == machine.name }) {
			return fmt.Errorf("%s beside a learner, a dead voter or its own member", step)
		}
		s.join(machine.name, true)
	case Promote:
		if !s.up(member) || member.behind > 0 {
			return fmt.Errorf("%s before it has caught up", step)
		}
		member.learner = false
	case MoveLeader:
		if member.learner || !s.up(member) {
			return fmt.Errorf("%s, which cannot lead", step)
		}
		s.leader = member.id
	case Remove:
		if err := s.remove(member, machine, step.SnapshotFirst); err != nil {
			return fmt.Errorf("%s %w", step, err)
		}
	}
	if hadQuorum && !s.quorate() {
		return fmt.Errorf("%s loses the quorum", step)
	}
	return nil
}

func (s *sim) remove(member *simMember, machine *simMachine, snapshotFirst bool) error {
	_, voters := s.count()
	wanted := len(where(s.machines, func(m *simMachine) bool { return m.wanted }))
	if s.up(member) && !member.learner {
		switch {
		case member.id == s.leader:
			return fmt.Errorf("while it leads")
		case machine.wanted && !machine.wiped:
			return fmt.Errorf("although it is wanted and healthy")
		case voters <= wanted && !machine.wiped:
			return fmt.Errorf("before its replacement votes")
		case !machine.wanted && !snapshotFirst:
			return fmt.Errorf("without a snapshot")
		}
	}
	mayRecover := machine != nil && machine.member == member.id && machine.state == Running
	if down := s.now.Sub(member.downSince); !s.up(member) && !member.learner && mayRecover && (down < simGrace || member.misses < simMisses) {
		return fmt.Errorf("although it may recover: it has been down for only %s and %d observations", down, member.misses)
	}
	s.members = slices.DeleteFunc(s.members, func(m *simMember) bool { return m == member })
	if machine != nil && machine.wiped {
		machine.wiped = false
	}
	return nil
}

// fault does one of the things that scenario files can name.
func (s *sim) fault(kind, name string) bool {
	m := s.machine(name)
	if m == nil {
		return false
	}
	hasData := m.state == Running || m.state == Stopped
	switch {
	case kind == "terminate":
		s.terminate(name)
	case kind == "silence" || kind == "revive":
		m.silent = kind == "silence"
	case kind == "lag" && s.member(m.member) != nil && s.member(m.member).learner:
		s.member(m.member).behind = simEntries
	case kind == "wipe":
		m.state, m.member, m.wiped = Empty, 0, false
	case kind == "wipe-running" && m.state == Running:
		m.state, m.wiped = Empty, s.member(m.member) != nil
	case kind == "corrupt" && hasData:
		m.state = Crashing
	case kind == "stop" && hasData:
		m.state = Stopped
	case kind == "foreign":
		m.state, m.member = Foreign, 0
	case kind == "lead" && hasData:
		s.leader = m.member
	default:
		return false
	}
	return true
}
