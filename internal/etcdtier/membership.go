package etcdtier

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/etcdnode"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// Machine is a wanted machine.
type Machine struct {
	InstanceID string `json:"instanceId"`
	PrivateIP  string `json:"privateIp"`
	// Address is the one that the deployer dials.
	Address string `json:"address"`
	// Certificate is the Fingerprint of the peer certificate that the machine must use.
	Certificate string `json:"certificate"`
}

// Fingerprint identifies a certificate in DER.
func Fingerprint(der []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(der)) }

// MembershipInputs are the machines that must vote.
type MembershipInputs struct {
	Machines    map[string]Machine `json:"machines"`
	RestoreFrom string             `json:"restoreFrom"`
	// Move is In, Out or empty.
	Move string `json:"move"`

	TierID      string                 `json:"tierId" provider:"nodiff"`
	Credentials etcdclient.Credentials `json:"credentials" provider:"nodiff"`
	// Running holds the addresses of the tier's machines as the deployment found them.
	Running          []string `json:"running" provider:"nodiff"`
	RunningIDs       []string `json:"runningIds" provider:"nodiff"`
	SnapshotOptional bool     `json:"snapshotOptional" provider:"nodiff"`
	Deadline         string   `json:"deadline" provider:"nodiff"`
	Spread           string   `json:"retrySpread" provider:"nodiff"`
	QuotaMib         int      `json:"quotaMib" provider:"nodiff"`
	Backups          bool     `json:"backups" provider:"nodiff"`
	Bucket           string   `json:"bucket" provider:"nodiff"`
	Prefix           string   `json:"prefix" provider:"nodiff"`
}

// MembershipOutputs record the cluster.
type MembershipOutputs struct {
	// ClusterID is the proof that the tier has been founded. Only a restore changes it.
	ClusterID string `json:"clusterId" provider:"stable"`
	// IDs holds the member IDs by key.
	IDs map[string]string `json:"ids"`
	// Members holds each machine's standing by name: healthy, learner, dead, missing or unknown.
	Members map[string]string `json:"members"`
	// Restored lists every restoreFrom that has been carried out.
	Restored []string `json:"restored"`
	// Lent says that a control plane's move is in charge of the members. Until that ends, the tier founds and changes nothing.
	Lent bool `json:"lent"`
}

type membershipCall = provider.Call[MembershipInputs, MembershipOutputs]

// Membership makes a tier's machines, and no others, its voters. Deleting it changes nothing.
var Membership = provider.Resource[MembershipInputs, MembershipOutputs]{
	Token: "kubetier:internal:EtcdMembership",
	Check: func(_ context.Context, call *membershipCall) error {
		for _, machine := range call.In.Machines {
			sightings.add(call.In.TierID, machine.Address)
		}
		if from := call.In.RestoreFrom; from != "" && call.Old != nil && !slices.Contains(call.Old.Restored, from) {
			call.Warn("restoreFrom is new: this replaces all of the tier's data with %q", from)
		}
		return nil
	},
	// Looking every time means that a killed change is finished or undone even when the inputs are back as they were.
	Stale: func(ctx context.Context, call *membershipCall) (output string) {
		_ = examine(ctx, call, func(_ *run, l *look) { // Apply reports credentials that cannot be read.
			action := membership.Next(l.View).Action
			if call.Old.Lent {
				if call.In.Move == In && l.standsAlone() {
					output = "members"
				}
			} else if action != membership.Refuse && (action != membership.Done || l.full() && l.hasRoom(call.In.QuotaMib)) {
				output = "members"
			}
		})
		return output
	},
	Read: func(ctx context.Context, call *membershipCall) (out *MembershipOutputs, err error) {
		err = examine(ctx, call, func(r *run, l *look) { out = r.record(l, call.Old) })
		return out, err
	},
	Apply: applyMembership,
}

// Console is where a run says how it goes.
type Console interface {
	Status(text string)
	Warn(format string, args ...any)
}

func newRun(in MembershipInputs, old *MembershipOutputs, console Console) (*run, error) {
	dialer, err := etcdclient.NewDialer(in.Credentials)
	if err != nil {
		return nil, err
	}
	r := &run{in: in, dialer: dialer, warn: console.Warn, policy: policy(in.Deadline, in.Spread, console.Status)}
	for _, key := range slices.Sorted(maps.Keys(in.Machines)) {
		m := in.Machines[key]
		r.hosts = append(r.hosts, host{address: m.Address, name: etcdnode.MachineName(key, m.InstanceID), key: key, privateIP: m.PrivateIP})
	}
	r.hosts = append(r.hosts, others(in.Running, false)...)
	if old != nil {
		r.cluster = parseID(old.ClusterID)
	}
	return r, nil
}

