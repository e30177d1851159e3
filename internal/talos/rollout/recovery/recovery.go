// Package recovery makes the Nodes in restored data match the machines that exist now. It observes both, and takes the
// steps that package plan picks. It can be killed at any point and run again, which may reboot a machine twice.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/recovery/plan"
)

// grace is twice the time between two renewals of a kubelet's Lease, and longer than any pause between its tries to register.
const grace = 20 * time.Second

// podsTimeout limits the time that a try spends on finished pods, whose deletions may each wait for a webhook.
const podsTimeout = 30 * time.Second

// Kubernetes is a client for the cluster's API. kube.Client describes the methods.
type Kubernetes interface {
	Nodes(ctx context.Context, selector string) (kube.Nodes, error)
	Heartbeats(ctx context.Context) (map[string]time.Time, error)
	Reinstate(ctx context.Context, node *kube.Node) error
	DeleteNode(ctx context.Context, node *kube.Node) error
	DeleteFinishedDaemonPods(ctx context.Context) error
}

// Talos reaches the Talos API of the machine at a private address. talosapi.Client describes the methods.
type Talos interface {
	NodeIdentity(ctx context.Context, privateIP string) (talosapi.NodeIdentity, error)
	Reboot(ctx context.Context, privateIP string) error
}

// Recovery is one attempt to give each of some machines a Node of its own.
type Recovery struct {
	API   Kubernetes
	Talos Talos
	// Machines, Instances and NeedsReady are as in plan.View. The recovery keeps what it learns of each machine in Machines.
	Machines   []plan.Machine
	Instances  map[string]string
	NeedsReady bool
	// PodsLeft says why the last try could not delete the finished pods of DaemonSets. That fails no recovery, because a
	// webhook that refuses it may itself need the workers.
	PodsLeft error

	// since is when the API began to answer without a break, and heartbeats holds the Leases' times from then.
	since      time.Time
	heartbeats map[string]time.Time
	// settled holds the instances that needed no step at the last try. Their Talos API is not asked again.
	settled map[string]bool
	// steps holds those of the last try.
	steps []plan.Step
}

// Stuck describes the machines that the last try could only wait for. It is empty if anything else was left to do.
func (r *Recovery) Stuck() (reasons []string) {
	for _, step := range r.steps {
		if step.Action != plan.Wait || step.Machine.InstanceID == "" {
			return nil
		}
		reasons = append(reasons, step.Reason)
	}
	return reasons
}

// Try observes once and takes the steps that are due. It returns nil if none was left, and otherwise a retry.NotYet.
func (r *Recovery) Try(ctx context.Context) error {
	r.steps = nil
	v, nodes, err := r.observe(ctx)
	if err != nil {
		return retry.Waiting("the list of Nodes: %v", err)
	}
	steps := plan.Next(v)
	r.steps, r.settled = steps, map[string]bool{}
	for _, m := range v.Machines {
		r.settled[m.InstanceID] = true
	}
	for _, step := range steps {
		delete(r.settled, step.Machine.InstanceID)
	}
	failures := make([]error, len(steps))
	inParallel(steps, func(i int, step plan.Step) { failures[i] = r.take(ctx, step, nodes[step.Node]) })
	r.deleteFinishedPods(ctx)
	for i, step := range steps {
		if failures[i] != nil {
			return retry.Waiting("%s: %v", step.Reason, failures[i])
		}
	}
	if len(steps) == 0 {
		if errors.Is(r.PodsLeft, kube.ErrPodsNotCached) {
			return retry.Waiting("the list of pods: %v", r.PodsLeft)
		}
		return nil
	}
	reason := steps[0].Reason
	if len(steps) > 1 {
		reason += fmt.Sprintf(", and for %d more", len(steps)-1)
	}
	if r.PodsLeft != nil {
		reason += fmt.Sprintf(" (a DaemonSet's finished pod could not be deleted: %v)", r.PodsLeft)
	}
	return retry.Waiting("%s", reason)
}

// deleteFinishedPods is needed because a reboot ends the pods that are bound to a machine's name. If those of Flannel
// stay, the Node is Ready but no pod starts on it.
func (r *Recovery) deleteFinishedPods(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, podsTimeout)
	defer cancel()
	r.PodsLeft = r.API.DeleteFinishedDaemonPods(ctx)
}

func (r *Recovery) take(ctx context.Context, step plan.Step, node *kube.Node) error {
	switch step.Action {
	case plan.Wait:
		return nil
	case plan.DeleteNode:
		return r.API.DeleteNode(ctx, node)
	case plan.Uncordon:
		return r.API.Reinstate(ctx, node)
	case plan.Reboot:
		err := r.Talos.Reboot(ctx, step.Machine.PrivateIP)
		for i := range r.Machines {
			if r.Machines[i].InstanceID == step.Machine.InstanceID {
				r.Machines[i].Rebooted = err == nil
			}
		}
		return err
	}
	return fmt.Errorf("the planner's action %d is not one that can be taken", step.Action)
}
