package controlplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// join configures a new machine. Stacked, Talos then adds it to etcd as a learner and promotes it when it has caught up.
func (r *rollout) join(ctx context.Context, v view, m *status) error {
	config, err := r.configFor(v, m)
	if err != nil {
		return err
	}
	delete(r.verified, m.InstanceID)
	sent := false
	return r.policy.Until(ctx, func() error {
		now := &status{Machine: m.Machine}
		if r.probe(ctx, now); now.phase == configured {
			return nil
		}
		what := fmt.Sprintf("%s to take its config", m.Machine)
		if now.phase == unreachable {
			return pending(what, now.trouble)
		}
		if !sent {
			err := callTalos(ctx, m.Machine, talosapi.MaintenanceTLS(), func(ctx context.Context, client *talosapi.Client) error {
				_, err := client.Apply(ctx, config.Text, true)
				return err
			})
			if talosapi.Refused(err) {
				return fmt.Errorf("%s refuses its config: %w", m.Machine, err)
			} else if err != nil {
				return pending(what, err)
			}
			sent = true
		}
		return retry.Waiting("%s", what)
	})
}

func (r *rollout) bootstrap(ctx context.Context, m *status) error {
	err := r.await(ctx, fmt.Sprintf("%s to found etcd", m.Machine), func() error { return r.talos(ctx, m.Machine, bootstrapEtcd) })
	if err != nil {
		return err
	}
	r.out.Founded = true
	return r.await(ctx, fmt.Sprintf("etcd to start on %s", m.Machine), func() error {
		return r.talos(ctx, m.Machine, func(ctx context.Context, client *talosapi.Client) error {
			if probeEtcd(ctx, client, m); !m.healthy {
				return errors.New("it has no leader yet")
			}
			return nil
		})
	})
}

func bootstrapEtcd(ctx context.Context, client *talosapi.Client) error { return client.Bootstrap(ctx) }

// verify waits until a machine carries its share: nothing else is touched before that.
func (r *rollout) verify(ctx context.Context, m Machine) error {
	err := r.policy.Until(ctx, func() error { return r.gates(ctx, m) })
	if errors.Is(err, retry.ErrDeadline) {
		return fmt.Errorf("%w. See `talosctl --endpoints %s --nodes %s containers --kubernetes`, and `logs` and `dmesg`", err, m.Address, m.PrivateIP)
	}
	r.verified[m.InstanceID] = err == nil
	return err
}

func (r *rollout) gates(ctx context.Context, machine Machine) error {
	m := &status{Machine: machine}
	members := r.probe(ctx, m)
	if m.phase != configured {
		return retry.Waiting("the Talos API of %s: %v", machine, m.trouble)
	}
	if assignRoles([]*status{m}, members); r.in.Stacked && (m.role != voter || !m.healthy) {
		return retry.Waiting("%s to be a healthy voter in etcd", machine)
	}
	if !m.ready {
		return pending(fmt.Sprintf("the API server of %s", machine), m.trouble)
	}
	if err := r.checkIdentity(ctx, machine); err != nil {
		return err
	}
	if version := m.config.KubernetesVersion(); talosconfig.Newer(version, r.out.KubernetesVersion) {
		r.out.KubernetesVersion = version
	}
	// With stickiness this computer always gets the same API server. The Talos port has the same health check.
	port := kube.Port
	if r.in.Sticky {
		port = talosapi.Port
	}
	if err := r.servedThroughBalancer(ctx, machine, port, 4*len(r.wanted)+4*len(r.old)); err != nil {
		return pending(fmt.Sprintf("the load balancer to use %s", machine), err)
	}
	// An outdated config may be the very reason that the kubelet is broken, and must not block its own replacement.
	if m.config.Text != r.configs[machine.Key].Text {
		return nil
	}
	return pending(fmt.Sprintf("the Node of %s", machine), r.claim(ctx, machine))
}

