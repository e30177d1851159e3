package workers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
)

// uncordonDeadline is short, because the wait also holds up a deployment that has been cancelled.
const uncordonDeadline = 15 * time.Second

// Retire cordons, drains and deletes the worker's Node, which has the given name.
// If it returns an error, the machine must not be terminated.
func (w Worker) Retire(ctx context.Context, name string) error {
	settings := w.Queue.enter(w.Drain)
	deadline, err := time.ParseDuration(settings.Deadline)
	if err != nil {
		return err
	}
	wait := policy(deadline, w.Console)
	unlessForced := func(err error) error {
		if settings.Force && errors.Is(err, retry.ErrDeadline) {
			w.Console.Warn("worker %s goes all the same, since drain.force is set: %v", w.Key, err)
			return nil
		}
		return err
	}

	// Every worker that is leaving is cordoned before its turn, so that no pod has to move twice.
	var node *kube.Node
	err = await(ctx, wait, "Node "+name+" to be cordoned", func() (err error) {
		node, err = w.cordon(ctx, name)
		return err
	})
	if err == nil && node != nil {
		w.Console.Status("waiting for its turn to drain")
		err = w.Queue.inTurn(ctx, w.Key, func() error {
			if err := unlessForced(await(ctx, wait, "Node "+name+" to drain", func() error { return w.API.Evict(ctx, name) })); err != nil {
				return err
			}
			return await(ctx, wait, "Node "+name+" to be deleted", func() error { return w.API.DeleteNode(ctx, node) })
		})
		if cordonedByOperator := node.Spec.Unschedulable && !node.Leaving(); err != nil && !cordonedByOperator {
			err = errors.Join(err, w.uncordon(ctx, name))
		}
	}
	if err = unlessForced(err); err != nil {
		return fmt.Errorf("worker %s (%s) is kept: %w. Clear what blocks it, or raise drain.deadline or set drain.force, and run `pulumi up` again",
			w.Key, w.InstanceID, err)
	}
	return nil
}

// cordon returns the Node as it was before, or nil if it is gone or its name now belongs to another machine.
func (w Worker) cordon(ctx context.Context, name string) (*kube.Node, error) {
	node, err := w.API.Node(ctx, name)
	if err != nil || node == nil {
		return nil, err
	}
	// A Node that was deleted and registered again has lost the annotation, but not the address and the labels.
	registeredAgain := node.InstanceID() == "" && node.InternalIP() == w.PrivateIP && node.Labels[talosconfig.GroupLabel] == w.Group
	if node.InstanceID() != w.InstanceID && !registeredAgain {
		return nil, nil
	}
	if node.Spec.Unschedulable {
		return node, nil
	}
	return node, w.API.Cordon(ctx, name, true)
}

// uncordon lets a worker that is kept take pods again, even if the deployment has been cancelled.
func (w Worker) uncordon(ctx context.Context, name string) error {
	ctx = context.WithoutCancel(ctx)
	wait := retry.Policy{Deadline: uncordonDeadline, Spread: pollSpread}
	return await(ctx, wait, "Node "+name+" to be uncordoned", func() error { return w.API.Cordon(ctx, name, false) })
}
