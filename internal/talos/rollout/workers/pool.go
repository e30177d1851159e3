package workers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
)

// Pool is an Auto Scaling group of workers.
type Pool struct {
	// Name is the Auto Scaling group's, and Group the WorkerGroup's.
	Name, Group string
	MinSize     int
	Deadline    time.Duration
}

// AwaitMinSize waits until at least MinSize of the pool's machines can take pods.
func (p Pool) AwaitMinSize(ctx context.Context, api Kubernetes, console Console) error {
	err := policy(p.Deadline, console).Until(ctx, func() error {
		// Only workers from a node map have a key.
		nodes, nodesErr := api.Nodes(ctx, talosconfig.GroupLabel+"="+p.Group+",!"+talosconfig.NodeLabel)
		needsReady, cniErr := hasCNI(ctx, api)
		if err := cmp.Or(nodesErr, cniErr); err != nil {
			return retry.Waiting("the list of nodes: %v", err)
		}
		joined := slices.DeleteFunc(nodes, func(node *kube.Node) bool { return checkTakesPods(node, needsReady) != nil })
		if len(joined) < p.MinSize {
			return retry.Waiting("the pool's machines to join: %d of %d have", len(joined), p.MinSize)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w. See the activity of the Auto Scaling group %s, and its machines' consoles", err, p.Name)
	}
	return nil
}
