package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// guardTimeout outlasts an election, during which no member can confirm anything.
const guardTimeout = 20 * time.Second

// AwaitRemoval returns nil once it has proof that the named machine does not vote, so that it may be terminated.
// It changes nothing. addresses returns the machine's own address and those of the tier's other machines.
func AwaitRemoval(ctx context.Context, dialer Dialer, reporter Reporter, machine string, addresses func() []string) error {
	wait := retry.Policy{Deadline: guardTimeout, Spread: time.Second, Status: reporter.Status}
	return wait.Until(ctx, func() error {
		o := observe(ctx, dialer, 0, optionalTargetsAt(addresses()))
		defer o.close()
		return o.mayTerminate(machine)
	})
}

// mayTerminate accepts two proofs. Either healthy members answer and none lists the machine as a voter, or no healthy
// member answers and the machine itself says that it holds no data.
func (o *observation) mayTerminate(name string) error {
	answered := false
	for _, p := range o.probes {
		if p.etcd == nil || !p.etcd.Healthy {
			continue
		}
		answered = true
		if slices.ContainsFunc(p.etcd.List, func(m *pb.Member) bool { return m.Name == name && !m.IsLearner }) {
			return fmt.Errorf("it still votes in etcd cluster %s", formatID(p.etcd.Status.Header.ClusterId))
		}
	}
	state := o.MachineNamed(name).State
	if answered || state == plan.Empty && o.byName(name).etcd == nil || state == plan.Installing {
		return nil
	}
	return retry.Waiting("a healthy member to confirm that it no longer votes")
}