func policy(deadline, spread string, status func(string)) retry.Policy {
	p := retry.Policy{Status: status}
	p.Deadline, _ = time.ParseDuration(deadline) // The component has checked both.
	p.Spread, _ = time.ParseDuration(spread)
	return p
}

func applyMembership(ctx context.Context, call *membershipCall) (*MembershipOutputs, error) {
	r, err := newRun(call.In, call.Old, call)
	if err != nil {
		return nil, err
	}
	var old MembershipOutputs
	if call.Old != nil {
		old = *call.Old
	}
	if from := call.In.RestoreFrom; from != "" && !slices.Contains(old.Restored, from) {
		if call.In.Move != "" {
			return nil, errRestoreInMove
		}
		err = r.restore(ctx, old.Lent)
		if r.adopted != "" && !slices.Contains(old.Restored, r.adopted) {
			old.Restored = append(old.Restored, r.adopted)
		}
		if err == nil {
			old.Restored = append(old.Restored, from)
		}
	}
	if err == nil {
		old.Lent, err = r.lent(ctx, old.Lent)
	}
	if err == nil && old.Lent {
		call.Warn("the control plane carries out the move; if it is in another stack, deploy that next. Keep this tier until it says where the data is")
	} else if err == nil {
		err = r.converge(ctx)
	}
	// Also after a failure or an interrupt: the cluster ID must be on record from the moment it exists.
	l := r.converged
	if l == nil {
		l = r.look(context.WithoutCancel(ctx))
		defer l.close()
	}
	r.warnOfStrays(l)
	return r.record(l, &old), err
}

func (r *run) record(l *look, old *MembershipOutputs) *MembershipOutputs {
	out := &MembershipOutputs{
		ClusterID: formatID(r.cluster), Restored: old.Restored, Members: standings(l.View), IDs: map[string]string{}, Lent: old.Lent,
	}
	if old.Lent {
		clear(out.Members)
	}
	if old.Lent || !l.HasQuorum() {
		maps.Copy(out.IDs, old.IDs)
		return out
	}
	for _, m := range l.Members {
		if machine := l.MachineOf(m); machine.Wanted {
			out.IDs[machine.Key] = formatID(m.ID)
		}
	}
	return out
}

// warnOfStrays names the machines that were being launched when a deployment was killed. Pulumi never learnt of them.
func (r *run) warnOfStrays(l *look) {
	for _, p := range l.probes {
		if !p.wanted && p.blank() {
			r.warn("the machine at %s is not part of the tier; if a killed deployment left it behind, terminate it", p.address)
		}
	}
}

func standings(v membership.View) map[string]string {
	standings := map[string]string{}
	for _, m := range v.Missing() {
		standings[m.Name] = "missing"
		if len(v.Members) == 0 {
			standings[m.Name] = "dead"
		}
	}
	for _, m := range v.Members {
		switch {
		case !v.MachineOf(m).Wanted:
			standings[m.Machine] = "unknown"
		case m.Learner:
			standings[m.Machine] = "learner"
		case m.Healthy:
			standings[m.Machine] = "healthy"
		default:
			standings[m.Machine] = "dead"
		}
	}
	return standings
}

// examine surveys the tier without changing it, and warns of all that is wrong.
func examine(ctx context.Context, call *membershipCall, do func(*run, *look)) error {
	r, err := newRun(call.In, call.Old, call)
	if err != nil {
		return err
	}
	l := confirm(ctx, func() *look { return r.look(ctx) }, func(l *look) bool {
		return !call.Old.Lent && (membership.Next(l.View).Action != membership.Done || slices.ContainsFunc(l.serving(), (*probe).silent))
	})
	defer l.close()
	if !call.Old.Lent {
		r.warnOfTrouble(l)
	}
	do(r, l)
	return nil
}

func (r *run) warnOfTrouble(l *look) {
	standings := standings(l.View)
	for _, name := range slices.Sorted(maps.Keys(standings)) {
		if standings[name] != "healthy" {
			r.warn("member %s is %s: %s", name, standings[name], l.MachineOf(membership.Member{Machine: name}))
		}
	}
	r.warnOfStrays(l)
	if step := membership.Next(l.View); step.Action == membership.Refuse {
		r.warn("%s", step.Reason)
	}
	if l.full() {
		r.warn("the database has reached its quota, and refuses writes; raise quotaMib")
	}
	for _, p := range l.serving() {
		if p.agent != nil && p.agent.BackupError != "" && r.in.Backups {
			r.warn("the last snapshot failed on %s: %s", p.name, p.agent.BackupError)
		}
	}
}
