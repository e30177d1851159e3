package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// Open removes the members that would keep etcd from accepting the first stacked member, which will be at a private
// address. quotaMib is the quota of stacked etcd. It reports whether the tier has members.
func (m *Mover) Open(ctx context.Context, addresses []string, privateIP string, quotaMib int) (tierHasMembers bool, err error) {
	err = m.beginStage(ctx, addresses, func(o *observation) plan.View {
		first, _ := o.memberAt(privateIP)
		return o.WantRoomForStacked(first.ID)
	})
	if err != nil {
		return false, err
	}
	o, err := m.awaitQuorum(ctx)
	if err != nil {
		return false, err
	}
	tierHasMembers = slices.ContainsFunc(o.Members, func(member plan.Member) bool { return !member.Stacked() })
	if tierHasMembers && !o.fitsQuota(quotaMib) {
		return true, fmt.Errorf("the tier's database would fill stacked etcd's quota of %d MiB; "+
			"set cluster.etcd.extraArgs.quota-backend-bytes in the ControlPlane's configPatches", quotaMib)
	}
	if slices.ContainsFunc(o.Members, plan.Member.BlocksStackedLearner) {
		err = m.reconciler.converge(ctx)
	}
	return tierHasMembers, err
}

// Admit adds the first stacked member as a learner, and returns the initial cluster that it must start with.
// It returns "" if that member already votes.
func (m *Mover) Admit(ctx context.Context, name, privateIP string) (initialCluster string, err error) {
	r := m.reconciler
	var listed bool
	findMember := func(_ context.Context, o *observation) error {
		if !o.HasQuorum() {
			return errNoQuorum
		}
		var member plan.Member
		if member, listed = o.memberAt(privateIP); listed && !member.Healthy() {
			initialCluster = o.initialCluster(member, name)
		}
		return nil
	}
	if err := m.until(ctx, findMember); err != nil || listed {
		return initialCluster, err
	}
	// etcd adds no member while one is dead, so any such member is removed first.
	if err := r.converge(ctx); err != nil {
		return "", err
	}
	if err := r.round(ctx, func(o *observation) error { return r.snapshotOnce(ctx, o, agentapi.BeforeChange) }); err != nil {
		return "", err
	}
	if err := m.trustPeerCA(ctx); err != nil {
		return "", err
	}
	err = m.until(ctx, func(ctx context.Context, o *observation) error {
		if err := findMember(ctx, o); err != nil || listed {
			return err
		}
		if _, err := o.healthy()[0].etcd.MemberAddAsLearner(ctx, []string{peerURL(privateIP)}); err != nil {
			return retry.Waiting("etcd to take %s as a learner: %w", name, err)
		}
		return retry.After("added the learner "+name, "etcd to list %s", name)
	})
	return initialCluster, err
}

// Promote makes the stacked member at a private address a voter, once it has caught up.
func (m *Mover) Promote(ctx context.Context, privateIP string) error {
	return m.until(ctx, func(ctx context.Context, o *observation) error {
		member, found := o.memberAt(privateIP)
		switch {
		case !o.HasQuorum():
			return errNoQuorum
		case !found:
			return fmt.Errorf("the learner at %s was removed by someone else; run `pulumi up` again", privateIP)
		case !member.Learner:
			return nil
		}
		step := *o.PromoteIfCaughtUp(member)
		if step.Action == plan.Wait {
			return retry.Waiting("%s", step.Reason)
		}
		return take(ctx, o, step)
	})
}

// Leave removes the tier's members, so that only stacked members remain.
func (m *Mover) Leave(ctx context.Context, addresses []string) error {
	if err := m.beginStage(ctx, addresses, func(o *observation) plan.View { return o.WantOnlyStacked() }); err != nil {
		return err
	}
	o, err := m.awaitQuorum(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(o.Voters(), plan.Member.Stacked) {
		return errors.New("no control-plane machine votes in the cluster's etcd, so the tier's members stay")
	}
	return m.reconciler.converge(ctx)
}
