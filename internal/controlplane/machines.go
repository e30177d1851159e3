// Package controlplane holds the custom resources of a ControlPlane: the plan that refuses unsafe changes, the one
// resource that converges all machines, the guards that hold instances back, and client certificates.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// Resources returns the resources for the plugin to serve.
func Resources() []provider.Handler {
	return []provider.Handler{Plan, Machines, Addons, Guard, Certificate}
}

// MachinesInputs say what the control plane should be.
type MachinesInputs struct {
	Machines map[string]Machine `json:"machines"`
	// Configs holds each key's machine config, and Readable the same without secrets, for diffs.
	Configs  map[string]string `json:"configs"`
	Readable map[string]string `json:"readable"`
	Secrets  string            `json:"secrets"`

	KubernetesVersion string `json:"kubernetesVersion"`
	Stacked           bool   `json:"stacked"`
	// Balancer is the load balancer's own DNS name.
	Balancer string `json:"balancer"`
	Sticky   bool   `json:"sticky"`
	// AwaitReady is false when the user brings the CNI, without which no Node is Ready.
	AwaitReady bool `json:"awaitReady"`
	// CloudController says that the AWS cloud controller runs on the machines.
	CloudController bool `json:"cloudController"`
	// Move is the linked tier's, and Handover what the mover needs of that tier.
	Move     string `json:"move"`
	Handover string `json:"handover" provider:"nodiff"`

	// Running holds the addresses of all instances in the tier's security group.
	Running []string `json:"running" provider:"nodiff"`
	// EtcdClusterID makes the machines wait for the tier. It is no identity, since a restore changes it.
	EtcdClusterID string `json:"etcdClusterId" provider:"nodiff"`
	// EventsClusterID makes them wait for the tier that holds Events.
	EventsClusterID string `json:"eventsClusterId" provider:"nodiff"`
	Deadline        string `json:"deadline" provider:"nodiff"`
}

// MachinesOutputs record what has been reached, which after a failure is less than the inputs ask for.
type MachinesOutputs struct {
	// Machines lists those that are wanted and those that are not retired yet.
	Machines []Machine `json:"recorded"`
	Founded  bool      `json:"founded"`
	// ClusterUID is the UID of kube-system.
	ClusterUID    string `json:"clusterUid"`
	EtcdClusterID string `json:"linkedClusterId"`
	// KubernetesVersion is the newest that an API server has been ready with.
	KubernetesVersion string `json:"runningVersion"`
	KubeProxyImage    string `json:"kubeProxyImage"`
	// Moving is the direction of a move that has begun and not finished.
	Moving string `json:"moving"`
	// Drift says what a refresh found that a deployment would put right.
	Drift string `json:"drift"`
}

// Machines converges all of a control plane's machines. Deleting it does nothing: that only happens with the whole cluster.
var Machines = provider.Resource[MachinesInputs, MachinesOutputs]{
	Token: "kubetier:internal:ControlPlaneMachines",
	Check: checkMachines,
	Stale: func(_ context.Context, call *provider.Call[MachinesInputs, MachinesOutputs]) string {
		if call.Old.Drift != "" {
			return "drift"
		}
		return ""
	},
	Apply: func(ctx context.Context, call *provider.Call[MachinesInputs, MachinesOutputs]) (*MachinesOutputs, error) {
		r, err := newRollout(call)
		if err != nil {
			return nil, err
		}
		if r.in.Move != "" {
			err = r.move(ctx)
		} else {
			err = r.run(ctx)
		}
		return r.outputs(), err
	},
	Read: readMachines,
}

// checkMachines compares with outputs, not old inputs, so that an upgrade that failed on its first node can be called off.
func checkMachines(ctx context.Context, call *provider.Call[MachinesInputs, MachinesOutputs]) error {
	old, in := call.Old, call.In
	if old == nil {
		return nil
	}
	if old.KubernetesVersion != "" && call.Known("kubernetesVersion") {
		if err := talosconfig.CheckUpgrade(old.KubernetesVersion, in.KubernetesVersion); err != nil {
			return fmt.Errorf("kubernetesVersion: %q %w", in.KubernetesVersion, err)
		}
	}
	return errors.Join(checkMove(call), checkHostnames(call), checkStrays(ctx, call), checkCloudController(ctx, call))
}

// readMachines never fails on a machine that is down, since a refresh is the first step in replacing it.
func readMachines(ctx context.Context, call *provider.Call[MachinesInputs, MachinesOutputs]) (*MachinesOutputs, error) {
	// The stored lookup is from before the last deployment.
	call.In.Running = nil
	r, err := newRollout(call)
	if err != nil {
		return nil, err
	}
	v, err := r.survey(ctx)
	if err != nil {
		return nil, err
	}
	var drift []string
	for _, m := range v.machines {
		switch {
		case !m.wanted:
			drift = append(drift, fmt.Sprintf("%s is still to be retired", m.Machine))
		case m.phase == maintenance:
			drift = append(drift, fmt.Sprintf("%s has no config", m.Machine))
		case m.phase == configured && !m.current:
			drift = append(drift, fmt.Sprintf("%s runs another config than the stack's", m.Machine))
		case !m.ready:
			call.Warn("%s is not serving: %v", m.Machine, m.trouble)
		}
	}
	out := *call.Old
	if uid := r.agreedUID(ctx, v); uid != "" && out.ClusterUID != "" && uid != out.ClusterUID {
		call.Warn("the API servers now hold another cluster's data, as after a restore: kube-system has UID %s, not %s", uid, out.ClusterUID)
		out.ClusterUID = uid
	}
	out.Drift = strings.Join(drift, "; ")
	return &out, nil
}

// agreedUID returns the identity of the data if all API servers that are ready have the same, and otherwise "".
func (r *rollout) agreedUID(ctx context.Context, v view) (agreed string) {
	for _, m := range v.all(func(m *status) bool { return m.ready }) {
		uid, err := r.kube(m.Machine).ClusterUID(ctx)
		if err != nil || agreed != "" && uid != agreed {
			return ""
		}
		agreed = uid
	}
	return agreed
}
