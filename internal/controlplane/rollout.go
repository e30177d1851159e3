package controlplane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

const (
	pollSpread = 2 * time.Second
	// warnAfter is longer than a boot takes. From then on, an unreachable machine is worth more than a status line.
	warnAfter = 90 * time.Second
)

// rollout brings the machines to what the inputs ask for: survey, plan one step, take it, and again.
type rollout struct {
	*dialer
	call   *provider.Call[MachinesInputs, MachinesOutputs]
	in     MachinesInputs
	out    MachinesOutputs
	policy retry.Policy
	// mover is set while the data moves to or from a tier.
	mover *etcdtier.Mover

	wanted, old []Machine
	configs     map[string]*talosconfig.Config
	verified    map[string]bool
	warned      map[string]bool
	// misses and unready count failed surveys in a row: of members, and of API servers.
	misses  map[uint64]int
	unready map[string]int
}

func newRollout(call *provider.Call[MachinesInputs, MachinesOutputs]) (*rollout, error) {
	r := &rollout{
		call: call, in: call.In,
		configs: map[string]*talosconfig.Config{}, verified: map[string]bool{}, warned: map[string]bool{},
		misses: map[uint64]int{}, unready: map[string]int{},
	}
	if call.Old != nil {
		r.out = *call.Old
	}
	// A tier that has been restored may rightly hold another cluster's data.
	if was, now := r.out.EtcdClusterID, r.in.EtcdClusterID; was != now && was != "" && now != "" && r.in.Move == "" {
		r.out.ClusterUID = ""
	}
	r.out.EtcdClusterID = r.in.EtcdClusterID
	deadline, err := time.ParseDuration(r.in.Deadline)
	if err != nil {
		return nil, fmt.Errorf("deadline: %w", err)
	}
	r.policy = retry.Policy{Deadline: deadline, Spread: pollSpread, Status: call.Status}
	for _, key := range slices.Sorted(maps.Keys(r.in.Machines)) {
		m := r.in.Machines[key]
		m.Key = key
		r.wanted = append(r.wanted, m)
		if r.configs[key], err = talosconfig.Parse(r.in.Configs[key]); err != nil {
			return nil, err
		}
	}
	r.old = leftOver(r.wanted, r.out.Machines, r.in.Running, r.out.Founded)
	r.dialer, err = newDialer(r.in.Secrets, r.in.Balancer)
	return r, err
}

// leftOver lists the machines to retire: those in the state, and those that run although no state records them.
func leftOver(wanted, recorded []Machine, running []string, founded bool) []Machine {
	var old []Machine
	for _, m := range recorded {
		// A machine whose private address has been given to another is gone.
		taken := slices.ContainsFunc(wanted, func(w Machine) bool { return w.InstanceID == m.InstanceID || w.PrivateIP == m.PrivateIP })
		if !taken && (founded || slices.Contains(running, m.Address)) {
			old = append(old, m)
		}
	}
	for _, address := range running {
		if address != "" && !slices.ContainsFunc(slices.Concat(wanted, old), func(m Machine) bool { return m.Address == address }) {
			old = append(old, Machine{Address: address})
		}
	}
	return old
}

// outputs returns what to store, whether or not the rollout has finished.
func (r *rollout) outputs() *MachinesOutputs {
	out := r.out
	out.Machines, out.Drift = slices.Concat(r.wanted, r.old), ""
	return &out
}

func (r *rollout) run(ctx context.Context) error {
	for {
		v, s, err := r.plan(ctx)
		if err != nil {
			return err
		}
		switch s.action {
		case join:
			err = r.join(ctx, v, s.machine)
		case bootstrap:
			err = r.bootstrap(ctx, s.machine)
		case verify:
			var config *talosconfig.Config
			if s.machine.current {
				config = s.machine.config
			}
			err = r.verify(ctx, s.machine.Machine, config, v.sponsor())
		case reconfigure:
			err = r.reconfigure(ctx, v, s.machine)
		case withdraw:
			err = r.withdraw(ctx, s.machine)
		case dismiss:
			err = r.dismiss(ctx, s.machine)
		default:
			return r.finish(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// plan surveys until there is a step to take. A member is removed in here, so that each try rests on a fresh survey.
func (r *rollout) plan(ctx context.Context) (v view, s step, err error) {
	start := time.Now()
	err = r.policy.Until(ctx, func() (err error) {
		if v, err = r.survey(ctx); err != nil {
			return err
		}
		if err := errors.Join(r.checkVersions(v), r.checkTopology(v)); err != nil {
			return err
		}
		switch s = next(v); s.action {
		case removeMember:
			return r.removeMember(ctx, v, s.machine)
		case wait:
			if m := s.machine; m != nil && m.phase == unreachable && time.Since(start) > warnAfter && !r.warned[m.Address] {
				r.warned[m.Address] = true
				r.call.Warn("still waiting for %s", s.reason)
			}
			return retry.Waiting("%s", s.reason)
		}
		return nil
	})
	if err == nil && s.action == removeMember {
		return r.plan(ctx)
	}
	if m := s.machine; errors.Is(err, retry.ErrDeadline) && m != nil && m.wanted && m.phase == unreachable {
		err = fmt.Errorf("%w. If the machine is lost, `pulumi up --refresh` replaces a terminated one, and a new key in nodes replaces any", err)
	}
	return v, s, err
}

// await retries until try succeeds, whatever its error.
func (r *rollout) await(ctx context.Context, what string, try func() error) error {
	return r.policy.Until(ctx, func() error { return pending(what, try()) })
}

func pending(what string, err error) error {
	if err == nil {
		return nil
	}
	return retry.Waiting("%s: %v", what, err)
}

// finish does what is left once every machine is as it should be.
func (r *rollout) finish(ctx context.Context) error {
	api := r.kube(r.wanted[0])
	if err := r.await(ctx, "the Nodes of lost machines to be deleted", func() error { return r.sweep(ctx, api) }); err != nil {
		return err
	}
	if err := r.await(ctx, "the role that worker groups use", func() error { return api.GrantNodeAdmin(ctx) }); err != nil {
		return err
	}
	if image := r.configs[r.wanted[0].Key].KubeProxyImage(); image != "" && r.out.KubeProxyImage != image {
		// On a new cluster Talos creates kube-proxy with the right image.
		if r.out.KubeProxyImage != "" {
			if err := r.await(ctx, "kube-proxy's new image", func() error { return api.SetKubeProxyImage(ctx, image) }); err != nil {
				return err
			}
		}
		r.out.KubeProxyImage = image
	}
	return r.await(ctx, "the API to be ready through the load balancer", func() error { return r.kube(r.front()).Ready(ctx) })
}

const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// keyAnnotation marks a Node as one that a ControlPlane claimed. A label would not do: users may give workers any.
const keyAnnotation = "kubetier/control-plane-node"

func (r *rollout) sweep(ctx context.Context, api *kube.Client) error {
	nodes, err := api.Nodes(ctx, controlPlaneLabel)
	for _, node := range nodes {
		wanted := slices.ContainsFunc(r.wanted, func(m Machine) bool { return m.InstanceID == node.InstanceID() })
		if !wanted && node.Metadata.Annotations[keyAnnotation] != "" {
			err = errors.Join(err, api.DeleteNode(ctx, node))
		}
	}
	return err
}
