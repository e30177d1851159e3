package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
)

// withdraw takes an old machine out of service while its etcd member still runs, so that no request fails for want of it.
func (r *rollout) withdraw(ctx context.Context, m *status) error {
	if _, err := r.drain(ctx, m); err != nil {
		return err
	}
	return r.applyWithdrawn(ctx, m)
}

// removeMember makes one attempt. etcd refuses changes for a few seconds after the last one, so failures are retried.
func (r *rollout) removeMember(ctx context.Context, v view, m *status) error {
	what := fmt.Sprintf("etcd to remove %s", m.Machine)
	r.call.Status("waiting for " + what)
	if m.Address == "" {
		if err := r.checkAbandoned(ctx, v, m); err != nil {
			return err
		}
	}
	if m.leader && m.healthy {
		err := r.talos(ctx, m.Machine, func(ctx context.Context, client *talosapi.Client) error { return client.ForfeitLeadership(ctx) })
		if err == nil {
			err = errors.New("it has just handed over the leadership")
		}
		return pending(what, err)
	}
	helper := v.first(func(other *status) bool { return other != m && other.role == voter && other.healthy })
	return pending(what, r.talos(ctx, helper.Machine, func(ctx context.Context, client *talosapi.Client) error {
		return client.RemoveEtcdMember(ctx, m.memberID)
	}))
}

// checkAbandoned makes sure that a member with no machine in this stack is not one that somebody joined by hand.
func (r *rollout) checkAbandoned(ctx context.Context, v view, m *status) error {
	witness := v.first(func(other *status) bool { return other.ready })
	if witness == nil {
		return retry.Waiting("an API server, to ask about the etcd member at %s", m.PrivateIP)
	}
	nodes, err := r.kube(witness.Machine).Nodes(ctx, controlPlaneLabel)
	if node := nodes.At(m.PrivateIP); node != nil && node.InstanceID() == "" {
		return retry.Waiting("Node %s to leave etcd: this stack did not make it, and cannot judge a quorum that includes it", node.Metadata.Name)
	}
	return pending("the list of Nodes", err)
}

// dismiss powers an old machine off, so that nothing on it can rejoin, and deletes its Node, which releases its guard.
func (r *rollout) dismiss(ctx context.Context, m *status) error {
	node, err := r.drain(ctx, m)
	if err != nil {
		return err
	}
	if r.in.Move == etcdtier.In {
		if err := r.mover.Release(ctx, r.addresses(), m.PrivateIP); err != nil {
			return err
		}
	}
	if m.phase == configured {
		err := r.await(ctx, fmt.Sprintf("%s to power off", m.Machine), func() error {
			err := r.talos(ctx, m.Machine, func(ctx context.Context, client *talosapi.Client) error { return client.Shutdown(ctx) })
			if err != nil {
				// The answer is lost when the machine is quick.
				if _, gone := certificateAt(ctx, m.Address, talosapi.Port); gone != nil {
					return ctx.Err()
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if node != nil {
		err := r.await(ctx, fmt.Sprintf("the Node of %s to be deleted", m.Machine), func() error { return r.staying().DeleteNode(ctx, node) })
		if err != nil {
			return err
		}
	}
	if m.InstanceID == "" {
		r.call.Warn("%s is not in service; if a killed deployment left it behind, terminate it", m.Machine)
	}
	r.old = slices.DeleteFunc(r.old, func(old Machine) bool { return old.Address == m.Address && old.InstanceID == m.InstanceID })
	return nil
}

// staying returns a client for an API server that has passed its gates. The planner retires nothing before there is one.
func (r *rollout) staying() *kube.Client {
	return r.kube(r.wanted[slices.IndexFunc(r.wanted, func(m Machine) bool { return r.verified[m.InstanceID] })])
}

// drain empties an old machine's Node, and returns it if there is one.
func (r *rollout) drain(ctx context.Context, m *status) (node *kube.Node, err error) {
	api := r.staying()
	err = r.await(ctx, fmt.Sprintf("%s to drain", m.Machine), func() error {
		nodes, err := api.Nodes(ctx, controlPlaneLabel)
		if err != nil {
			return err
		}
		if node = nodes.Of(m.InstanceID); node == nil && m.phase == configured {
			node = nodes.At(m.PrivateIP)
		}
		if node == nil {
			return nil
		}
		if !node.Spec.Unschedulable {
			if err := api.Cordon(ctx, node.Metadata.Name, true); err != nil {
				return err
			}
		}
		return api.Evict(ctx, node.Metadata.Name)
	})
	return node, err
}
