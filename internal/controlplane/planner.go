package controlplane

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// Machine is one control-plane instance.
type Machine struct {
	Key        string `json:"key"`
	InstanceID string `json:"instanceId"`
	PrivateIP  string `json:"privateIp"`
	// Address is what the deployer dials.
	Address string `json:"address"`
}

func (m Machine) String() string {
	if m.Key == "" {
		return "the machine at " + cmp.Or(m.PrivateIP, m.Address)
	}
	return fmt.Sprintf("node %s (%s, %s)", m.Key, m.InstanceID, m.Address)
}

// phase is what a machine's Talos API shows.
type phase int

const (
	unreachable phase = iota
	maintenance
	configured
)

// role is a machine's place in stacked etcd.
type role int

const (
	outsider role = iota
	learner
	voter
)

// status is what one survey found out about one machine.
type status struct {
	Machine
	wanted bool
	phase  phase
	// trouble says why the machine is unreachable or not ready.
	trouble error

	config *talosconfig.Config
	// current means that it runs the config that it should run for now.
	current   bool
	withdrawn bool
	// answering means that its API server accepts connections; ready, that it also passes its checks.
	answering, ready bool
	// doubtful means that it is not ready, but has failed too few surveys to rule out a slow answer.
	doubtful bool
	// verified means that it has passed every gate since it was last changed.
	verified bool

	role     role
	memberID uint64
	// memberName is the host name that the machine had when its etcd started.
	memberName string
	// healthy means that its etcd member answers and has a leader.
	healthy, leader bool
	// dead means that its member has been unhealthy for several surveys in a row.
	dead bool
}

// view is all that the next step is planned from.
type view struct {
	machines []*status
	stacked  bool
	// founded means that the cluster has existed, according to the state or to any survey.
	founded bool
	// shared means that stacked etcd has members on a tier too.
	shared bool
}

type action int

const (
	finish       action = iota
	wait                // Survey again.
	join                // Send a machine in maintenance mode its config.
	bootstrap           // Found stacked etcd.
	verify              // Wait for a machine to pass every gate.
	reconfigure         // Change a config in place, and put it back if the gates fail.
	withdraw            // Drain an old machine and take its API server out of service.
	removeMember        // Take an old machine out of stacked etcd.
	dismiss             // Power an old machine off and delete its Node.
)

type step struct {
	action  action
	machine *status
	// reason follows "waiting for".
	reason string
}

func waitFor(m *status, format string, args ...any) step {
	return step{wait, m, fmt.Sprintf(format, args...)}
}

// next picks the one step that is safe now. It does no I/O.
func next(v view) step {
	for _, stage := range []func() (step, bool){v.repair, v.reachAll, v.found, v.dropDead, v.gate, v.retire, v.grow, v.update} {
		if s, ok := stage(); ok {
			return s
		}
	}
	return step{action: finish}
}

// repair comes first, because a machine that serves nobody can be changed at no risk, and may be what all else waits for.
func (v view) repair() (step, bool) {
	m := v.first(func(m *status) bool {
		return m.wanted && m.phase == configured && !m.current && (!m.ready || m.withdrawn)
	})
	if m != nil && m.doubtful {
		return waitFor(m, "the API server of %s to answer, before it is taken for broken", m.Machine), true
	}
	return step{action: reconfigure, machine: m}, m != nil
}

func (v view) reachAll() (step, bool) {
	// Before the founding, a machine that does not answer may be one that has already been bootstrapped.
	m := v.first(func(m *status) bool { return m.phase == unreachable && (m.wanted || v.stacked && !v.founded) })
	if m == nil {
		return step{}, false
	}
	return waitFor(m, "the Talos API of %s: %v", m.Machine, m.trouble), true
}

// found starts a new cluster. Stacked, no second machine gets a config until the first one's etcd runs. So two
// configured machines prove that a cluster has existed, even when the state has been lost.
func (v view) found() (step, bool) {
	blank := v.first(func(m *status) bool { return m.wanted && m.phase == maintenance })
	started := v.all(func(m *status) bool { return m.phase == configured })
	switch {
	case !v.stacked:
		return step{action: join, machine: blank}, !v.founded && blank != nil
	case len(v.voters()) > 0:
		return step{}, false
	case len(started) == 0:
		// If every member is lost, this one waits for a cluster to join, and can be recovered from a snapshot.
		return step{action: join, machine: blank}, true
	case !v.founded && len(started) == 1:
		return step{action: bootstrap, machine: started[0]}, true
	}
	return waitFor(nil, "etcd to have a leader; no machine reports one, and a second, empty cluster is never founded. "+
		"Bring a majority of the members back, or recover one from a snapshot with `talosctl bootstrap --recover-from`"), true
}

