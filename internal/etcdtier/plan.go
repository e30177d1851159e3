package etcdtier

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver"
	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/etcdnode"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
)

// PlanInputs describe the tier that is wanted, before any of its machines is made.
type PlanInputs struct {
	Version string `json:"version"`
	// Specs holds each node's fingerprint by key. A node whose fingerprint changes gets a new machine.
	Specs map[string]string `json:"specs"`

	Access string `json:"access" provider:"nodiff"`
	// BalancerZones are the zones of the load balancer, if there is one.
	BalancerZones []string               `json:"balancerZones" provider:"nodiff"`
	VpcID         string                 `json:"vpcId" provider:"nodiff"`
	Cidr          string                 `json:"cidr" provider:"nodiff"`
	RestoreFrom   string                 `json:"restoreFrom" provider:"nodiff"`
	Move          string                 `json:"move" provider:"nodiff"`
	Credentials   etcdclient.Credentials `json:"credentials" provider:"nodiff"`
	Running       []string               `json:"running" provider:"nodiff"`
	RunningIDs    []string               `json:"runningIds" provider:"nodiff"`
	StoppedIDs    []string               `json:"stoppedIds" provider:"nodiff"`
	Deadline      string                 `json:"deadline" provider:"nodiff"`
	Spread        string                 `json:"retrySpread" provider:"nodiff"`
}

// PlanOutputs are what the plan has let through.
type PlanOutputs struct {
	// TierID is random, and tells this tier from any other of the same name.
	TierID string            `json:"tierId" provider:"stable"`
	Specs  map[string]string `json:"specs" provider:"echo"`
}

type planCall = provider.Call[PlanInputs, PlanOutputs]

// Plan refuses a change that the tier cannot make safely. All machines wait for it.
// It is deleted only with the whole tier, which is how guards tell a destroy from a shrink.
var Plan = provider.Resource[PlanInputs, PlanOutputs]{
	Token: "kubetier:internal:EtcdPlan",
	Check: checkPlan,
	// Launching machines for a tier without a quorum would mend nothing.
	Stale: func(ctx context.Context, call *planCall) (output string) {
		_ = lookAround(ctx, call, func(l *look) error { // Apply reports credentials that cannot be read.
			if !l.HasQuorum() && refusal(call, l) != "" {
				output = "specs"
			}
			return nil
		})
		return output
	},
	Apply: func(ctx context.Context, call *planCall) (*PlanOutputs, error) {
		if call.Old == nil {
			return &PlanOutputs{TierID: strings.ToLower(rand.Text()[:8])}, nil
		}
		wait := policy(call.In.Deadline, call.In.Spread, call.Status)
		var refusals refusals
		var reason string
		err := wait.Until(ctx, func() error {
			return lookAround(ctx, call, func(l *look) error {
				// A reason has not passed just because no member answers any more.
				if now := refusal(call, l); now != "" || len(l.Members) > 0 {
					reason = now
				}
				return refusals.judge(reason, wait.Deadline)
			})
		})
		if err != nil {
			return nil, fmt.Errorf("nothing was changed, because %w", err)
		}
		return call.Old, nil
	},
}

func lookAround(ctx context.Context, call *planCall, do func(*look) error) error {
	dialer, err := etcdclient.NewDialer(call.In.Credentials)
	if err != nil {
		return err
	}
	l := confirm(ctx, func() *look { return survey(ctx, dialer, 0, others(call.In.Running, false)) },
		func(l *look) bool { return !l.HasQuorum() && slices.ContainsFunc(l.Machines, mayHoldData) })
	defer l.close()
	return do(l)
}

