package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/recovery"
	recoveryplan "github.com/kubetier/pulumi-kubetier/internal/talos/rollout/recovery/plan"
)

// noticeRestoredData is for a control plane that sees its tier's data for the first time. Every rollout ends by making the
// role of worker groups, so data that has it already was another control plane's, as after a restore into a new stack.
func (r *Rollout) noticeRestoredData(ctx context.Context, api Kubernetes) error {
	if r.spec.Stacked || r.state.Recovering {
		return nil
	}
	granted, err := api.NodeAdminGranted(ctx)
	r.state.Recovering = granted
	return err
}

// recoverOwnNode is one try at giving a control-plane machine a Node of its own after a restore. It is a part of
// verify, so these machines are rebooted one at a time.
func (r *Rollout) recoverOwnNode(ctx context.Context, m plan.Machine) error {
	if !r.state.Recovering {
		return nil
	}
	if r.recoveries[m.InstanceID] == nil {
		r.recoveries[m.InstanceID] = &recovery.Recovery{
			API: r.clients.Kubernetes(m), Talos: divertingTalos{talosVia{r.clients, m}, r}, NeedsReady: r.spec.AwaitReady,
			Machines: []recoveryplan.Machine{{InstanceID: m.InstanceID, PrivateIP: m.PrivateIP}},
		}
	}
	return r.recoveries[m.InstanceID].Try(ctx)
}

// recoverWorkers gives every running worker a Node of its own after a restore, and deletes the Nodes of those that are
// gone. It covers the groups of all stacks, since only the control plane has the right to reboot a machine.
func (r *Rollout) recoverWorkers(ctx context.Context) error {
	if !r.state.Recovering {
		return nil
	}
	via := r.machines.wanted[0]
	workers := &recovery.Recovery{
		API: r.clients.Kubernetes(via), Talos: talosVia{r.clients, via}, NeedsReady: r.spec.AwaitReady, Instances: map[string]string{},
	}
	maps.Copy(workers.Instances, r.spec.WorkerInstances)
	maps.Copy(workers.Instances, r.spec.Workers)
	for _, m := range r.machines.wanted {
		workers.Instances[m.InstanceID] = m.PrivateIP
	}
	for _, id := range slices.Sorted(maps.Keys(r.spec.Workers)) {
		workers.Machines = append(workers.Machines, recoveryplan.Machine{InstanceID: id, PrivateIP: r.spec.Workers[id], Worker: true})
	}
	err := r.policy.Until(ctx, func() error { return workers.Try(ctx) })
	if stuck := workers.Stuck(); errors.Is(err, retry.ErrDeadline) && r.recoveryFailed && len(stuck) > 0 {
		// Worker groups wait for the rollout, so an edit that repairs a broken group would otherwise never be applied.
		r.console.Warn("going on after the restore without waiting any longer for %s. Reboot or replace those machines", strings.Join(stuck, ", or for "))
	} else if err != nil {
		return fmt.Errorf("the data is restored, but the workers have not all rejoined: %w. "+
			"Repair or terminate a machine that is broken, and run `pulumi up --refresh`, which does not restore again, "+
			"and which goes on without any that are still broken at its deadline", err)
	}
	if workers.PodsLeft != nil {
		r.console.Warn("the finished pods of DaemonSets could not all be deleted: %v. Delete those that `kubectl get pods -A` shows as "+
			"Completed or Error, because a rebooted machine may get no others in their place", workers.PodsLeft)
	}
	r.warnOfOtherMachines(ctx, workers.API)
	r.state.Recovering, r.state.RecoveredOn = false, r.spec.EtcdClusterID
	return nil
}

// warnOfOtherMachines names the instances that have no Node and that are not ours to reboot, or are stopped.
func (r *Rollout) warnOfOtherMachines(ctx context.Context, api recovery.Kubernetes) {
	nodes, err := api.Nodes(ctx, "")
	addresses := map[string]bool{}
	for _, node := range nodes {
		addresses[node.InternalIP()] = true
	}
	var without []string
	for id, address := range r.spec.WorkerInstances {
		if r.spec.Workers[id] == "" && !addresses[address] {
			without = append(without, fmt.Sprintf("%s (%s)", id, address))
		}
	}
	if slices.Sort(without); err == nil && len(without) > 0 {
		r.console.Warn("the restored data has no Node for these instances in the workers' security group: %s. "+
			"If one is a worker that you manage, reboot it, because a kubelet registers only when it starts", strings.Join(without, ", "))
	}
}

// talosVia reaches machines through one control-plane machine, since only those may connect to a worker's Talos API.
type talosVia struct {
	clients Clients
	via     plan.Machine
}

func (t talosVia) call(ctx context.Context, privateIP string, use talosCall) error {
	if privateIP != t.via.PrivateIP {
		ctx = talosapi.OnNode(ctx, privateIP)
	}
	return callTalos(ctx, t.clients.Talos, t.via, use)
}

func (t talosVia) NodeIdentity(ctx context.Context, privateIP string) (identity talosapi.NodeIdentity, err error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err = t.call(ctx, privateIP, func(ctx context.Context, client Talos) (err error) {
		identity, err = client.NodeIdentity(ctx)
		return err
	})
	return identity, err
}

func (t talosVia) Reboot(ctx context.Context, privateIP string) error {
	return t.call(ctx, privateIP, func(ctx context.Context, client Talos) error { return client.Reboot(ctx) })
}

// divertingTalos is talosVia for the control-plane machine itself, whose reboot stops an API server.
type divertingTalos struct {
	talosVia
	rollout *Rollout
}

func (t divertingTalos) Reboot(ctx context.Context, privateIP string) error {
	if err := t.rollout.divert(ctx, t.via); err != nil {
		return err
	}
	return t.talosVia.Reboot(ctx, privateIP)
}
