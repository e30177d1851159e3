package reconcile

import (
	"bytes"
	"context"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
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
// Every step is planned from an observation, so a move can be killed and run again, in either direction.
//
// move_in.go and move_out.go hold the stages of each direction, in order. Where a stage takes addresses, they are those
// of all control-plane machines, whether or not they run a member.
type Mover struct {
	move        Move
	reconciler  *reconciler
	tierTargets []target
	// verified says that the cluster has been found, and that it holds the data of ClusterUID.
	verified bool
}

// NewMover returns a Mover for one run.
func NewMover(tier Tier, move Move) *Mover {
	r := newReconciler(tier, 0)
	return &Mover{move: move, reconciler: r, tierTargets: r.targets}
}

// until observes both sides for as long as act returns a retry.NotYet.
func (m *Mover) until(ctx context.Context, act func(context.Context, *observation) error) error {
	return m.reconciler.until(ctx, m.reconciler.wait, func(o *observation) error {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		return act(ctx, o)
	})
}

// beginStage sets which control-plane machines are probed, and which machines are wanted.
// In the first stage of a run, it also finds the cluster that holds the data.
func (m *Mover) beginStage(ctx context.Context, addresses []string, chooseWanted func(*observation) plan.View) error {
	r := m.reconciler
	stacked := optionalTargetsAt(addresses)
	for i := range stacked {
		stacked[i].stackedDialer = m.move.StackedDialer
	}
	r.targets, r.chooseWanted = slices.Concat(stacked, m.tierTargets), chooseWanted
	if m.verified {
		return nil
	}
	return m.until(ctx, func(ctx context.Context, o *observation) error {
		// A quorum is not enough to pin the cluster ID here, since the tier may run a cluster of its own.
		r.clusterID = 0
		if !o.HasQuorum() {
			return retry.Waiting("the cluster's etcd to answer with a quorum, on port 2379 from adminCidrs")
		}
		found, err := o.healthy()[0].etcd.Get(ctx, "/registry/namespaces/kube-system")
		if err != nil {
			return retry.Waiting("a read of the cluster's data: %w", err)
		}
		foreign := slices.ContainsFunc(o.Machines, func(machine plan.Machine) bool { return machine.State == plan.Foreign })
		if foreign && r.spec.Move == In || len(found.Kvs) == 0 || !bytes.Contains(found.Kvs[0].Value, []byte(m.move.ClusterUID)) {
			return refuseIfLasting(&r.refusals, "the tier runs an etcd cluster of its own, which a move would destroy. "+
				"Set move to out and run `pulumi up`; then remove the tier, and move to a new one")
		}
		r.clusterID, m.verified = o.clusterID, true
		r.refusals.Reset()
		return nil
	})
}

// awaitQuorum returns the first observation that has a quorum. Its connections are closed.
func (m *Mover) awaitQuorum(ctx context.Context) (found *observation, err error) {
	err = m.until(ctx, func(_ context.Context, o *observation) error {
		if !o.HasQuorum() {
			return errNoQuorum
		}
		found = o
		return nil
	})
	return found, err
}

// trustPeerCA makes the tier's members and the stacked members accept each other as peers. The stacked members need no
// change, because their CA signs the tier's. The tier's members get the stacked CA, and restart to load it.
func (m *Mover) trustPeerCA(ctx context.Context) error {
	chain, err := m.move.StackedCA.CrossSign(m.move.PeerCA)
	if err != nil {
		return err
	}
	if err := m.sendPeerCA(ctx, m.move.StackedCA.Cert, chain); err != nil {
		return err
	}
	return m.restartForPeerCA(ctx)
}

// sendPeerCA gives the tier's machines a second CA to accept peers from, and the chain to show to those peers.
// Empty values take both away. A machine that is neither wanted nor answers is skipped.
func (m *Mover) sendPeerCA(ctx context.Context, ca, chain string) error {
	return m.until(ctx, func(ctx context.Context, o *observation) error {
		for _, p := range o.probes {
			if p.stackedDialer != nil || p.agent == nil && !o.MachineNamed(p.name).Wanted {
				continue
			}
			if err := p.order(func(a agentapi.Orders) error { return a.TrustPeerCA(ctx, agentapi.PeerTrust{CA: ca, Chain: chain}) }); err != nil {
				return retry.Waiting("%s to learn who its peers are: %v", p.name, err)
			}
		}
		return nil
	})
}

// restartForPeerCA restarts the members that started before their peer CAs changed.
// It restarts one at a time, and only while every voter is healthy.
func (m *Mover) restartForPeerCA(ctx context.Context) error {
	var restarting string
	return m.until(ctx, func(ctx context.Context, o *observation) error {
		due := o.find(func(p *probe) bool { return p.agent != nil && p.agent.RestartDue })
		if due == nil && restarting == "" {
			return nil
		}
		if !o.HasQuorum() {
			return errNoQuorum
		}
		for _, member := range o.Voters() {
			if !member.Healthy() || !member.Settled || !member.Stacked() && o.byID(member.ID).agent == nil {
				return retry.Waiting("%s to be healthy", member.Machine)
			}
		}
		if due == nil {
			return nil
		}
		if restarting != due.name {
			if err := due.agent.Drain(ctx); err != nil {
				return retry.Waiting("%s to restart: %v", due.name, err)
			}
			restarting = due.name
		}
		return retry.Waiting("%s to restart, and so accept the control plane's members", due.name)
	})
}
