// Package worker holds the custom resource that stands for a worker's Kubernetes Node.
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

	API      kube.Access `json:"api" provider:"nodiff"`
	Deadline string      `json:"deadline" provider:"nodiff"`
	Drain    Drain       `json:"drain" provider:"nodiff"`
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
	return []provider.Handler{Pool, provider.Resource[Inputs, Outputs]{
		Token: NodeToken,
		Check: func(_ context.Context, c *call) error {
			if c.Known("group", "drain") {
				groups.of(c.In).remember(c.In.Drain)
			}
			return nil
		},
		Apply:  register,
		Delete: func(ctx context.Context, c *call) error { return retire(ctx, c, groups.of(c.In)) },
	}}
}

func policy(c *call, limit string) (retry.Policy, error) {
	deadline, err := time.ParseDuration(limit)
	return retry.Policy{Deadline: deadline, Spread: pollSpread, Status: c.Status}, err
}

// register stores nothing when it fails, so that the node that it was to replace stays the current one.
func register(ctx context.Context, c *call) (*Outputs, error) {
	api, err := c.In.API.Client()
	if err != nil {
		return nil, err
	}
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
		return nil, fmt.Errorf("%w. Its subnet needs a route to the cluster endpoint and to image registries; see `talosctl --nodes %s dmesg` or the instance's console",
			err, c.In.PrivateIP)
	} else if err != nil {
		return nil, err
	}
	return out, nil
}

func claim(ctx context.Context, api *kube.Client, c *call) (string, error) {
	nodes, err := api.Nodes(ctx, talosconfig.GroupLabel+"="+c.In.Group+","+talosconfig.NodeLabel+"="+c.In.Key)
	if err != nil {
		return "", err
	}
	node := nodes.At(c.In.PrivateIP)
	if node == nil {
		return "", errors.New("its kubelet has not registered")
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
	if err := api.Mark(ctx, node.Metadata.Name, map[string]string{kube.InstanceAnnotation: c.In.InstanceID}, labels); err != nil {
		return "", err
	}
	ready, message := node.Readiness()
	if ready == "True" {
		return node.Metadata.Name, nil
	}
	// Until the user has installed a CNI no Node is Ready, and that may be the program's next step.
	others, err := api.Nodes(ctx, "node-role.kubernetes.io/control-plane")
	for _, other := range others {
		if ready, _ := other.Readiness(); ready == "True" {
			return "", fmt.Errorf("it is not Ready: %s", message)
		}
	}
	return node.Metadata.Name, err
}