// dropDead removes members that cannot help a quorum before any other is added.
func (v view) dropDead() (step, bool) {
	m := v.first(func(m *status) bool { return !m.wanted && (m.role == learner || m.role == voter && !m.healthy) })
	switch {
	case m == nil:
		return step{}, false
	case m.role == voter && !m.dead:
		return waitFor(m, "the etcd member of %s to answer, before it is taken for dead", m.Machine), true
	}
	return v.ifQuorumSurvives(step{action: removeMember, machine: m}), true
}

func (v view) gate() (step, bool) {
	m := v.first(func(m *status) bool {
		return m.wanted && m.phase == configured && (!m.verified || !m.ready || v.stacked && (m.role != voter || !m.healthy))
	})
	return step{action: verify, machine: m}, m != nil
}

// retire runs only when every configured machine that stays has passed its gates.
func (v view) retire() (step, bool) {
	staying := v.all(func(m *status) bool { return m.wanted && m.phase == configured })
	serving := v.all(func(m *status) bool { return m.ready && !m.withdrawn })
	wanted := v.all(func(m *status) bool { return m.wanted })
	old := v.all(func(m *status) bool { return !m.wanted })
	if len(old) == 0 || len(staying) == 0 {
		return step{}, false
	}
	// One that is already on its way out goes first, then one whose successor has arrived, which keeps the zones even.
	rank := func(m *status) int {
		switch {
		case m.withdrawn:
			return 0
		case !m.ready:
			return 1
		case slices.ContainsFunc(staying, func(successor *status) bool { return successor.Key == m.Key }):
			return 2
		case !m.leader:
			return 3
		}
		return 4
	}
	m := slices.MinFunc(old, func(a, b *status) int { return rank(a) - rank(b) })
	switch {
	case !m.withdrawn && len(serving) <= len(wanted) && len(staying) < len(wanted):
		return step{}, false
	case m.answering && !m.withdrawn:
		return step{action: withdraw, machine: m}, true
	case m.answering:
		return waitFor(m, "the API server of %s to finish its requests and stop", m.Machine), true
	case m.doubtful && !m.withdrawn:
		return waitFor(m, "the API server of %s to answer, before it is taken for dead", m.Machine), true
	case m.role != outsider:
		return v.ifQuorumSurvives(step{action: removeMember, machine: m}), true
	}
	return step{action: dismiss, machine: m}, true
}

func (v view) grow() (step, bool) {
	m := v.first(func(m *status) bool { return m.wanted && m.phase == maintenance })
	return step{action: join, machine: m}, m != nil
}

func (v view) update() (step, bool) {
	m := v.first(func(m *status) bool { return m.wanted && !m.current })
	return step{action: reconfigure, machine: m}, m != nil
}

// ifQuorumSurvives allows a removal only if the other healthy voters are a majority of those that are left.
func (v view) ifQuorumSurvives(s step) step {
	others := slices.DeleteFunc(v.voters(), func(m *status) bool { return m == s.machine })
	var down []string
	for _, m := range others {
		if !m.healthy {
			down = append(down, m.String())
		}
	}
	if 2*(len(others)-len(down)) > len(others) {
		return s
	}
	return waitFor(s.machine, "etcd to be able to spare %s; bring back the members of %s", s.machine.Machine, strings.Join(down, ", "))
}

// mayReboot reports whether etcd keeps its quorum while a machine is down.
func (v view) mayReboot(m *status) bool {
	if m.role != voter || !m.healthy {
		return true
	}
	up := v.all(func(other *status) bool { return other != m && other.role == voter && other.healthy })
	return 2*len(up) > len(v.voters())
}

// othersServe reports whether an API server other than a machine's own is in service.
func (v view) othersServe(m *status) bool {
	return v.first(func(other *status) bool { return other != m && other.ready && !other.withdrawn }) != nil
}

func (v view) voters() []*status { return v.all(func(m *status) bool { return m.role == voter }) }

func (v view) all(match func(*status) bool) []*status {
	return slices.DeleteFunc(slices.Clone(v.machines), func(m *status) bool { return !match(m) })
}

func (v view) first(match func(*status) bool) *status {
	if i := slices.IndexFunc(v.machines, match); i >= 0 {
		return v.machines[i]
	}
	return nil
}
