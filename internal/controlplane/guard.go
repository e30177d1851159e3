package controlplane

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
)

// GuardInputs name one machine and the way to ask its cluster about it.
type GuardInputs struct {
	InstanceID string `json:"instanceId" provider:"replace"`
	Key        string `json:"key"`
	PrivateIP  string `json:"privateIp"`
	Address    string `json:"address"`
	Stacked    bool   `json:"stacked"`
	Balancer   string `json:"balancer"`
	Secrets    string `json:"secrets"`
}

// GuardOutputs is empty: a guard only matters when it is deleted.
type GuardOutputs struct{}

// guardPatience covers a load balancer that has yet to notice a machine that is down.
const guardPatience = time.Minute

// Guard depends on one instance, and refuses to be deleted until that machine has been retired. After a failed
// deployment the engine could otherwise terminate a machine that still serves or votes.
var Guard = provider.Resource[GuardInputs, GuardOutputs]{
	Token: "kubetier:internal:ControlPlaneGuard",
	Apply: func(context.Context, *provider.Call[GuardInputs, GuardOutputs]) (*GuardOutputs, error) {
		return &GuardOutputs{}, nil
	},
	Delete: func(ctx context.Context, call *provider.Call[GuardInputs, GuardOutputs]) error {
		d, err := newDialer(call.In.Secrets, call.In.Balancer)
		if err != nil {
			return err
		}
		policy := retry.Policy{Deadline: guardPatience, Spread: pollSpread, Status: call.Status}
		if err := policy.Until(ctx, func() error { return d.checkRetired(ctx, call.In) }); err != nil {
			return fmt.Errorf("node %s (%s) is kept: %w. Run `pulumi up` until it succeeds, which retires the machine first",
				call.In.Key, call.In.InstanceID, err)
		}
		return nil
	},
}

func (d *dialer) checkRetired(ctx context.Context, in GuardInputs) error {
	const what = "the cluster to confirm that the machine has left"
	nodes, err := d.kube(d.front()).Nodes(ctx, controlPlaneLabel)
	if err != nil {
		return pending(what, err)
	}
	if node := nodes.Of(in.InstanceID); node != nil {
		return fmt.Errorf("it is still the cluster's Node %s", node.Metadata.Name)
	}
	// A Node at its address that was claimed for another instance means that the machine is long gone.
	if node := nodes.At(in.PrivateIP); !in.Stacked || node != nil && node.InstanceID() != "" {
		return nil
	}
	var members []*talosapi.EtcdMember
	var placeholder bool
	ask := func(ctx context.Context, client *talosapi.Client) error {
		config, err := runningConfig(ctx, client)
		if err != nil {
			return err
		}
		placeholder = config.IsLinked()
		members, err = client.EtcdMembers(ctx)
		return err
	}
	if err := d.talos(ctx, d.front(), ask); err != nil {
		return pending(what, err)
	}
	// During a move a linked machine may answer, which knows no members. Then the machine itself must, or be off.
	for misses := 0; placeholder && misses < missesUntilDead; misses++ {
		if err := d.talos(ctx, Machine{Address: in.Address, PrivateIP: in.PrivateIP}, ask); err != nil && !placeholder {
			return pending(what, err)
		}
	}
	if slices.ContainsFunc(members, func(m *talosapi.EtcdMember) bool { return peerIP(m) == in.PrivateIP && !m.GetIsLearner() }) {
		return fmt.Errorf("it still votes in etcd, as one of %d members", len(members))
	}
	return nil
}
