package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/agents"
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
	Spares      map[string]Machine `json:"spares"`
	RestoreFrom string             `json:"restoreFrom"`
	Move        string             `json:"move"`
	// A change to where backups go has to be checked, so it updates the resource.
	Backups bool   `json:"backups"`
	Bucket  string `json:"bucket"`
	Prefix  string `json:"prefix"`
	KMSKey  string `json:"kmsKey"`
	// Rights is a digest of the settings that decide what the machines may do in AWS. A change to it is checked twice.
	Rights string `json:"rights"`
	// Healing sums up the settings of healing, and is "" for the default. It is not read: a change to it updates the
	// resource, which has the agents fetch their settings at once.
	Healing string `json:"healing"`
	// Mark is absent outside a rotation.
	Mark string `json:"rotationMark"`

	TierID           string             `json:"tierId" provider:"nodiff"`
	Credentials      client.Credentials `json:"credentials" provider:"nodiff"`
	Running          []string           `json:"running" provider:"nodiff"`
	RunningIDs       []string           `json:"runningIds" provider:"nodiff"`
	SnapshotOptional bool               `json:"snapshotOptional" provider:"nodiff"`
	Deadline         string             `json:"deadline" provider:"nodiff"`
	Spread           string             `json:"retrySpread" provider:"nodiff"`
	QuotaMib         int                `json:"quotaMib" provider:"nodiff"`
	Balancer         string             `json:"balancer" provider:"nodiff"`
	// MissingSnapshot is the complaint about a RestoreFrom whose snapshot or point the deployer has found to be missing.
	MissingSnapshot string `json:"missingSnapshot" provider:"nodiff"`
}

// MembershipOutputs are a reconcile.State as it is stored.
type MembershipOutputs struct {
	ClusterID        string            `json:"clusterId" provider:"stable"`
	IDs              map[string]string `json:"ids"`
	Members          map[string]string `json:"members"`
	Restored         []string          `json:"restored"`
	ManagedByMove    bool              `json:"lent"`
	BackupsUnchecked bool              `json:"backupsUnchecked,omitempty"`
	RightsChanged    bool              `json:"rightsChanged,omitempty"`
}

type membershipCall = provider.Call[MembershipInputs, MembershipOutputs]

// newMembership returns the resource that makes a tier's machines, and no others, its voters.
// Deleting it changes nothing.
func newMembership(addresses *addressBook) provider.Resource[MembershipInputs, MembershipOutputs] {
	return provider.Resource[MembershipInputs, MembershipOutputs]{
		Token:      MembershipToken,
		SecretWith: map[string]string{"restored": "restoreFrom"},
		Check: func(ctx context.Context, call *membershipCall) error {
			for _, machine := range call.In.nodesAndSpares() {
				addresses.add(call.In.TierID, machine.Address)
			}
			if err := checkRestore(ctx, call); err != nil {
				return err
			}
			announceEdit(ctx, call)
			return nil
		},
		// A restore gives the cluster a new ID.
		Unsettles: restores,
		Stale:     staleMembership,
		Read:      readMembership,
		Apply:     applyMembership,
	}
}

// restores reports whether the call has a restoreFrom that has not been carried out.
func restores(call *membershipCall) bool {
	return call.In.RestoreFrom != "" && !slices.Contains(storedState(call).Restored, call.In.RestoreFrom)
}

// checkRestore refuses a source that the backups do not hold, and says what a restore will discard. It also runs in preview.
func checkRestore(ctx context.Context, call *membershipCall) error {
	if call.Stored || !restores(call) {
		return nil
	}
	tier, err := tierOf(call)
	// The credentials of a new tier are not known yet, and Apply reports any that cannot be read.
	live := err == nil && call.Known(&call.In.Running)
	complaint, shown := call.In.MissingSnapshot, call.Quote(&call.In.RestoreFrom, call.In.RestoreFrom)
	// The agents know more than the deployer does, such as which history is the tier's own.
	if live && call.Known(&call.In.Bucket, &call.In.Prefix) {
		if checked, problem := tier.CheckPoint(ctx, storedState(call)); checked {
			complaint = pointComplaint(call.In.RestoreFrom, shown, problem)
		}
	}
	// A run that was killed may have restored the source before it was deleted.
	if complaint != "" && (!live || !tier.RestoreBegun(ctx)) {
		return errors.New(complaint)
	}
	if call.Old == nil {
		return nil
	}
	call.Warn("restoreFrom is new: this replaces all of the tier's data with %s", shown)
	if live {
		tier.WarnOfRestore(ctx, storedState(call))
	}
	return nil
}

