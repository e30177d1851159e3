package controlplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// reconfigure changes one machine in place. If that breaks a machine that worked, it gets its old config back.
func (r *rollout) reconfigure(ctx context.Context, v view, m *status) error {
	config, err := r.configFor(v, m)
	if err == nil && config.Stamp() == m.config.Stamp() {
		config, err = config.Restamped()
	}
	if err != nil {
		return err
	}
	if err := r.checkHostname(ctx, v, m, config); err != nil {
		return err
	}
	mode, err := r.modeFor(ctx, m, config)
	if err != nil {
		return err
	}
	if mode == talosapi.Reboot && !v.mayReboot(m) {
		return fmt.Errorf("%s must reboot to take the new config, and etcd would lose its quorum (members: %d). "+
			"Give the nodes new keys, which replaces them, or grow to three first", m.Machine, len(v.voters()))
	}
	// Each of these could cut the running API server's requests. A reboot and a new link stop the link that it uses, and
	// a restarted kubelet kills a static pod that it does not know after one second.
	if (mode == talosapi.Reboot || config.ChangesLink(m.config) || config.ChangesKubelet(m.config)) && m.answering && v.othersServe(m) {
		if err := r.stopServing(ctx, m); err != nil {
			return err
		}
	}
	err = r.change(ctx, m.Machine, config, mode, !m.ready && !v.othersServe(m))
	if err == nil || !m.ready || m.withdrawn || ctx.Err() != nil {
		return err
	}
	r.call.Status(fmt.Sprintf("putting the previous config back on %s", m.Machine))
	if again := r.change(ctx, m.Machine, m.config, mode, !v.othersServe(m)); again != nil {
		return fmt.Errorf("the new config broke %s, and no further node was changed: %w. Putting the previous one back failed too: %w", m.Machine, err, again)
	}
	return fmt.Errorf("the new config broke %s, which has its previous config again; no further node was changed: %w", m.Machine, err)
}

// modeFor asks a machine whether it takes a config, and whether it must reboot for that. It changes nothing.
func (r *rollout) modeFor(ctx context.Context, m *status, config *talosconfig.Config) (mode talosapi.Mode, err error) {
	err = r.offer(ctx, m.Machine, func(ctx context.Context, client *talosapi.Client) (err error) {
		mode, err = client.DryRun(ctx, config.Text)
		return err
	})
	if config.ChangesEtcd(m.config) {
		mode = talosapi.Reboot
	}
	return mode, err
}

// stopServing withdraws a machine that stays, and waits until its API server has finished its requests. Its pods stay too.
func (r *rollout) stopServing(ctx context.Context, m *status) error {
	if err := r.applyWithdrawn(ctx, m); err != nil {
		return err
	}
	err := r.policy.Until(ctx, func() error {
		if answered(r.kube(m.Machine).Ready(ctx)) {
			return retry.Waiting("the API server of %s to finish its requests and stop", m.Machine)
		}
		return nil
	})
	if errors.Is(err, retry.ErrDeadline) {
		// Only the kubelet stops a static pod, and the change may be the one that mends the kubelet.
		r.call.Warn("%v; its kubelet may be down. The change goes ahead, and may cut its requests", err)
		return nil
	}
	return err
}

func (r *rollout) applyWithdrawn(ctx context.Context, m *status) error {
	config, err := m.config.Withdrawn()
	if err != nil {
		return err
	}
	return r.apply(ctx, m.Machine, config, talosapi.NoReboot)
}

// change applies a config and waits for the gates. apiDown says that the cluster has no API server in service.
func (r *rollout) change(ctx context.Context, m Machine, config *talosconfig.Config, mode talosapi.Mode, apiDown bool) error {
	delete(r.verified, m.InstanceID)
	if err := r.apply(ctx, m, config, mode); err != nil {
		return err
	}
	if apiDown && mode != talosapi.Reboot {
		if err := r.restartKubelet(ctx, m); err != nil {
			return err
		}
	}
	return r.verify(ctx, m, config, nil)
}

// restartKubelet is for a kubelet that may not have reached any API server since it started. Such a one stops a changed
// static pod but never starts its successor, because it unmounts no volume before it has heard from the API.
// The restart waits until the old API server has let go of its port.
func (r *rollout) restartKubelet(ctx context.Context, m Machine) error {
	return r.await(ctx, fmt.Sprintf("the API server of %s", m), func() error {
		if err := r.kube(m).Ready(ctx); answered(err) {
			return err
		}
		return r.talos(ctx, m, func(ctx context.Context, client *talosapi.Client) error { return client.RestartKubelet(ctx) })
	})
}

func (r *rollout) apply(ctx context.Context, m Machine, config *talosconfig.Config, mode talosapi.Mode) error {
	err := r.offer(ctx, m, func(ctx context.Context, client *talosapi.Client) error { return client.Apply(ctx, config.Text, mode) })
	if talosapi.Refused(err) && mode == talosapi.NoReboot {
		// Talos's own refusal is not passed on here: it holds a diff of the configs, and so perhaps a secret.
		return fmt.Errorf("%s cannot take its config without a reboot after all; run `pulumi up` again", m)
	}
	return err
}

// offer repeats a call that sends a config, until the machine has taken or refused it.
func (r *rollout) offer(ctx context.Context, m Machine, send func(context.Context, *talosapi.Client) error) error {
	return r.policy.Until(ctx, func() error {
		err := r.talos(ctx, m, send)
		if talosapi.Refused(err) {
			return fmt.Errorf("%s refuses its new config: %w", m, err)
		}
		return pending(fmt.Sprintf("%s to take its config", m), err)
	})
}
