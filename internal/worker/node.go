// Package worker holds the custom resource that stands for a worker's Kubernetes Node.
package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// NodeToken is the resource's type.
const NodeToken = "kubetier:internal:WorkerNode"

const pollSpread = 2 * time.Second

// Inputs name one worker and say how it comes and goes.
type Inputs struct {
	InstanceID string `json:"instanceId" provider:"replace"`
	PrivateIP  string `json:"privateIp"`
	Group      string `json:"group"`
	Key        string `json:"key"`
	// Labels are those that the kubelet may not set itself.
	Labels map[string]string `json:"labels"`

	// FixedName is the host name that its patches give it, if any.
	FixedName string `json:"fixedName" provider:"nodiff"`

	API   kube.Access `json:"api" provider:"nodiff"`
	Talos Talos       `json:"talos" provider:"nodiff"`
	// ControlPlane is the component's name, if it is in this stack.
	ControlPlane string `json:"controlPlane" provider:"nodiff"`
	Deadline     string `json:"deadline" provider:"nodiff"`
	Drain        Drain  `json:"drain" provider:"nodiff"`
}

// Outputs record what was done to the Node.
type Outputs struct {
	Name   string            `json:"name" provider:"stable"`
	Labels map[string]string `json:"appliedLabels"`
}

type call = provider.Call[Inputs, Outputs]

// Resources returns the resources for the plugin to serve. A node is replaced with its instance and depends on it, so
// the new one is in service before the old one is drained, and the old instance outlives its drain.
func Resources() []provider.Handler {
	groups := &groups{}
	return []provider.Handler{Pool, Hostname, provider.Resource[Inputs, Outputs]{
		Token: NodeToken,
		Check: func(ctx context.Context, c *call) error {
			if c.Known("group", "drain") {
				groups.of(c.In).remember(c.In.Drain)
			}
			if !previewsNamedInstance(c) {
				return nil
			}
			api, err := c.In.API.Client()
			if err != nil {
				return err
			}
			return checkNoLiveHolder(ctx, api, c)
		},
		Apply: func(ctx context.Context, c *call) (*Outputs, error) {
			api, err := c.In.API.Client()
			if err != nil {
				return nil, err
			}
			return register(ctx, api, c, groups.of(c.In))
		},
		Delete: func(ctx context.Context, c *call) error {
			api, err := c.In.API.Client()
			if err != nil {
				return err
			}
			return retire(ctx, api, c, groups.of(c.In))
		},
	}}
}

func policy(c *call, limit string) (retry.Policy, error) {
	deadline, err := time.ParseDuration(limit)
	return retry.Policy{Deadline: deadline, Spread: pollSpread, Status: c.Status}, err
}

// register stores nothing when the machine does not join, so that the node that it was to replace stays the current one.
func register(ctx context.Context, api *kube.Client, c *call, g *group) (*Outputs, error) {
	wait, err := policy(c, c.In.Deadline)
	if err != nil {
		return nil, err
	}
	out := &Outputs{Labels: c.In.Labels}
	err = wait.Until(ctx, func() (err error) {
		if out.Name, err = claim(ctx, api, c); err != nil {
			return retry.Waiting("worker %s (%s, %s) to join: %v", c.In.Key, c.In.InstanceID, c.In.PrivateIP, err)
		}
		return nil
	})
	if errors.Is(err, retry.ErrDeadline) {
		return nil, fmt.Errorf("%w. %s", err, diagnose(ctx, c.In))
	} else if err != nil {
		return nil, err
	}
	// This machine counts from here on, so a blocked drain is stored with it, and the next deployment tries again.
	return out, retireAbandoned(ctx, api, c, wait, g)
}

func selector(in Inputs) string {
	return talosconfig.GroupLabel + "=" + in.Group + "," + talosconfig.NodeLabel + "=" + in.Key
}

func claim(ctx context.Context, api *kube.Client, c *call) (string, error) {
	nodes, err := api.Nodes(ctx, selector(c.In))
	if err != nil {
		return "", err
	}
	node := nodes.At(c.In.PrivateIP)
	if node == nil {
		return "", errors.New("its kubelet has not registered")
	}
	needsReady, err := networked(ctx, api)
	if err != nil {
		return "", err
	}
	labels := map[string]*string{}
	if c.Old != nil {
		for key := range c.Old.Labels {
			labels[key] = nil
		}
	}
	for key, value := range c.In.Labels {
		labels[key] = &value
	}
	unfit := fitness(node, needsReady)
	annotations := map[string]string{kube.InstanceAnnotation: c.In.InstanceID, joiningAnnotation: ""}
	if unfit != nil && c.Old == nil {
		annotations[joiningAnnotation] = owner(c)
	}
	if err := api.Mark(ctx, node.Metadata.Name, annotations, labels); err != nil {
		return "", err
	}
	return node.Metadata.Name, unfit
}

// networked reports whether Nodes can be Ready. Until the user has installed a CNI none is, and that may be the
// program's next step.
func networked(ctx context.Context, api *kube.Client) (bool, error) {
	servers, err := api.Nodes(ctx, "node-role.kubernetes.io/control-plane")
	return slices.ContainsFunc(servers, func(server *kube.Node) bool {
		ready, _ := server.Readiness()
		return ready == "True"
	}), err
}

// fitness returns nil if a Node can take the pods of one that it replaces, and otherwise the reason.
func fitness(node *kube.Node, needsReady bool) error {
	if ready, message := node.Readiness(); node.Silent() || needsReady && ready != "True" {
		return fmt.Errorf("it is not Ready: %s", message)
	}
	if node.AwaitsCloudController() {
		return errors.New("the cloud controller has not initialised it")
	}
	return nil
}

// joiningAnnotation holds the owner of a Node that has been claimed, but that no state records yet.
const joiningAnnotation = "kubetier/joining"

// owner tells a resource from one with the same group and key in another component or stack.
func owner(c *call) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(c.URN)))[:16] }

// retireAbandoned retires the machines that an earlier deployment gave up waiting for, and that this one replaces.
// The engine terminates them with no Delete, although they may have joined since. One that joined only after that
// deployment had ended was never claimed, and is known by having this worker's labels and an older Node.
func retireAbandoned(ctx context.Context, api *kube.Client, c *call, wait retry.Policy, g *group) error {
	var nodes kube.Nodes
	err := wait.Until(ctx, func() (err error) {
		if nodes, err = api.Nodes(ctx, selector(c.In)); err != nil {
			return retry.Waiting("the list of nodes: %v", err)
		}
		return nil
	})
	own := nodes.Of(c.In.InstanceID)
	for _, node := range nodes {
		unclaimed := node.InstanceID() == "" && c.Old == nil && own != nil && node.Metadata.CreationTimestamp.Before(own.Metadata.CreationTimestamp)
		if unclaimed {
			// With the mark, the next deployment tries again if this drain is blocked.
			err = errors.Join(err, api.Mark(ctx, node.Metadata.Name, map[string]string{joiningAnnotation: owner(c)}, nil))
		}
		if id := node.InstanceID(); unclaimed || id != c.In.InstanceID && node.Metadata.Annotations[joiningAnnotation] == owner(c) {
			old := *c
			old.In.InstanceID, old.In.PrivateIP, old.Old = id, node.InternalIP(), &Outputs{Name: node.Metadata.Name}
			err = errors.Join(err, retire(ctx, api, &old, g))
		}
	}
	return err
}