// pointComplaint returns "" if there is no problem. If the value is not shown as it is, it is a secret, and the
// complaint then says nothing of its folder's content either.
func pointComplaint(value, shown string, problem error) string {
	switch {
	case problem == nil:
		return ""
	case shown != strconv.Quote(value):
		return fmt.Sprintf("restoreFrom: %s is not covered by the backups; give it as a plain value to see what can be restored", shown)
	}
	return fmt.Sprintf("restoreFrom: %s %v", shown, problem)
}

// staleMembership observes the tier in every deployment, so that a killed change is finished or undone even when the
// inputs are back to what they were.
func staleMembership(ctx context.Context, call *membershipCall) (output string) {
	if call.Stored {
		return "" // Read has just observed the tier, and knows that the addresses may have changed.
	}
	tier, err := tierOf(call)
	if err != nil {
		return "" // Apply reports credentials that cannot be read.
	}
	if _, needsApply := tier.Inspect(ctx, storedState(call)); needsApply {
		announceChange(ctx, call)
		return "members"
	}
	return ""
}

func readMembership(ctx context.Context, call *membershipCall) (*MembershipOutputs, error) {
	tier, err := tierOf(call)
	if err != nil {
		return nil, err
	}
	state := tier.Refresh(ctx, storedState(call))
	return (*MembershipOutputs)(&state), nil
}

func applyMembership(ctx context.Context, call *membershipCall) (*MembershipOutputs, error) {
	tier, err := tierOf(call)
	if err != nil {
		return nil, err
	}
	keeping, stop := context.WithCancel(ctx)
	defer stop()
	go tier.KeepLock(keeping)
	state, err := tier.Apply(ctx, storedState(call))
	if err != nil {
		err = errors.New(restoreMask(call).Replace(err.Error()))
	}
	return (*MembershipOutputs)(state), err
}

func storedState(call *membershipCall) reconcile.State {
	if call.Old == nil {
		return reconcile.State{}
	}
	state := reconcile.State(*call.Old)
	if is, was := call.In, call.OldIn; was != nil && (is.Bucket != was.Bucket || is.Prefix != was.Prefix || is.KMSKey != was.KMSKey) {
		state.BackupsUnchecked = true
	}
	if call.OldIn != nil && call.In.Rights != call.OldIn.Rights {
		state.BackupsUnchecked, state.RightsChanged = true, true
	}
	return state
}

func tierOf(call *membershipCall) (reconcile.Tier, error) {
	in := call.In
	// The preview of a rotation's first step does not know the new CAs, and the members still answer to the stored ones.
	if call.OldIn != nil && !call.Known(&call.In.Credentials) {
		in.Credentials = call.OldIn.Credentials
	}
	tier, err := in.tier(maskedReporter{call, restoreMask(call)})
	if call.OldIn != nil {
		for _, machine := range call.OldIn.nodesAndSpares() {
			tier.Spec.RecordedIDs = append(tier.Spec.RecordedIDs, machine.InstanceID)
		}
	}
	return tier, err
}

func (in MembershipInputs) tier(reporter reconcile.Reporter) (reconcile.Tier, error) {
	dialer, err := client.NewDialer(in.Credentials)
	if err != nil {
		return reconcile.Tier{}, err
	}
	return reconcile.Tier{Spec: in.spec(), Dialer: dialer, Programs: agents.Bundled, Reporter: reporter}, nil
}

func (in MembershipInputs) nodesAndSpares() []Machine {
	return slices.AppendSeq(slices.Collect(maps.Values(in.Machines)), maps.Values(in.Spares))
}

func reconcileMachines(stored map[string]Machine) map[string]reconcile.Machine {
	machines := map[string]reconcile.Machine{}
	for key, machine := range stored {
		machines[key] = reconcile.Machine(machine)
	}
	return machines
}

func (in MembershipInputs) spec() reconcile.Spec {
	return reconcile.Spec{
		Machines: reconcileMachines(in.Machines), Spares: reconcileMachines(in.Spares), Running: in.Running, RunningIDs: in.RunningIDs,
		RestoreFrom: in.RestoreFrom, Move: in.Move, QuotaMib: in.QuotaMib, Balancer: in.Balancer, Mark: in.Mark,
		Backups: in.Backups, Bucket: in.Bucket, Prefix: in.Prefix, SnapshotOptional: in.SnapshotOptional,
		Deadline: duration(in.Deadline), Spread: duration(in.Spread),
	}
}
