package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// Enter makes every machine of the tier a voter, beside the stacked members.
func (m *Mover) Enter(ctx context.Context, addresses []string) error {
	if err := m.beginStage(ctx, addresses, func(o *observation) plan.View { return o.WantStackedExcept(0) }); err != nil {
		return err
	}
	o, err := m.awaitQuorum(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(o.Voters(), plan.Member.Stacked) {
		if quota := m.reconciler.spec.QuotaMib; !o.fitsQuota(quota) {
			return fmt.Errorf("the cluster's database would fill the tier's quota of %d MiB; raise quotaMib", quota)
		}
		if err := m.trustPeerCA(ctx); err != nil {
			return err
		}
	}
	return m.reconciler.converge(ctx)
}

// Release removes the stacked member at a private address, if there is one.
func (m *Mover) Release(ctx context.Context, addresses []string, privateIP string) error {
	err := m.beginStage(ctx, addresses, func(o *observation) plan.View {
		leaving, _ := o.memberAt(privateIP)
		return o.WantStackedExcept(leaving.ID)
	})
	if err != nil {
		return err
	}
	return m.reconciler.converge(ctx)
}

// Close removes any stacked member that is left, and takes the stacked CA from the tier's machines.
// A member that is running goes on trusting that CA until its next start.
func (m *Mover) Close(ctx context.Context, addresses []string) error {
	if err := m.beginStage(ctx, addresses, func(o *observation) plan.View { return o.View }); err != nil {
		return err
	}
	if err := m.reconciler.converge(ctx); err != nil {
		return err
	}
	return m.sendPeerCA(ctx, "", "")
}
