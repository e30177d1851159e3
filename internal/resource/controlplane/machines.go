package controlplane

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	"github.com/kubetier/pulumi-kubetier/internal/resource/adminconfigs"
	etcdresource "github.com/kubetier/pulumi-kubetier/internal/resource/etcd"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// MachinesToken is the type of the Machines resource.
const MachinesToken = "kubetier:internal:ControlPlaneMachines"

// Machine is the stored form of a plan.Machine.
type Machine struct {
	Key        string `json:"key"`
	InstanceID string `json:"instanceId"`
	PrivateIP  string `json:"privateIp"`
	// Address is what the deployer dials.
	Address string `json:"address"`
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
	// EventsTierDiffers is as in rollout.Spec, and is left out if it is false.
	EventsTierDiffers bool `json:"eventsTierDiffers"`
	// Move is the linked tier's move input. Handover holds what a reconcile.Mover needs to manage that tier's members.
	Move     string `json:"move"`
	Handover string `json:"handover" provider:"nodiff"`

	// Running holds the addresses of all instances in the control plane's security group.
	Running []string `json:"running" provider:"nodiff"`
	// Workers and WorkerInstances are as in rollout.Spec. Only a control plane with a tier has them.
	Workers         map[string]string `json:"workers" provider:"nodiff"`
	WorkerInstances map[string]string `json:"workerInstances" provider:"nodiff"`
	// EtcdClusterID makes the machines wait for the tier. It does not identify the data, since a restore changes it.
	// That is the only change to it that causes an update.
	EtcdClusterID string `json:"etcdClusterId" provider:"nodiff"`
	// EventsClusterID makes them wait for the tier that holds Events.
	EventsClusterID string `json:"eventsClusterId" provider:"nodiff"`
	Deadline        string `json:"deadline" provider:"nodiff"`
}

// MachinesOutputs are the stored form of a rollout.State, and what the last refresh found.
type MachinesOutputs struct {
	// Machines lists those that are wanted and those that are not retired yet.
	Machines []Machine `json:"recorded"`
	Founded  bool      `json:"founded"`
	// ClusterUID is the UID of kube-system.
	ClusterUID    string `json:"clusterUid"`
	EtcdClusterID string `json:"linkedClusterId"`
	// KubernetesVersion is the newest that an API server has been ready with.
	KubernetesVersion string `json:"runningVersion"`
	// ManifestsApplied is false if an edit to a manifest has still to take effect, or if an earlier release made the cluster.
	ManifestsApplied bool `json:"manifestsApplied"`
	// Moving is the direction of a move that has begun and not finished.
	Moving string `json:"moving"`
	// Recovering and RecoveredOn are as in rollout.State.
	Recovering  bool   `json:"recovering"`
	RecoveredOn string `json:"recoveredOn"`
	// Drift says what a refresh found that a deployment would put right.
	Drift string `json:"drift"`
}

type machinesCall = provider.Call[MachinesInputs, MachinesOutputs]

// Machines runs a rollout over all of a control plane's machines. It is deleted only with the whole cluster, so it has no Delete.
var Machines = provider.Resource[MachinesInputs, MachinesOutputs]{
	Token: MachinesToken,
	Check: checkMachines,
	Stale: staleMachines,
	Apply: applyMachines,
	Read:  readMachines,
}

func staleMachines(_ context.Context, call *machinesCall) string {
	switch {
	case restored(call) || call.Old.Recovering:
		return "recoveredOn"
	case call.Old.Drift != "":
		return "drift"
	case !call.Old.ManifestsApplied:
		return "manifestsApplied"
	}
	return ""
}

// restored reports whether the tier has been restored since the last deployment. One that is killed stores no inputs, so
// the next one sees the same. The stored output would not do: 0.1.0 left it behind after a restore, and an upgrade
// must reboot nothing.
func restored(call *machinesCall) bool {
	return call.OldIn != nil && call.OldIn.EtcdClusterID != "" && call.In.EtcdClusterID != "" && call.OldIn.EtcdClusterID != call.In.EtcdClusterID
}

