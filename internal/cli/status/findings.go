package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
)

// Finding is something that needs a person.
type Finding struct {
	// Code names the kind of finding for scripts, and never changes.
	Code    string `json:"code"`
	Problem string `json:"problem"`
	Next    string `json:"next"`
}

// NotFounded is the code for a tier whose first `pulumi up` has not finished. The state does not have its settings yet.
const NotFounded = "not-founded"

const (
	// nearQuotaPercent is also where the tier's alarm goes off.
	nearQuotaPercent = 80
	// renewalNotice is how long before its end a certificate needs a person, unless that is over a quarter of its life.
	// `pulumi up` renews it only after half of its life.
	renewalNotice = 30 * 24 * time.Hour
)

// newAddresses comes before any advice to restore, because a sound tier looks lost at addresses that are out of date.
const newAddresses = "If machines have been stopped and started, `pulumi up --refresh` finds their new addresses. "

// findings puts the most urgent first. It leaves out what follows from an earlier finding.
func (f Facts) findings() []Finding {
	if f.silent() {
		return []Finding{{"unreachable", "no machine answers: " + describe(f.Machines[0]),
			"Check the way from this computer first: adminCidrs, the route to the VPC, HTTPS_PROXY. " + newAddresses + f.lastResort()}}
	}
	if change := f.unfinishedChange(); change != nil {
		return slices.Concat(change, f.certificates())
	}
	if !f.Quorum {
		// Expired certificates may be the cause, and then no restore is needed.
		return slices.Concat(f.certificates(), f.foreignMachines(), f.lostQuorum(), f.drills())
	}
	return slices.Concat(f.foreignMachines(), f.database(), f.members(), f.healings(), f.spares(), f.backups(), f.drills(), f.certificates(), f.agents())
}

// lastResort is the advice for machines that do not come back.
func (f Facts) lastResort() string {
	switch {
	case f.State.ClusterID == "":
		return "The tier's first `pulumi up` has not finished, so run that again."
	case !f.Spec.Backups && f.silent():
		return "Backups are off, so their disks hold the only current copy of the data."
	}
	return fmt.Sprintf("If they are gone for good, set restoreFrom to %q and run `pulumi up --refresh`.", Unused(reconcile.LastWrite, f.State.Restored))
}

// unfinishedChange covers the times at which the members are not meant to be the tier's nodes.
func (f Facts) unfinishedChange() []Finding {
	if f.State.ManagedByMove {
		return []Finding{{"moving", "the data is moving, or has moved, between this tier and the control plane, whose members this command cannot see",
			"Run `pulumi up` until it succeeds. It then says where the data is, and what to take out of the program."}}
	}
	for _, m := range f.where(hasAgent) {
		// A machine goes on reporting its restore, so only one that the state lacks is unfinished.
		for _, id := range []string{m.Agent.Staged, m.Agent.Restored} {
			if id != "" && !slices.Contains(f.State.Restored, id) && m.Agent.ClusterID != f.ClusterID {
				return []Finding{{"restoring", "a restore has begun on " + m.Name + ", and has not finished",
					"Let `pulumi up` finish. If it has stopped, leave restoreFrom as it was and run it again."}}
			}
		}
	}
	if f.State.ClusterID == "" {
		return []Finding{{NotFounded, "the tier's first `pulumi up` has not finished",
			"Let it finish, or run it again. `kubetier logs KEY` shows why a machine does not start etcd."}}
	}
	return nil
}

func (f Facts) foreignMachines() (found []Finding) {
	for _, m := range f.where(func(m machine) bool { return m.State == plan.Foreign }) {
		found = append(found, Finding{"foreign", m.Name + " runs a member of " + m.Detail,
			"If a restore was interrupted, put restoreFrom back and run `pulumi up`. Otherwise terminate the machine and run `pulumi up --refresh`."})
	}
	return found
}

