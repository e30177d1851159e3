package etcdtier

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/membership"
)

// The directions in which a cluster's data moves, as the tier sees them.
const (
	In  = "in"
	Out = "out"
)

// A restore cannot stop the guests, which would go on serving the old data.
var errRestoreInMove = errors.New("restoreFrom cannot be carried out during a move; finish the move and take it out, or restore into a new stack")

// isGuest says whether a member runs somewhere else than on the tier, as on a control-plane machine.
func isGuest(m membership.Member) bool { return m.Key == "" }

func (l *look) hasGuests() bool { return slices.ContainsFunc(l.Members, isGuest) }

// standsAlone says whether the tier holds the cluster with no help.
func (l *look) standsAlone() bool { return l.HasQuorum() && !l.hasGuests() }

// memberAt returns the member that has a private address.
func (l *look) memberAt(privateIP string) (membership.Member, bool) {
	for i, entry := range l.list {
		if slices.Contains(entry.PeerURLs, peerURL(privateIP)) {
			return l.Members[i], true
		}
	}
	return membership.Member{}, false
}

// want makes the planner keep or let go of a member.
func (l *look) want(m membership.Member, wanted bool) {
	machine := l.MachineOf(m)
	machine.Wanted = wanted
	if i := slices.IndexFunc(l.Machines, func(other membership.Machine) bool { return other.Name == m.Machine }); i >= 0 {
		l.Machines[i] = machine
	} else {
		l.Machines = append(l.Machines, machine)
	}
}

// wantOnly is want for all members. Machines without one are left out.
func (l *look) wantOnly(stays func(membership.Member) bool) {
	for i := range l.Machines {
		l.Machines[i].Wanted = false
	}
	for _, m := range l.Members {
		l.want(m, stays(m))
	}
}

// lent says whether the members are a Mover's to change. Left to itself, the tier would take the guests, which it cannot
// reach, for dead; and a tier that waits for a cluster would found an empty one.
func (r *run) lent(ctx context.Context, was bool) (lent bool, err error) {
	if r.in.Move == Out {
		return true, nil
	}
	if !was && (r.in.Move == "" || r.cluster != 0) {
		return false, nil
	}
	err = r.policy.Until(ctx, func() error {
		return r.with(ctx, func(l *look) error {
			if lent = !l.standsAlone(); lent && r.in.Move == "" {
				return r.refusals.judge("the tier does not hold the data by itself. If that has moved out, remove the tier; "+
					"otherwise put move back, and run `pulumi up` until it succeeds", r.policy.Deadline)
			}
			return nil
		})
	})
	return lent, err
}

// checkMove refuses what the tier cannot do while its members are lent.
func checkMove(call *planCall) error {
	is, was := call.In, call.OldIn
	if is.Move != "" && is.RestoreFrom != "" && (was == nil || was.RestoreFrom != is.RestoreFrom) {
		return errRestoreInMove
	}
	// The tier's names would lead to new machines that never join.
	if is.Move == Out && was != nil && call.Known("specs") && !maps.Equal(is.Specs, was.Specs) {
		return errors.New(`move: "out" cannot go with a change to the tier's machines; make that in a ` + "`pulumi up` of its own, before the move")
	}
	return nil
}
