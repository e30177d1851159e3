package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// Drain says how a group's workers leave.
type Drain struct {
	BatchSize int    `json:"batchSize"`
	Deadline  string `json:"deadline"`
	// Force lets a worker go at the deadline, whatever is still on it.
	Force bool `json:"force"`
}

// groups holds what the deletes of one deployment share. The engine runs them side by side, in one plugin process.
type groups struct{ byName sync.Map }

func (g *groups) of(in Inputs) *group {
	found, _ := g.byName.LoadOrStore(in.Group, &group{})
	return found.(*group)
}

type group struct {
	mu sync.Mutex
	// latest holds the program's present settings. A delete is only told those from when its node was last current,
	// which would leave no way to give a blocked drain more time.
	latest *Drain
	slots  chan struct{}
	// blocked names a worker whose drain failed. No further one is started then.
	blocked string
}

func (g *group) remember(d Drain) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.latest = &d
}

func (g *group) settings(stored Drain) Drain {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.latest != nil {
		stored = *g.latest
	}
	if g.slots == nil {
		g.slots = make(chan struct{}, max(stored.BatchSize, 1))
	}
	return stored
}

// inTurn runs drain once fewer than a batch of others are running, unless one of them has failed.
func (g *group) inTurn(ctx context.Context, key string, drain func() error) error {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	g.mu.Lock()
	blocked := g.blocked
	g.mu.Unlock()
	if blocked != "" {
		return fmt.Errorf("its drain was not started, because that of worker %s failed", blocked)
	}
	err := drain()
	if err != nil {
		g.mu.Lock()
		g.blocked = key
		g.mu.Unlock()
	}
	return err
}

func retire(ctx context.Context, api *kube.Client, c *call, g *group) error {
	settings := g.settings(c.In.Drain)
	wait, err := policy(c, settings.Deadline)
	if err != nil {
		return err
	}
	await := func(what string, try func() error) error {
		return wait.Until(ctx, func() error {
			if err := try(); err != nil {
				return retry.Waiting("%s: %v", what, err)
			}
			return nil
		})
	}
	forced := func(err error) error {
		if settings.Force && errors.Is(err, retry.ErrDeadline) {
			c.Warn("worker %s goes all the same, since drain.force is set: %v", c.In.Key, err)
			return nil
		}
		return err
	}

	// All that are leaving are cordoned before their turn, so that no pod has to move twice.
	var node *kube.Node
	err = await("Node "+c.Old.Name+" to be cordoned", func() (err error) {
		node, err = cordon(ctx, api, c)
		return err
	})
	if err == nil && node != nil {
		c.Status("waiting for its turn to drain")
		err = g.inTurn(ctx, c.In.Key, func() error {
			if err := forced(await("Node "+c.Old.Name+" to drain", func() error { return api.Evict(ctx, c.Old.Name) })); err != nil {
				return err
			}
			return await("Node "+c.Old.Name+" to be deleted", func() error { return api.DeleteNode(ctx, node) })
		})
		if err != nil && (!node.Spec.Unschedulable || node.Leaving()) {
			err = errors.Join(err, uncordon(ctx, api, c.Old.Name))
		}
	}
	if err = forced(err); err != nil {
		return fmt.Errorf("worker %s (%s) is kept: %w. Clear what blocks it, or raise drain.deadline or set drain.force, and run `pulumi up` again",
			c.In.Key, c.In.InstanceID, err)
	}
	return nil
}

// cordon returns the Node as it was before, or nil if it is gone or its name now belongs to another machine.
func cordon(ctx context.Context, api *kube.Client, c *call) (*kube.Node, error) {
	node, err := api.Node(ctx, c.Old.Name)
	if err != nil || node == nil {
		return nil, err
	}
	// A Node that was deleted and registered again has lost the annotation, but not the address and the labels.
	again := node.InstanceID() == "" && node.InternalIP() == c.In.PrivateIP && node.Metadata.Labels[talosconfig.GroupLabel] == c.In.Group
	if node.InstanceID() != c.In.InstanceID && !again {
		return nil, nil
	}
	if node.Spec.Unschedulable {
		return node, nil
	}
	return node, api.Cordon(ctx, c.Old.Name, true)
}

// uncordon gives back the capacity of a worker that stays, also when the deployment was cancelled.
func uncordon(ctx context.Context, api *kube.Client, name string) error {
	ctx = context.WithoutCancel(ctx)
	return retry.Policy{Deadline: 15 * time.Second, Spread: pollSpread}.Until(ctx, func() error {
		if err := api.Cordon(ctx, name, false); err != nil {
			return retry.Waiting("Node %s to be uncordoned: %v", name, err)
		}
		return nil
	})
}
