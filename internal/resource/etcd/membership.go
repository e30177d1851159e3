package etcd

import (
	"context"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
)

// Machine is a reconcile.Machine as it is stored.
type Machine struct {
	InstanceID  string `json:"instanceId"`
	PrivateIP   string `json:"privateIp"`
	Address     string `json:"address"`
	Certificate string `json:"certificate"`
}

// MembershipInputs are a reconcile.Spec as it is stored, with the credentials that reach the tier.
type MembershipInputs struct {
	Machines    map[string]Machine `json:"machines"`
	RestoreFrom string             `json:"restoreFrom"`
	Move        string             `json:"move"`

	TierID           string             `json:"tierId" provider:"nodiff"`
	Credentials      client.Credentials `json:"credentials" provider:"nodiff"`
	Running          []string           `json:"running" provider:"nodiff"`
	RunningIDs       []string           `json:"runningIds" provider:"nodiff"`
	SnapshotOptional bool               `json:"snapshotOptional" provider:"nodiff"`
	Deadline         string             `json:"deadline" provider:"nodiff"`
	Spread           string             `json:"retrySpread" provider:"nodiff"`
	QuotaMib         int                `json:"quotaMib" provider:"nodiff"`
	Backups          bool               `json:"backups" provider:"nodiff"`
	Bucket           string             `json:"bucket" provider:"nodiff"`
	Prefix           string             `json:"prefix" provider:"nodiff"`
}

// MembershipOutputs are a reconcile.State as it is stored.
type MembershipOutputs struct {
	ClusterID     string            `json:"clusterId" provider:"stable"`
	IDs           map[string]string `json:"ids"`
	Members       map[string]string `json:"members"`
	Restored      []string          `json:"restored"`
	ManagedByMove bool              `json:"lent"`
}

type membershipCall = provider.Call[MembershipInputs, MembershipOutputs]

// newMembership returns the resource that makes a tier's machines, and no others, its voters.
// Deleting it changes nothing.
func newMembership(addresses *addressBook) provider.Resource[MembershipInputs, MembershipOutputs] {
	return provider.Resource[MembershipInputs, MembershipOutputs]{
		Token: MembershipToken,
		Check: func(_ context.Context, call *membershipCall) error {
			for _, machine := range call.In.Machines {
				addresses.add(call.In.TierID, machine.Address)
			}
			if from := call.In.RestoreFrom; from != "" && call.Old != nil && !slices.Contains(call.Old.Restored, from) {
				call.Warn("restoreFrom is new: this replaces all of the tier's data with %q", from)
			}
			return nil
		},
		Stale: staleMembership,
		Read:  readMembership,
		Apply: applyMembership,
	}
}

// staleMembership observes the tier in every deployment, so that a killed change is finished or undone even when the
// inputs are back to what they were.
func staleMembership(ctx context.Context, call *membershipCall) (output string) {
	tier, err := call.In.tier(call)
	if err != nil {
		return "" // Apply reports credentials that cannot be read.
	}
	if _, needsApply := tier.Inspect(ctx, storedState(call)); needsApply {
		return "members"
	}
	return ""
}

func readMembership(ctx context.Context, call *membershipCall) (*MembershipOutputs, error) {
	tier, err := call.In.tier(call)
	if err != nil {
		return nil, err
	}
	state, _ := tier.Inspect(ctx, storedState(call))
	return (*MembershipOutputs)(&state), nil
}

func applyMembership(ctx context.Context, call *membershipCall) (*MembershipOutputs, error) {
	tier, err := call.In.tier(call)
	if err != nil {
		return nil, err
	}
	state, err := tier.Apply(ctx, storedState(call))
	return (*MembershipOutputs)(state), err
}

func storedState(call *membershipCall) reconcile.State {
	if call.Old == nil {
		return reconcile.State{}
	}
	return reconcile.State(*call.Old)
}

func (in MembershipInputs) tier(reporter reconcile.Reporter) (reconcile.Tier, error) {
	dialer, err := client.NewDialer(in.Credentials)
	if err != nil {
		return reconcile.Tier{}, err
	}
	return reconcile.Tier{Spec: in.spec(), Dialer: dialer, Reporter: reporter}, nil
}

func (in MembershipInputs) spec() reconcile.Spec {
	machines := map[string]reconcile.Machine{}
	for key, machine := range in.Machines {
		machines[key] = reconcile.Machine(machine)
	}
	return reconcile.Spec{
		Machines: machines, Running: in.Running, RunningIDs: in.RunningIDs,
		RestoreFrom: in.RestoreFrom, Move: in.Move, QuotaMib: in.QuotaMib,
		Backups: in.Backups, Bucket: in.Bucket, Prefix: in.Prefix, SnapshotOptional: in.SnapshotOptional,
		Deadline: duration(in.Deadline), Spread: duration(in.Spread),
	}
}
