package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// PoolInputs name an Auto Scaling group of workers.
type PoolInputs struct {
	// Name is the Auto Scaling group's, and Group the WorkerGroup's.
	Name    string `json:"name"`
	Group   string `json:"group"`
	MinSize int    `json:"minSize"`

	API      kube.Access `json:"api" provider:"nodiff"`
	Deadline string      `json:"deadline" provider:"nodiff"`
}

// PoolOutputs is empty: Auto Scaling keeps the record of a pool's machines.
type PoolOutputs struct{}

// Pool waits until the least number of a pool's machines have joined. Workers that the pool replaces are drained after that.
var Pool = provider.Resource[PoolInputs, PoolOutputs]{
	Token: "kubetier:internal:WorkerPool",
	Apply: func(ctx context.Context, c *provider.Call[PoolInputs, PoolOutputs]) (*PoolOutputs, error) {
		api, err := c.In.API.Client()
		deadline, badDeadline := time.ParseDuration(c.In.Deadline)
		if err := errors.Join(err, badDeadline); err != nil {
			return nil, err
		}
		err = retry.Policy{Deadline: deadline, Spread: pollSpread, Status: c.Status}.Until(ctx, func() error {
			// Only workers from a node map have a key.
			nodes, err := api.Nodes(ctx, talosconfig.GroupLabel+"="+c.In.Group+",!"+talosconfig.NodeLabel)
			needsReady, unknown := networked(ctx, api)
			if err := cmp.Or(err, unknown); err != nil {
				return retry.Waiting("the list of nodes: %v", err)
			}
			unfit := func(node *kube.Node) bool { return fitness(node, needsReady) != nil }
			if joined := len(slices.DeleteFunc(nodes, unfit)); joined < c.In.MinSize {
				return retry.Waiting("the pool's machines to join: %d of %d have", joined, c.In.MinSize)
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%w. See the activity of the Auto Scaling group %s, and its machines' consoles", err, c.In.Name)
		}
		return &PoolOutputs{}, nil
	},
}
