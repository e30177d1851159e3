package rollout

import (
	"context"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// NameTakenError refuses to give the machine of a key a host name that a live machine has. A joining machine removes
// the etcd member that has its name, even one that votes, and two kubelets would write one Node.
func NameTakenError(key, quotedName, holder string) error {
	return fmt.Errorf("configPatches: they give node %s the fixed host name %s, which %s has until it is retired; "+
		"give the new machine another name, or remove the patch and let EC2 name it", key, quotedName, holder)
}

// checkHostnames runs before a machine is sent a config. The preview has made the same check against the state, but a
// failed deployment may have left machines with other names than the state records.
func (r *Rollout) checkHostnames(ctx context.Context, v plan.View, m *plan.Status, config *talosconfig.Config) error {
	for _, name := range talosconfig.FixedNames(config.Text) {
		if err := r.checkNameIsFree(ctx, v, m, name); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rollout) checkNameIsFree(ctx context.Context, v plan.View, m *plan.Status, name string) error {
	if holder := v.NameHolder(name, m); holder != nil {
		return NameTakenError(m.Key, r.spec.QuoteHostname(name), holder.String())
	}
	// A worker may have the name too, which only an API server can tell.
	server := v.FirstServing()
	if server == nil {
		return nil
	}
	var node *kube.Node
	err := r.await(ctx, fmt.Sprintf("the API to say whether a Node has the fixed host name of %s", m.Machine), func() (err error) {
		node, err = r.clients.Kubernetes(server.Machine).Node(ctx, name)
		return err
	})
	if node != nil && !node.Silent() && node.Labels[talosconfig.GroupLabel] != "" {
		return NameTakenError(m.Key, r.spec.QuoteHostname(name), "the worker at "+node.InternalIP())
	}
	return err
}
