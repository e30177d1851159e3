package membership

import (
	"fmt"
	"slices"
	"strings"
)

// sim is a model of machines and of etcd's member list. It carries out steps, and checks each against the
// invariants from what is really so, which is more than the view shows.
type sim struct {
	machines []*simMachine
	members  []*simMember
	leader   uint64
	nextID   uint64
	// foundings counts the clusters ever started. recorded is lost when the deployment that founded is killed.
	foundings int
	recorded  bool
}

type simMachine struct {
	name           string
	wanted, silent bool
	state          State
	// member is the ID whose data is on the disk, and zombie says that etcd runs on although the disk was wiped.
	member uint64
	zombie bool
}

type simMember struct {
	id               uint64
	machine          string
	learner, started bool
	fresh            bool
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
	return machine != nil && !machine.silent && machine.member == m.id && (machine.state == Running || machine.zombie)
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
		v.Members = append(v.Members, Member{
			ID: m.id, Machine: m.machine, Key: key(m.machine), Learner: m.learner, Started: m.started,
			Healthy: !m.learner && s.up(m) && s.quorate(), Settled: !m.fresh, Leader: m.id == s.leader && s.quorate(),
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
			m.fresh = false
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
		machine.state, machine.member, machine.zombie = Empty, 0, false
	case Add:
		if slices.ContainsFunc(s.members, func(m *simMember) bool { return m.learner || !s.up(m) || m.machine == machine.name }) {
			return fmt.Errorf("%s beside a learner, a dead voter or its own member", step)
		}
		s.join(machine.name, true)
	case Promote:
		member.learner = false
	case MoveLeader:
		if member.learner || !s.up(member) {
			return fmt.Errorf("%s, which cannot lead", step)
		}
		s.leader = member.id
	case Remove:
		if err := s.remove(member, machine); err != nil {
			return fmt.Errorf("%s %w", step, err)
		}
	}
	if hadQuorum && !s.quorate() {
		return fmt.Errorf("%s loses the quorum", step)
	}
	return nil
}

func (s *sim) remove(member *simMember, machine *simMachine) error {
	_, voters := s.count()
	wanted := len(where(s.machines, func(m *simMachine) bool { return m.wanted }))
	if s.up(member) && !member.learner {
		switch {
		case member.id == s.leader:
			return fmt.Errorf("while it leads")
		case machine.wanted && !machine.zombie:
			return fmt.Errorf("although it is wanted and well")
		case voters <= wanted && !machine.zombie:
			return fmt.Errorf("before its successor votes")
		}
	}
	s.members = slices.DeleteFunc(s.members, func(m *simMember) bool { return m == member })
	if machine != nil && machine.zombie {
		machine.zombie = false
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
	case kind == "wipe":
		m.state, m.member, m.zombie = Empty, 0, false
	case kind == "wipe-running" && m.state == Running:
		m.state, m.zombie = Empty, s.member(m.member) != nil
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
