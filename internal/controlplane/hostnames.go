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
			holders[talosconfig.FixedName(was.Readable[key])] = m
		}
	}
	for _, key := range slices.Sorted(maps.Keys(in.Readable)) {
		// In preview, a machine that is to be replaced has no ID.
		name := talosconfig.FixedName(in.Readable[key])
		if holder, held := holders[name]; held && name != "" && holder.InstanceID != in.Machines[key].InstanceID {
			return errSharedName(call, key, name, holder.String())
		}
	}
	return nil
}

// checkHostname repeats that check against what really runs, which a failed deployment may have changed.
// A member keeps its name after its machine has been given another.
func (r *rollout) checkHostname(ctx context.Context, v view, m *status, config *talosconfig.Config) error {
	name := talosconfig.FixedName(config.Text)
	holder := v.first(func(other *status) bool {
		return name != "" && other != m && (other.memberName == name || other.phase == configured && talosconfig.FixedName(other.config.Text) == name)
	})
	if holder != nil {
		return errSharedName(r.call, m.Key, name, holder.String())
	}
	server := v.first(func(other *status) bool { return other.ready && !other.withdrawn })
	if name == "" || server == nil {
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