func checkPlan(ctx context.Context, call *planCall) error {
	if err := checkMove(call); err != nil {
		return err
	}
	if call.Old == nil || call.OldIn == nil {
		// Replacing the plan would count as deleting it, and so switch the guards off.
		if len(call.In.RunningIDs) > 0 {
			return fmt.Errorf("the plan of a tier cannot be replaced while its machines run (%s); leave it out of --replace", strings.Join(call.In.RunningIDs, ", "))
		}
		return nil
	}
	sightings.add(call.Old.TierID, call.In.Running...)
	was, is := call.OldIn, call.In
	if call.Known("vpcId") && is.VpcID != was.VpcID || !call.Known("vpcId") && call.Known("cidr") && is.Cidr != was.Cidr {
		return fmt.Errorf("network: the tier runs in %s (%s), and its members cannot move to another VPC; "+
			"put the network back, or make a new tier with restoreFrom", was.VpcID, was.Cidr)
	}
	if is.Access != was.Access {
		return fmt.Errorf("access: %q cannot be set on a live tier, since its old and new members could not be reached in one way; "+
			"put %q back, or make a new tier with restoreFrom", is.Access, was.Access)
	}
	for _, zone := range was.BalancerZones {
		if len(is.BalancerZones) > 0 && !slices.Contains(is.BalancerZones, zone) {
			return fmt.Errorf("network: %s cannot be taken from the tier's load balancer, which would have to be replaced; "+
				"put the zone back, or turn loadBalancer off first", zone)
		}
	}
	changed := func(now, before etcdclient.Authority) bool { return now.Key != "" && now.Key != before.Key }
	if changed(is.Credentials.Client, was.Credentials.Client) || changed(is.Credentials.Peer, was.Credentials.Peer) {
		return errors.New("the key of one of the tier's CAs has changed, and running members would not trust the new one; " +
			"put the old key back, or make a new tier with restoreFrom")
	}
	if !call.Known("version") || is.Version == was.Version {
		return nil
	}
	// After an upgrade that stopped part of the way, the oldest member counts, and not what was last asked for.
	from := was.Version
	if call.Known("credentials", "running") {
		_ = lookAround(ctx, call, func(l *look) error { // The recorded version serves if this fails.
			from = l.oldestVersion(from)
			return nil
		})
	}
	if from == "" {
		return nil
	}
	return etcdnode.CheckUpgrade(from, is.Version)
}

// oldestVersion returns the version of the oldest healthy member, "" if no machine holds data,
// or the fallback if that cannot be told.
func (l *look) oldestVersion(fallback string) string {
	var versions []semver.Version
	for _, p := range l.serving() {
		if v, err := semver.Parse(p.etcd.Status.Version); err == nil {
			versions = append(versions, v)
		}
	}
	if len(versions) > 0 {
		return slices.MinFunc(versions, semver.Version.Compare).String()
	}
	if len(l.Machines) > 0 && !slices.ContainsFunc(l.Machines, mayHoldData) {
		return ""
	}
	return fallback
}

func mayHoldData(m membership.Machine) bool {
	return m.State != membership.Empty && m.State != membership.Installing
}

// refusal asks the planner what it would say once the new machines are up. It returns "" also when it
// cannot tell, since Membership asks again before any step.
func refusal(call *planCall, l *look) string {
	// The AWS provider replaces a stopped machine that had a public address, and its disk goes with it.
	// During a move the quorum may be out of sight, and nothing is restored.
	if len(call.In.StoppedIDs) > 0 && !l.HasQuorum() && call.In.Move == "" {
		return fmt.Sprintf("quorum is lost, and the newest data may be on machines that are stopped: %s. "+
			"Start them, or terminate those whose data you can do without, and run `pulumi up --refresh`", strings.Join(call.In.StoppedIDs, ", "))
	}
	restoring := call.In.RestoreFrom != "" && l.restored(call.In.RestoreFrom) == nil
	if slices.ContainsFunc(l.probes, (*probe).expired) {
		// New certificates are made only for the wanted machines, so old ones would never get theirs.
		if maps.Equal(call.In.Specs, call.Old.Specs) || l.HasQuorum() {
			return ""
		}
		return "the members' certificates have expired. Undo the edit and run `pulumi up`, which renews them; then make it again"
	}
	if len(l.Members) == 0 || restoring || call.In.Move != "" && l.hasGuests() {
		return ""
	}
	stays := func(name string) bool {
		spec, wanted := call.In.Specs[keyOf(name)]
		return wanted && spec == call.Old.Specs[keyOf(name)] && slices.Contains(call.In.RunningIDs, instanceOf(name))
	}
	future := membership.View{Founded: true, Members: l.Members}
	newcomers := maps.Clone(call.In.Specs)
	for _, m := range l.Members {
		machine := l.MachineOf(m)
		if machine.Wanted = stays(m.Machine); machine.Wanted {
			delete(newcomers, m.Key)
		}
		future.Machines = append(future.Machines, machine)
	}
	for _, key := range slices.Sorted(maps.Keys(newcomers)) {
		future.Machines = append(future.Machines, membership.Machine{Name: key, Key: key, State: membership.Empty, Wanted: true})
	}
	if step := membership.Next(future); step.Action == membership.Refuse {
		return step.Reason
	}
	return ""
}
