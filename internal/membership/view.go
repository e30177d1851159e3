// Package membership decides the next change to an etcd cluster's members.
//
// Next is a pure function of what is live and what is wanted. It keeps no memory of earlier steps,
// so a change can be killed anywhere and simply started again.
package membership

import "slices"

// State is what a machine says about itself.
type State string

// The states of a machine.
const (
	// Unreachable machines do not answer: they are booting, dead or cut off.
	Unreachable State = "unreachable"
	// Installing machines answer, but cannot run etcd yet.
	Installing State = "installing"
	// Empty machines can run etcd and hold no data.
	Empty State = "empty"
	// Running machines hold data and run etcd.
	Running State = "running"
	// Stopped machines hold data, and nothing is trying to run etcd.
	Stopped State = "stopped"
	// Crashing machines hold data that etcd keeps failing on.
	Crashing State = "crashing"
	// Foreign machines run a member of some other cluster.
	Foreign State = "foreign"
)

// Machine is something that can run one member.
type Machine struct {
	// Name is unique among all machines, past and present, and becomes the member's name.
	Name string
	// Key is the node's key. A machine and its replacement share it.
	Key   string
	State State
	// Wanted machines are those that must vote in the end.
	Wanted bool
	// Detail says more about the state, for messages.
	Detail string
}

// Member is an entry in etcd's member list.
type Member struct {
	ID uint64
	// Machine is the Name of the machine that the member belongs to, even if that is gone.
	Machine string
	// Key is that machine's key, if known.
	Key     string
	Learner bool
	// Started is false until the member has first joined.
	Started bool
	// Healthy voters have just served a linearizable read.
	Healthy bool
	// Settled members have been up long enough for etcd to count them when it judges a change.
	Settled bool
	Leader  bool
	// Minor is the minor version of etcd that a healthy member runs.
	Minor int
}

// View is one look at a cluster.
type View struct {
	// Founded says that the cluster is on record as having existed.
	Founded bool
	// Members is the live member list, or empty if no member gave one.
	Members []Member
	// Machines holds the wanted machines and all others that are known to be up, in a fixed order.
	Machines []Machine
}

// Quorum is how many of n voters must agree.
func Quorum(n int) int { return n/2 + 1 }

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// Voters returns the members that vote.
func (v View) Voters() []Member { return where(v.Members, func(m Member) bool { return !m.Learner }) }

// Learners returns the members that do not vote yet.
func (v View) Learners() []Member { return where(v.Members, func(m Member) bool { return m.Learner }) }

// HasQuorum says whether enough voters are healthy to commit.
func (v View) HasQuorum() bool { return len(healthy(v.Voters())) >= Quorum(len(v.Voters())) }

// Leaving returns the healthy voters that are not wanted.
func (v View) Leaving() []Member {
	return where(healthy(v.Voters()), func(m Member) bool { return !v.MachineOf(m).Wanted })
}

// MachineOf returns a member's machine. One that is not in the view is unreachable and not wanted.
func (v View) MachineOf(m Member) Machine {
	for _, machine := range v.Machines {
		if machine.Name == m.Machine {
			return machine
		}
	}
	return Machine{Name: m.Machine, Key: m.Key, State: Unreachable}
}

// Missing returns the wanted machines that have no member.
func (v View) Missing() []Machine {
	return where(v.Machines, func(machine Machine) bool {
		return machine.Wanted && !slices.ContainsFunc(v.Members, func(m Member) bool { return m.Machine == machine.Name })
	})
}

func healthy(members []Member) []Member {
	return where(members, func(m Member) bool { return m.Healthy })
}

func (m Machine) hasData() bool {
	return m.State != Unreachable && m.State != Installing && m.State != Empty
}

// Usable says that the machine holds data of this cluster that etcd can run on.
func (m Machine) Usable() bool { return m.State == Running || m.State == Stopped }

// Lost says that the machine can never again be the member that it was.
func (m Machine) Lost() bool { return m.State == Empty || m.State == Installing || m.State == Crashing }

func (m Machine) String() string {
	text := m.Name + " is " + string(m.State)
	if m.Detail != "" {
		text += " (" + m.Detail + ")"
	}
	return text
}