// applyMachines returns outputs even with an error, so that the next deployment knows how far this one came.
func applyMachines(ctx context.Context, call *machinesCall) (*MachinesOutputs, error) {
	r, dialer, err := newRollout(call, call.In.Running)
	if err != nil {
		return nil, err
	}
	cluster, err := manifestsOf(call, dialer)
	if err != nil {
		return nil, err
	}
	before := trackManifests(ctx, cluster)
	if call.In.Move == "" {
		err = r.Run(ctx)
	} else {
		err = r.Move(ctx, func(clusterUID string) (rollout.Mover, error) {
			return etcdresource.NewMover(call.In.Handover, dialer.EtcdCA(), clusterUID, call)
		})
	}
	out := outputsOf(r.State())
	if err == nil {
		out.ManifestsApplied, err = applyManifests(ctx, call, cluster, r.State(), before)
	}
	return out, err
}

func readMachines(ctx context.Context, call *machinesCall) (*MachinesOutputs, error) {
	// The stored list of running instances dates from before the last deployment, so it is left out.
	r, _, err := newRollout(call, nil)
	if err != nil {
		return nil, err
	}
	found, err := r.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	out := *call.Old
	if uid := found.ClusterUID; uid != "" && out.ClusterUID != "" && uid != out.ClusterUID {
		call.Warn("the API servers now hold another cluster's data, as after a restore: kube-system has UID %s, not %s", uid, out.ClusterUID)
		out.ClusterUID = uid
	}
	if len(found.Drift) == 0 && found.ClusterUID != "" {
		found.Drift = driftOfManifests(ctx, call)
	}
	out.Drift = strings.Join(found.Drift, "; ")
	return &out, nil
}

func newRollout(call *machinesCall, running []string) (*rollout.Rollout, *rollout.Dialer, error) {
	spec, err := specOf(call, running)
	if err != nil {
		return nil, nil, err
	}
	dialer, err := rollout.NewDialer(call.In.Secrets)
	if err != nil {
		return nil, nil, err
	}
	return rollout.New(spec, stateOf(call.Old), dialer, call), dialer, nil
}

func specOf(call *machinesCall, running []string) (spec rollout.Spec, err error) {
	in := call.In
	spec = rollout.Spec{
		Configs: map[string]*talosconfig.Config{}, Running: running,
		KubernetesVersion: in.KubernetesVersion, Stacked: in.Stacked, EtcdClusterID: in.EtcdClusterID, Move: in.Move,
		EventsTierDiffers: in.EventsTierDiffers, Restored: restored(call), Workers: in.Workers, WorkerInstances: in.WorkerInstances,
		Balancer: in.Balancer, Sticky: in.Sticky, AwaitReady: in.AwaitReady,
		QuoteHostname:     func(name string) string { return quoteHostname(call, name) },
		TalosconfigAdvice: adminconfigs.Advice(resource.URN(call.URN).Name()),
	}
	if spec.Deadline, err = time.ParseDuration(in.Deadline); err != nil {
		return spec, fmt.Errorf("deadline: %w", err)
	}
	keyring, err := talosconfig.ParseKeyring(in.Secrets)
	if err != nil {
		return spec, fmt.Errorf("secrets %w", err)
	}
	spec.Keyring = *keyring
	for _, key := range slices.Sorted(maps.Keys(in.Machines)) {
		m := plan.Machine(in.Machines[key])
		m.Key = key
		spec.Machines = append(spec.Machines, m)
		if spec.Configs[key], err = talosconfig.Parse(in.Configs[key]); err != nil {
			return spec, err
		}
	}
	return spec, nil
}

func quoteHostname(call *machinesCall, name string) string {
	return call.Quote(&call.In.Readable, name)
}

func stateOf(out *MachinesOutputs) rollout.State {
	if out == nil {
		return rollout.State{}
	}
	state := rollout.State{
		Founded: out.Founded, ClusterUID: out.ClusterUID, EtcdClusterID: out.EtcdClusterID,
		KubernetesVersion: out.KubernetesVersion, Moving: out.Moving,
		Recovering: out.Recovering, RecoveredOn: out.RecoveredOn,
	}
	for _, m := range out.Machines {
		state.Machines = append(state.Machines, plan.Machine(m))
	}
	return state
}

func outputsOf(state rollout.State) *MachinesOutputs {
	out := &MachinesOutputs{
		Founded: state.Founded, ClusterUID: state.ClusterUID, EtcdClusterID: state.EtcdClusterID,
		KubernetesVersion: state.KubernetesVersion, Moving: state.Moving,
		Recovering: state.Recovering, RecoveredOn: state.RecoveredOn,
	}
	for _, m := range state.Machines {
		out.Machines = append(out.Machines, Machine(m))
	}
	return out
}
