package controlplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// join configures a new machine. Stacked, Talos then adds it to etcd as a learner.
func (r *rollout) join(ctx context.Context, v view, m *status) error {
	config, err := r.configFor(v, m)
	if err != nil {
		return err
	}
	return r.joinWith(ctx, v, m, config)
}

// joinWith gives a machine its first config. One that has a config keeps it.
func (r *rollout) joinWith(ctx context.Context, v view, m *status, config *talosconfig.Config) error {
	if err := r.checkHostname(ctx, v, m, config); err != nil {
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
				return client.Apply(ctx, config.Text, talosapi.Auto)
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

// verify waits until a machine carries its share with the given config: nothing else is touched before that. Without a
// config only its API server and etcd count, since an outdated one may be what is wrong with the rest.
// With a sponsor, a learner is promoted meanwhile.
func (r *rollout) verify(ctx context.Context, m Machine, config *talosconfig.Config, sponsor *status) error {
	err := r.policy.Until(ctx, func() error { return r.gates(ctx, m, config, sponsor) })
	if errors.Is(err, retry.ErrDeadline) {
		return fmt.Errorf("%w. See `talosctl --endpoints %s --nodes %s containers --kubernetes`, and `logs` and `dmesg`. %s",
			err, m.Address, m.PrivateIP, AdminConfigsAdvice(resource.URN(r.call.URN).Name()))
	}
	r.verified[m.InstanceID] = err == nil
	return err
}

func (r *rollout) gates(ctx context.Context, machine Machine, config *talosconfig.Config, sponsor *status) error {
	m := &status{Machine: machine}
	members := r.probe(ctx, m)
	if m.phase != configured {
		return retry.Waiting("the Talos API of %s: %v", machine, m.trouble)
	}
	if config != nil && m.config.Text != config.Text {
		return retry.Waiting("%s to take its config", machine)
	}
	if assignRoles([]*status{m}, members); r.in.Stacked && (m.role != voter || !m.healthy) {
		what := fmt.Sprintf("%s to be a healthy voter in etcd", machine)
		if sponsor != nil {
			if err := r.promote(ctx, sponsor.Machine, machine); err != nil {
				what += ": " + err.Error()
			}
		}
		return retry.After("waiting for "+what, "%s. If its removal was called off after it had left etcd, give it a new key in nodes", what)
	}
	if !m.ready {
		return pending(fmt.Sprintf("the API server of %s", machine), m.trouble)
	}
	if err := r.checkIdentity(ctx, machine); err != nil {
		return err
	}
	if config != nil {
		if err := r.checkKubelet(ctx, machine, config); err != nil {
			return err
		}
	}
	if version := m.config.KubernetesVersion(); talosconfig.Newer(version, r.out.KubernetesVersion) {
		r.out.KubernetesVersion = version
	}
	// With stickiness this computer always gets the same API server. The Talos port has the same health check.
	port := kube.Port
	if r.in.Sticky {
		port = talosapi.Port
	}
	return pending(fmt.Sprintf("the load balancer to use %s", machine), r.servedThroughBalancer(ctx, machine, port, 4*len(r.wanted)+4*len(r.old)))
}

// checkKubelet looks at the Node and at the pods. The old API server goes on answering for a while after a change.
func (r *rollout) checkKubelet(ctx context.Context, m Machine, config *talosconfig.Config) error {
	node, err := r.claim(ctx, m)
	if err != nil {
		return pending(fmt.Sprintf("the Node of %s", m), err)
	}
	for _, pod := range config.Pods() {
		if err := r.kube(m).StaticPodRuns(ctx, node.Metadata.Name, pod, talosconfig.StampVariable, config.Stamp()); err != nil {
			return pending(fmt.Sprintf("%s on %s", pod, m), err)
		}
	}
	if ready, message := node.Readiness(); r.in.AwaitReady && ready != "True" {
		return retry.Waiting("the Node of %s to be Ready: %s", m, message)
	}
	return nil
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
		return fmt.Errorf("%s serves another cluster's data: its kube-system has UID %s, not %s. Nothing more was changed; restore etcd, or accept this data with `pulumi refresh`",
			m, uid, r.out.ClusterUID)
	}
	return nil
}

func (r *rollout) claim(ctx context.Context, m Machine) (*kube.Node, error) {
	api := r.kube(m)
	nodes, err := api.Nodes(ctx, controlPlaneLabel)
	if err != nil {
		return nil, err
	}
	node := nodes.At(m.PrivateIP)
	if node == nil {
		return nil, errors.New("its kubelet has not registered")
	}
	if node.InstanceID() != m.InstanceID {
		if err := api.Mark(ctx, node.Metadata.Name, map[string]string{kube.InstanceAnnotation: m.InstanceID, keyAnnotation: m.Key}, nil); err != nil {
			return nil, err
		}
	}
	// A removal that was killed and then called off leaves the Node cordoned.
	if node.Leaving() {
		err = api.Cordon(ctx, node.Metadata.Name, false)
	}
	return node, err
}
