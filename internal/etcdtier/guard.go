package etcdtier

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// GuardInputs identify one machine.
type GuardInputs struct {
	// Machine is the machine's name, which holds its instance ID.
	Machine     string                 `json:"machine" provider:"replace"`
	Address     string                 `json:"address" provider:"nodiff"`
	TierID      string                 `json:"tierId" provider:"nodiff"`
	Credentials etcdclient.Credentials `json:"credentials" provider:"nodiff"`
}

// Guard depends on one instance and is replaced with it. The engine deletes it first, and its Delete
// refuses while the machine votes, which holds the instance back even under --continue-on-error.
// When the whole tier goes, DeletedWith skips the Delete.
var Guard = provider.Resource[GuardInputs, struct{}]{
	Token: "kubetier:internal:EtcdGuard",
	Apply: func(context.Context, *provider.Call[GuardInputs, struct{}]) (*struct{}, error) {
		return &struct{}{}, nil
	},
	Delete: func(ctx context.Context, call *provider.Call[GuardInputs, struct{}]) error {
		dialer, err := etcdclient.NewDialer(call.In.Credentials)
		if err != nil {
			return err
		}
		wait := retry.Policy{Deadline: patience, Spread: time.Second, Status: call.Status}
		err = wait.Until(ctx, func() error {
			l := survey(ctx, dialer, 0, others(append(sightings.of(call.In.TierID), call.In.Address), true))
			defer l.close()
			return l.mayTerminate(call.In.Machine)
		})
		if err != nil {
			return fmt.Errorf("%s will not be terminated: %w. Run `pulumi up` until it succeeds", call.In.Machine, err)
		}
		return nil
	},
}

func (l *look) mayTerminate(name string) error {
	answered := false
	for _, p := range l.probes {
		if p.etcd == nil || !p.etcd.Healthy {
			continue
		}
		answered = true
		if slices.ContainsFunc(p.etcd.List, func(m *pb.Member) bool { return m.Name == name && !m.IsLearner }) {
			return fmt.Errorf("it still votes in etcd cluster %s", formatID(p.etcd.Status.Header.ClusterId))
		}
	}
	own := l.MachineOf(membership.Member{Machine: name}).State
	if answered || own == membership.Empty && l.byName(name).etcd == nil || own == membership.Installing {
		return nil
	}
	return retry.Waiting("a healthy member to confirm that it no longer votes")
}

// sightings are the addresses at which this deployment has seen each tier's machines. The guard of an
// old machine needs them: its stored inputs know nothing of the machines that came after it.
var sightings = addressBook{tiers: map[string][]string{}}

type addressBook struct {
	mutex sync.Mutex
	tiers map[string][]string
}

func (b *addressBook) add(tier string, addresses ...string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.tiers[tier] = append(b.tiers[tier], addresses...)
}

func (b *addressBook) of(tier string) []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.tiers[tier])
}
