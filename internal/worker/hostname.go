package worker

import (
	"context"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// HostnameInputs describe a worker whose patches fix its name.
type HostnameInputs struct {
	Name  string `json:"name"`
	Group string `json:"group"`
	Key   string `json:"key"`
	// Machine is a digest of all that replaces the instance.
	Machine string `json:"machine"`

	API kube.Access `json:"api" provider:"nodiff"`
}

// HostnameOutputs is empty: the resource only refuses.
type HostnameOutputs struct{}

// Hostname comes before the instance of a worker with a fixed name, and refuses to launch it while another kubelet
// reports under that name. Afterwards would be too late, since a worker joins as soon as it boots.
var Hostname = provider.Resource[HostnameInputs, HostnameOutputs]{
	Token: "kubetier:internal:WorkerHostname",
	Check: func(ctx context.Context, c *provider.Call[HostnameInputs, HostnameOutputs]) error {
		// What preview does not know is checked when `up` does.
		if !c.Known("name", "group", "machine", "api") || c.OldIn != nil && c.OldIn.Machine == c.In.Machine {
			return nil
		}
		api, err := c.In.API.Client()
		if err != nil {
			return err
		}
		return checkNameIsFree(ctx, api, c.In, c.OldIn != nil)
	},
	Apply: func(context.Context, *provider.Call[HostnameInputs, HostnameOutputs]) (*HostnameOutputs, error) {
		return &HostnameOutputs{}, nil
	},
}

func checkNameIsFree(ctx context.Context, api *kube.Client, in HostnameInputs, replacing bool) error {
	node, err := api.Node(ctx, in.Name)
	if err != nil {
		return fmt.Errorf("asking whether a Node has the fixed host name %q: %w", in.Name, err)
	}
	if node == nil || node.Silent() {
		return nil
	}
	// A worker that is older than this resource finds its own Node.
	if labels := node.Metadata.Labels; !replacing && labels[talosconfig.GroupLabel] == in.Group && labels[talosconfig.NodeLabel] == in.Key {
		return nil
	}
	return fmt.Errorf("configPatches: they give the new machine of worker %s the fixed host name %q, which the live machine at %s has, "+
		"and two kubelets would write one Node; give the new machine another name, or remove the patch and let EC2 name it", in.Key, in.Name, node.InternalIP())
}
