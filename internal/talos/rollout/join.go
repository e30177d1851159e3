package rollout

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// join configures a new machine. If etcd is stacked, Talos then adds the machine to it as a learner.
func (r *Rollout) join(ctx context.Context, v plan.View, m *plan.Status) error {
	config, err := r.spec.configFor(v, m)
	if err != nil {
		return err
	}
	return r.sendFirstConfig(ctx, v, m, config)
}

// sendFirstConfig waits until a machine has left maintenance mode. One that already has a config keeps it.
func (r *Rollout) sendFirstConfig(ctx context.Context, v plan.View, m *plan.Status, config *talosconfig.Config) error {
	if err := r.checkHostnames(ctx, v, m, config); err != nil {
		return err
	}
	r.history.SetVerified(m.Machine, false)
	what := fmt.Sprintf("%s to take its config", m.Machine)
	sent := false
	return r.policy.Until(ctx, func() error {
		switch now, _ := r.probe(ctx, m.Machine); now.Phase {
		case plan.Configured:
			return nil
		case plan.Unreachable:
			return retryOn(what, now.Problem)
		}
		if !sent {
			err := callTalos(ctx, r.clients.Maintenance, m.Machine, func(ctx context.Context, client Talos) error {
				return client.Apply(ctx, config.Text, talosapi.Auto)
			})
			if talosapi.Refused(err) {
				return fmt.Errorf("%s refuses its config: %w", m.Machine, err)
			} else if err != nil {
				return retryOn(what, err)
			}
			sent = true
		}
		return retry.Waiting("%s", what)
	})
}

// bootstrap founds stacked etcd on a machine, and waits until it has a leader.
func (r *Rollout) bootstrap(ctx context.Context, m plan.Machine) error {
	err := r.await(ctx, fmt.Sprintf("%s to found etcd", m), func() error {
		return r.talos(ctx, m, func(ctx context.Context, client Talos) error { return client.Bootstrap(ctx) })
	})
	if err != nil {
		return err
	}
	r.state.Founded = true
	return r.await(ctx, fmt.Sprintf("etcd to start on %s", m), func() error {
		return r.talos(ctx, m, func(ctx context.Context, client Talos) error {
			if !probeMember(ctx, client).healthy {
				return errors.New("it has no leader yet")
			}
			return nil
		})
	})
}