func (f Facts) lostQuorum() []Finding {
	problem := "quorum is lost, so etcd serves no writes"
	if voters := f.where(votes); len(voters) > 0 {
		down := f.where(func(m machine) bool { return votes(m) && m.Etcd == nil })
		problem += fmt.Sprintf(": %d of %d voters answer", len(voters)-len(down), len(voters))
		if len(down) > 0 {
			problem += ", but not " + names(down)
		}
	} else {
		problem += ": no member answers"
	}
	next := "Healing does nothing without a quorum. Bring enough machines back, which loses no write; `kubetier logs KEY` shows why etcd is down on one that answers. "
	if len(f.where(answers)) < len(f.Machines) {
		next += newAddresses
	}
	// Until its founder has set the old data aside, no machine reports a restore. Another restoreFrom would undo the first.
	if stopped := f.where(func(m machine) bool { return m.State == plan.Stopped }); len(stopped) > 0 {
		next = "etcd was stopped on " + names(stopped) + ", which a restore does. Let `pulumi up` finish, or run it again with restoreFrom " +
			"as it is: it goes on with a restore, and otherwise starts them. If that is not enough, read on. " + next
	}
	return []Finding{{"quorum-lost", problem, next + f.lastResort()}}
}

func (f Facts) database() (found []Finding) {
	if f.hasAlarm(pb.AlarmType_CORRUPT) {
		found = append(found, Finding{"corrupt", "etcd has raised its CORRUPT alarm, and refuses requests",
			"`etcdctl alarm list` names the member. Terminate its machine, run `pulumi up --refresh`, and then `etcdctl alarm disarm`."})
	}
	switch size, quota := f.size(), f.quota(); {
	case f.hasAlarm(pb.AlarmType_NOSPACE) && plan.FitsQuota(size, f.Spec.QuotaMib):
		found = append(found, Finding{"no-space", "the database has room again, but its NOSPACE alarm still refuses writes", "Run `pulumi up`, which clears the alarm."})
	case f.hasAlarm(pb.AlarmType_NOSPACE):
		found = append(found, Finding{"no-space", fmt.Sprintf("the database has reached its quota of %d MiB, and refuses writes", f.Spec.QuotaMib),
			"Raise quotaMib and run `pulumi up`, which rolls the tier and clears the alarm."})
	case quota > 0 && size*100 >= quota*nearQuotaPercent:
		found = append(found, Finding{"near-quota", fmt.Sprintf("the database takes %d%% of its quota of %d MiB", size*100/quota, f.Spec.QuotaMib),
			"Raise quotaMib and run `pulumi up`, or delete data and let the members defragment."})
	}
	return found
}

func (f Facts) certificates() []Finding {
	due := f.where(func(m machine) bool {
		return hasAgent(m) && m.Agent.Certificate.NotAfter.Sub(f.Now) < min(renewalNotice, m.Agent.Certificate.NotAfter.Sub(m.Agent.Certificate.NotBefore)/4)
	})
	if len(due) == 0 {
		return nil
	}
	first := slices.MinFunc(due, func(a, b machine) int { return a.Agent.Certificate.NotAfter.Compare(b.Agent.Certificate.NotAfter) }).Agent.Certificate.NotAfter
	verb := "expire from"
	if first.Before(f.Now) {
		verb = "began to expire at"
	}
	return []Finding{{"certificates", fmt.Sprintf("the certificates of %s %s %s", names(due), verb, first.UTC().Format(time.RFC3339)),
		"Run `pulumi up` with no edit, which renews them in place."}}
}

func (f Facts) notes() (notes []string) {
	if f.silent() {
		return nil
	}
	if f.Quorum && f.HealingsErr != nil {
		notes = append(notes, fmt.Sprintf("The record of healings could not be read: %v.", f.HealingsErr))
	}
	if errors.Is(f.ListErr, context.DeadlineExceeded) {
		notes = append(notes, "The backups were not listed in time. `kubetier backups` waits longer.")
	} else if f.ListErr != nil && !f.Quorum {
		notes = append(notes, fmt.Sprintf("The backups could not be listed: %v.", f.ListErr))
	}
	if damaged := f.lastDrill().Damaged; len(damaged) > 0 {
		notes = append(notes, fmt.Sprintf("These deltas are damaged: %s. `kubetier backups` shows what can be restored without them.", strings.Join(damaged, ", ")))
	}
	return notes
}
