package backup

import (
	"cmp"
	"context"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// recheck is the longest that Tend goes without listing the folder, and that it waits after a failure.
const recheck = time.Minute

// Role is what the schedule knows of the voter on this machine.
type Role struct {
	Leads    bool
	Revision int64
	// Records says that the member stores deltas, or is waiting for a snapshot to begin from.
	Records bool
	// Resumed is the revision after which it last went on after a gap.
	Resumed int64
}

// position is what a member's deltas depend on.
type position struct {
	history catalog.History
	resumed int64
}

// Tend takes a snapshot if the schedule or the deltas need one. Every voter calls it every few seconds, and most calls do nothing.
func (k *Keeper) Tend(ctx context.Context, role Role) error {
	select {
	case k.busy <- struct{}{}:
		defer func() { <-k.busy }()
	default:
		return nil
	}
	settings, err := k.follow()
	if err != nil {
		return nil
	}
	started, pause, known := k.now(), min(interval(settings), recheck), k.recall()
	here := position{k.config.History(), role.Resumed}
	due := k.due(settings, role) || role.Records && known.checked != here
	if started.Before(known.retryAt) || !due && started.Sub(known.listedAt) < pause {
		return k.prune(ctx)
	}
	if err = k.takeIfNeeded(ctx, settings, role, here); err != nil {
		k.learn(func(known *knowledge) { known.retryAt = k.now().Add(pause) })
	}
	return err
}

func interval(settings boot.Backups) time.Duration {
	return time.Duration(cmp.Or(settings.SecondsWithDeltas, settings.Seconds)) * time.Second
}

// due goes by the last listing. A follower leaves the snapshot to the leader until that has had ample time for it.
func (k *Keeper) due(settings boot.Backups, role Role) bool {
	var newest agentapi.Snapshot
	var found bool
	k.learn(func(known *knowledge) {
		newest, found = known.listing.Newest()
		known.idle = found && settings.SecondsWithDeltas > 0 && newest.Revision == role.Revision
		if found || known.emptySince.IsZero() {
			known.emptySince = k.now()
		}
	})
	var grace time.Duration
	if !role.Leads {
		grace = max(30*time.Second, min(interval(settings), 10*time.Minute))
	}
	if !found {
		return k.now().Sub(k.recall().emptySince) >= grace
	}
	return k.Status().Age >= interval(settings)+grace
}

// takeIfNeeded gives the bucket the last word, since leaders change and people delete objects.
func (k *Keeper) takeIfNeeded(ctx context.Context, settings boot.Backups, role Role, here position) (err error) {
	if _, err := k.list(ctx); err != nil {
		return err
	}
	var reason agentapi.Reason
	if k.due(settings, role) {
		reason = agentapi.Scheduled
	} else if role.Records {
		if reason, err = k.neededByDeltas(ctx, here); err != nil {
			k.learn(func(known *knowledge) { known.listErr = err })
			return err
		}
	}
	if reason == "" {
		// Whatever has failed here, another member has done.
		k.learn(func(known *knowledge) { known.snapshotErr, known.checked = nil, here })
		return nil
	}
	if _, err := k.take(ctx, settings, reason); err != nil {
		return err
	}
	k.learn(func(known *knowledge) { known.checked = here })
	known := k.recall()
	return cmp.Or(known.listErr, known.thinErr)
}

// neededByDeltas returns the reason for a snapshot if the history's newest point cannot be restored, and otherwise "".
func (k *Keeper) neededByDeltas(ctx context.Context, here position) (agentapi.Reason, error) {
	content, err := k.store.RecentCatalog(ctx, here.history)
	if err != nil {
		return "", err
	}
	ranges := content.Ranges()
	switch {
	case len(ranges.Usable()) == 0:
		return agentapi.Scheduled, nil
	case ranges[len(ranges)-1].Stranded || ranges[len(ranges)-1].Last < here.resumed:
		return agentapi.Repair, nil
	}
	return "", nil
}