// checkIdentity makes sure that an API server has the data that the cluster has always had.
func (r *rollout) checkIdentity(ctx context.Context, m Machine) error {
	uid, err := r.kube(m).ClusterUID(ctx)
	switch {
	case err != nil:
		return pending(fmt.Sprintf("the API server of %s", m), err)
	case r.out.ClusterUID == "":
		r.out.ClusterUID, r.out.Founded = uid, true
	case r.out.ClusterUID != uid:
		return fmt.Errorf("%s serves another cluster's data: its kube-system has UID %s, not %s. Nothing more was changed; restore etcd, or destroy the stack to start again",
			m, uid, r.out.ClusterUID)
	}
	return nil
}

func (r *rollout) claim(ctx context.Context, m Machine) error {
	api := r.kube(m)
	nodes, err := api.Nodes(ctx, controlPlaneLabel)
	if err != nil {
		return err
	}
	node := nodes.At(m.PrivateIP)
	if node == nil {
		return errors.New("its kubelet has not registered")
	}
	if node.InstanceID() != m.InstanceID {
		if err := api.Mark(ctx, node.Metadata.Name, map[string]string{kube.InstanceAnnotation: m.InstanceID, keyAnnotation: m.Key}, nil); err != nil {
			return err
		}
	}
	// A removal that was killed and then called off leaves the Node cordoned.
	if node.Metadata.Annotations[leavingAnnotation] != "" {
		if err := setLeaving(ctx, api, node.Metadata.Name, false); err != nil {
			return err
		}
	}
	if ready, message := node.Readiness(); r.in.AwaitReady && ready != "True" {
		return fmt.Errorf("it is not Ready: %s", message)
	}
	return nil
}

// reconfigure changes one machine in place. If that breaks a machine that worked, it gets its old config back.
func (r *rollout) reconfigure(ctx context.Context, v view, m *status) error {
	config, err := r.configFor(v, m)
	if err != nil {
		return err
	}
	mayReboot := v.mayReboot(m)
	err = r.change(ctx, m.Machine, m.config, config, mayReboot)
	switch {
	case talosapi.Refused(err) && !mayReboot:
		// Talos's own message holds a diff of the configs, and so perhaps a secret.
		return fmt.Errorf("%s refuses to take the new config without a reboot, and with %d members etcd would lose its quorum. "+
			"Give the nodes new keys, which replaces them, or grow to three first", m.Machine, len(v.voters()))
	case talosapi.Refused(err):
		return fmt.Errorf("%s refuses its new config: %w", m.Machine, err)
	case err == nil || !m.ready || ctx.Err() != nil:
		return err
	}
	r.call.Status(fmt.Sprintf("putting the previous config back on %s", m.Machine))
	if again := r.change(ctx, m.Machine, config, m.config, mayReboot); again != nil {
		return fmt.Errorf("the new config broke %s, and no further node was changed: %w. Putting the previous one back failed too: %w", m.Machine, err, again)
	}
	return fmt.Errorf("the new config broke %s, which has its previous config again; no further node was changed: %w", m.Machine, err)
}

func (r *rollout) change(ctx context.Context, m Machine, from, to *talosconfig.Config, mayReboot bool) error {
	api := r.kube(m)
	// The old process goes on answering for a while, so a restart shows only in the start time.
	var before float64
	if api.Ready(ctx) == nil {
		err := r.await(ctx, fmt.Sprintf("the API server of %s", m), func() (err error) {
			before, err = api.StartTime(ctx)
			return err
		})
		if err != nil {
			return err
		}
	}
	delete(r.verified, m.InstanceID)
	reboots, err := r.apply(ctx, m, to, mayReboot)
	if err != nil {
		return err
	}
	if reboots || to.RestartsAPIServer(from) {
		err := r.await(ctx, fmt.Sprintf("the API server of %s to restart", m), func() error {
			now, err := api.StartTime(ctx)
			if err == nil && now == before {
				return errors.New("the old process is still running")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return r.verify(ctx, m)
}

func (r *rollout) apply(ctx context.Context, m Machine, config *talosconfig.Config, mayReboot bool) (reboots bool, err error) {
	err = r.policy.Until(ctx, func() error {
		err := r.talos(ctx, m, func(ctx context.Context, client *talosapi.Client) (err error) {
			reboots, err = client.Apply(ctx, config.Text, mayReboot)
			return err
		})
		if talosapi.Refused(err) {
			return err
		}
		return pending(fmt.Sprintf("%s to take its config", m), err)
	})
	return reboots, err
}
