package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// awaitBalancer turns the removal of a healthy member into a wait, if the load balancer still depends on that member.
// The balancer is internal, so an agent has to try it. If all agents are of 0.1.0, no machine is new to the balancer.
func (r *reconciler) awaitBalancer(ctx context.Context, o *observation, step plan.Step) plan.Step {
	if r.spec.Balancer == "" || r.spec.Move != "" || step.Action != plan.Remove || !step.Member.Healthy() {
		return step
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	held := step
	for _, p := range o.healthy() {
		var routes map[string][]uint64
		err := p.order(func(a agentapi.Orders) (err error) {
			routes, err = a.ProbeBalancer(ctx, r.spec.Balancer)
			return err
		})
		if err == nil {
			return o.AwaitBalancer(step, routes)
		} else if !errors.Is(err, agentapi.ErrVersion1) {
			held = plan.Step{Action: plan.Wait, Reason: fmt.Sprintf("the load balancer to be tried, before %s leaves: %v", step.Member.Machine, err)}
		}
	}
	return held
}
