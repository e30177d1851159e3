package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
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
	Check: func(ctx context.Context, c *hostnameCall) error {
		if !c.Known("name", "group", "machine", "api") {
			return nil
		}
		api, err := c.In.API.Client()
		if err != nil {
			return err
		}
		// An API that is down must not stop the preview of the change that mends it. Apply asks again.
		if err := checkNameIsFree(ctx, api, c); !errors.As(err, new(retry.NotYet)) {
			return err
		}
		return nil
	},
	Apply: func(ctx context.Context, c *hostnameCall) (*HostnameOutputs, error) {
		api, err := c.In.API.Client()
		if err != nil {
			return nil, err
		}
		wait := retry.Policy{Deadline: hostnamePatience, Spread: pollSpread, Status: c.Status}
		if err := wait.Until(ctx, func() error { return checkNameIsFree(ctx, api, c) }); err != nil {
			return nil, err
		}
		return &HostnameOutputs{}, nil
	},
}

type hostnameCall = provider.Call[HostnameInputs, HostnameOutputs]

// hostnamePatience covers a load balancer that has yet to notice a machine that is down.
const hostnamePatience = time.Minute

func checkNameIsFree(ctx context.Context, api *kube.Client, c *hostnameCall) error {
	in := c.In
	if c.OldIn != nil && c.OldIn.Machine == in.Machine {
		return nil
	}
	node, err := api.Node(ctx, in.Name)
	if err != nil {
		return retry.Waiting("the API to say whether a Node has the fixed host name of worker %s: %v", in.Key, err)
	}
	if node == nil || node.Silent() {
		return nil
	}
	// A worker that is older than this resource finds its own Node.
	if labels := node.Metadata.Labels; c.OldIn == nil && labels[talosconfig.GroupLabel] == in.Group && labels[talosconfig.NodeLabel] == in.Key {
		return nil
	}
	return errNameTaken(in.Key, c.Quote("name", in.Name), node)
}

// previewsNamedInstance reports whether a preview launches an instance with a fixed name. That shows what Hostname cannot
// see: a replacement by `--replace`, one of a worker older than that resource, and one by a group with another URN.
func previewsNamedInstance(c *call) bool {
	return !c.Known("instanceId") && c.Known("fixedName", "api") && c.In.FixedName != ""
}

// checkNoLiveHolder lets the preview go on if the API is down, since the change may be the one that mends it.
func checkNoLiveHolder(ctx context.Context, api *kube.Client, c *call) error {
	if node, err := api.Node(ctx, c.In.FixedName); err == nil && node != nil && !node.Silent() {
		return errNameTaken(c.In.Key, c.Quote("fixedName", c.In.FixedName), node)
	}
	return nil
}

func errNameTaken(key, quotedName string, holder *kube.Node) error {
	return fmt.Errorf("configPatches: they give the new machine of worker %s the fixed host name %s, which the live machine at %s has, "+
		"and two kubelets would write one Node; give the new machine another name, or remove the patch and let EC2 name it", key, quotedName, holder.InternalIP())
}
