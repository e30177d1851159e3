package reconcile

import (
	"context"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// The directions in which a cluster's data moves, as the tier sees them.
const (
	In  = "in"
	Out = "out"
)

// Move describes a move beyond what the Tier does.
type Move struct {
	// StackedDialer reaches the members on control-plane machines.
	StackedDialer Dialer
	// StackedCA is the CA of those members, and PeerCA is the one that the tier's members trust each other by.
	StackedCA, PeerCA client.Authority
	// ClusterUID is the UID of the kube-system namespace. It identifies the etcd cluster that holds the data.
	ClusterUID string
}

// Mover moves one etcd cluster between control-plane machines and a tier. For a while the cluster has members on both.
// plan.Move chooses every step from an observation, so a move can be killed and run again, in either direction.
//
// Each exported method runs one stage. Where it takes addresses, they are those of all control-plane machines, whether
// or not they run a member.
type Mover struct {
	move        Move
	reconciler  *reconciler
	tierTargets []target
	stage       plan.Move
	// chain is the tier's peer CA as signed by the stacked CA, once a step has needed it.
	chain string
}

// NewMover returns a Mover for one run.
func NewMover(tier Tier, move Move) *Mover {
	r := newReconciler(tier, 0)
	m := &Mover{move: move, reconciler: r, tierTargets: r.targets}
	r.chooseWanted = func(o *observation) plan.View { return m.stage.Wanted(o.View, m.subject(o)) }
	return m
}

// Enter makes every machine of the tier a voter, beside the stacked members.
func (m *Mover) Enter(ctx context.Context, addresses []string) error {
	m.probeAlso(addresses)
	_, _, err := m.run(ctx, plan.Move{Stage: plan.EnterTier, QuotaMib: m.reconciler.spec.QuotaMib})
	return err
}

// Release removes the stacked member at a private address, if there is one.
func (m *Mover) Release(ctx context.Context, addresses []string, privateIP string) error {
	m.probeAlso(addresses)
	_, _, err := m.run(ctx, plan.Move{Stage: plan.ReleaseStacked, PrivateIP: privateIP})
	return err
}

// Close removes any stacked member that is left, and takes the stacked CA from the tier's machines.
// A member that is running goes on trusting that CA until its next start.
func (m *Mover) Close(ctx context.Context, addresses []string) error {
	m.probeAlso(addresses)
	_, _, err := m.run(ctx, plan.Move{Stage: plan.CloseTier})
	return err
}

// Open removes the members that would keep etcd from accepting the first stacked member, which will be at a private
// address. quotaMib is the quota of stacked etcd. It reports whether the tier has members.
func (m *Mover) Open(ctx context.Context, addresses []string, privateIP string, quotaMib int) (tierHasMembers bool, err error) {
	m.probeAlso(addresses)
	o, _, err := m.run(ctx, plan.Move{Stage: plan.OpenTier, PrivateIP: privateIP, QuotaMib: quotaMib})
	return err == nil && o.HasTierMembers(), err
}

// Admit adds the first stacked member as a learner, and returns the initial cluster that it must start with.
// It returns "" if that member already votes.
func (m *Mover) Admit(ctx context.Context, name, privateIP string) (initialCluster string, err error) {
	o, last, err := m.run(ctx, plan.Move{Stage: plan.AdmitStacked, PrivateIP: privateIP})
	if err != nil || last.Action != plan.StartStacked {
		return "", err
	}
	return o.initialCluster(last.Member, name), nil
}

// Promote makes the stacked member at a private address a voter, once it has caught up.
func (m *Mover) Promote(ctx context.Context, privateIP string) error {
	_, _, err := m.run(ctx, plan.Move{Stage: plan.PromoteStacked, PrivateIP: privateIP})
	return err
}

// Leave removes the tier's members, so that only stacked members remain.
func (m *Mover) Leave(ctx context.Context, addresses []string) error {
	m.probeAlso(addresses)
	_, _, err := m.run(ctx, plan.Move{Stage: plan.LeaveTier})
	return err
}

// probeAlso sets the control-plane machines that are probed beside the tier's.
func (m *Mover) probeAlso(addresses []string) {
	stacked := optionalTargetsAt(addresses)
	for i := range stacked {
		stacked[i].stackedDialer = m.move.StackedDialer
	}
	m.reconciler.targets = slices.Concat(stacked, m.tierTargets)
}
