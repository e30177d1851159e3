package controlplane

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// errSharedName refuses two live machines under one name. A joining machine removes the etcd member of its own name,
// even one that votes, and two kubelets would write one Node.
func errSharedName(call *provider.Call[MachinesInputs, MachinesOutputs], key, name string, holder string) error {
	return fmt.Errorf("configPatches: they give node %s the fixed host name %s, which %s has until it is retired; "+
		"give the new machine another name, or remove the patch and let EC2 name it", key, call.Quote("readable", name), holder)
}

// checkHostnames refuses a fixed name that a running machine of the last deployment has, unless that is the same machine.
func checkHostnames(call *provider.Call[MachinesInputs, MachinesOutputs]) error {
	in, was := call.In, call.OldIn
	if was == nil {
		return nil
	}
	holders := map[string]Machine{}
	for key, m := range was.Machines {
		if m.Key = key; !call.Known("running") || slices.Contains(in.Running, m.Address) {
			for _, name := range talosconfig.FixedNames(was.Readable[key]) {
				holders[name] = m
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(in.Readable)) {
		for _, name := range talosconfig.FixedNames(in.Readable[key]) {
			// In preview, a machine that is to be replaced has no ID.
			if holder, held := holders[name]; held && holder.InstanceID != in.Machines[key].InstanceID {
				return errSharedName(call, key, name, holder.String())
			}
		}
	}
	return nil
}

// checkHostname repeats that check against what really runs, which a failed deployment may have changed.
func (r *rollout) checkHostname(ctx context.Context, v view, m *status, config *talosconfig.Config) error {
	for _, name := range talosconfig.FixedNames(config.Text) {
		if err := r.checkNameIsFree(ctx, v, m, name); err != nil {
			return err
		}
	}
	return nil
}

func (r *rollout) checkNameIsFree(ctx context.Context, v view, m *status, name string) error {
	// A member keeps its name after its machine has been given another.
	holder := v.first(func(other *status) bool {
		return other != m && (other.memberName == name || other.phase == configured && slices.Contains(talosconfig.FixedNames(other.config.Text), name))
	})
	if holder != nil {
		return errSharedName(r.call, m.Key, name, holder.String())
	}
	server := v.first(func(other *status) bool { return other.ready && !other.withdrawn })
	if server == nil {
		return nil
	}
	// A worker may have the name too.
	var node *kube.Node
	err := r.await(ctx, fmt.Sprintf("the API to say whether a Node has the fixed host name of %s", m.Machine), func() (err error) {
		node, err = r.kube(server.Machine).Node(ctx, name)
		return err
	})
	if node != nil && !node.Silent() && node.Metadata.Labels[talosconfig.GroupLabel] != "" {
		return errSharedName(r.call, m.Key, name, "the worker at "+node.InternalIP())
	}
	return err
}
