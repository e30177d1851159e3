package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// saveTimeout keeps a member that stalls in the middle of a snapshot from ending all later ones.
const saveTimeout = time.Hour

// ErrDisabled is the answer to an order for a snapshot when the tier has no backups.
var ErrDisabled = errors.New("the tier's backups are disabled")

// Config is what a Keeper needs from its agent.
type Config struct {
	AWS aws.Config
	// Settings returns the tier's current settings, or nil if it has no backups.
	Settings func() *boot.Backups
	// Save writes a snapshot of the running member to a file, with etcd's SHA-256 at its end.
	Save func(ctx context.Context, path string) (Saved, error)
	// History returns that of the member's data.
	History func() catalog.History
	// Path is the file that Save is given. It is removed after each snapshot.
	Path string
}

// Saved says that a snapshot holds a revision, which was the member's at a time.
type Saved struct {
	Revision int64
	Time     time.Time
}

// Keeper takes and thins the snapshots of one agent, one at a time. It is safe for concurrent use.
type Keeper struct {
	config Config
	// now is used only to measure durations, which Go does on the monotonic clock.
	now func() time.Time

	// busy is held while the folder is in use, and guards store and expired.
	busy  chan struct{}
	store *Store
	// expired holds the names of the deltas and bases that are yet to be deleted.
	expired []string

	mu    sync.Mutex
	known knowledge
}

// knowledge is what a Keeper has learnt about one folder.
type knowledge struct {
	listing  Listing
	listedAt time.Time
	// retryAt is the end of the wait after a failure.
	retryAt                                 time.Time
	listErr, snapshotErr, thinErr, pruneErr error
	// emptySince is when the folder was last known to hold a snapshot, or was first looked at.
	emptySince time.Time
	// idle says that the member is still at the revision of the newest snapshot, and that the schedule rests meanwhile.
	idle bool
	// checked is what the member was when it last found that its deltas have a snapshot to be applied to.
	checked position
}

// Status is the state of the backups as one agent knows it.
type Status struct {
	// Error says why the last listing, snapshot or thinning failed, if it did.
	Error string
	// Misdated names the misdated snapshots in the folder.
	Misdated []string
	// Newest names the newest snapshot, and Age is how old it is. Both are zero if none is known.
	// Age is also zero while the schedule rests for an idle tier.
	Newest string
	Age    time.Duration
}

// NewKeeper returns a Keeper that knows nothing of the folder yet.
func NewKeeper(config Config) *Keeper {
	return &Keeper{config: config, now: time.Now, busy: make(chan struct{}, 1)}
}

// Status does not wait for a snapshot that is under way.
func (k *Keeper) Status() Status {
	known := k.recall()
	status := Status{Misdated: known.listing.misdated()}
	if err := cmp.Or(known.listErr, known.snapshotErr, known.thinErr, known.pruneErr); err != nil {
		status.Error = err.Error()
	}
	if newest, ok := known.listing.Newest(); ok {
		status.Newest = newest.Name
		if !known.idle {
			status.Age = max(known.listing.Now.Sub(newest.Taken), 0) + k.now().Sub(known.listedAt)
		}
	}
	return status
}

// StandDown is called in place of Tend on a machine without a voter that answers. It forgets the folder and the last
// failure, because this machine will not learn when they change.
func (k *Keeper) StandDown() {
	k.learn(func(known *knowledge) { *known = knowledge{} })
}

// Take stores a snapshot of the running member. If old snapshots cannot be deleted afterwards, only Status says so.
func (k *Keeper) Take(ctx context.Context, reason agentapi.Reason) (agentapi.Snapshot, error) {
	return k.inTurn(ctx, func(settings boot.Backups) (agentapi.Snapshot, error) { return k.take(ctx, settings, reason) })
}

// PutLog stores the snapshot in a file that was made from a member's log, before a restore. It leaves the file in place.
// That snapshot is no base, because it may hold writes that the cluster never committed.
func (k *Keeper) PutLog(ctx context.Context, path string, revision int64) (agentapi.Snapshot, error) {
	return k.inTurn(ctx, func(boot.Backups) (agentapi.Snapshot, error) {
		snapshot, err := k.store.Put(ctx, path, revision, agentapi.BeforeRestore)
		k.learn(func(known *knowledge) { known.snapshotErr = err })
		return snapshot, err
	})
}

func (k *Keeper) inTurn(ctx context.Context, do func(boot.Backups) (agentapi.Snapshot, error)) (agentapi.Snapshot, error) {
	select {
	case k.busy <- struct{}{}:
		defer func() { <-k.busy }()
	case <-ctx.Done():
		return agentapi.Snapshot{}, fmt.Errorf("an earlier snapshot is still under way: %w", ctx.Err())
	}
	settings, err := k.follow()
	if err != nil {
		return agentapi.Snapshot{}, err
	}
	return do(settings)
}

// follow returns the current settings, and starts afresh if they name another folder.
func (k *Keeper) follow() (boot.Backups, error) {
	settings := k.config.Settings()
	if settings == nil {
		k.StandDown()
		return boot.Backups{}, ErrDisabled
	}
	if folder := (agentapi.Folder{Bucket: settings.Bucket, Prefix: settings.Prefix}); k.store == nil || k.store.folder != folder {
		k.store, k.expired = Open(k.config.AWS, folder), nil
		k.StandDown()
	}
	return *settings, nil
}

func (k *Keeper) take(ctx context.Context, settings boot.Backups, reason agentapi.Reason) (agentapi.Snapshot, error) {
	snapshot, err := k.saveAndStore(ctx, settings, reason)
	k.learn(func(known *knowledge) { known.snapshotErr = err })
	// Snapshots are deleted only once a newer one has been read back, and never while a restore may be about to read one.
	if err != nil || reason == agentapi.BeforeRestore {
		return snapshot, err
	}
	if listing, err := k.list(ctx); err == nil {
		if err = k.thin(ctx, listing, settings); err != nil {
			err = fmt.Errorf("the snapshot is stored, but old ones remain: %w", err)
		}
		k.learn(func(known *knowledge) { known.thinErr = err })
	}
	return snapshot, nil
}

func (k *Keeper) saveAndStore(ctx context.Context, settings boot.Backups, reason agentapi.Reason) (agentapi.Snapshot, error) {
	defer func() { _ = os.Remove(k.config.Path) }()
	saving, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	history := k.config.History()
	saved, err := k.config.Save(saving, k.config.Path)
	if err != nil {
		return agentapi.Snapshot{}, err
	}
	// If the disk has been wiped, or a restore has replaced the member meanwhile, nothing tells of which history the snapshot is.
	isBase := settings.DeltaMillis > 0 && history != 0 && history == k.config.History()
	snapshot, err := k.store.Put(ctx, k.config.Path, saved.Revision, reason)
	if err != nil || !isBase {
		return snapshot, err
	}
	return snapshot, k.store.create(ctx, catalog.Base{History: history, Snapshot: snapshot.Name, Time: catalog.InstantOf(saved.Time)}.Name(), text(""))
}

func (k *Keeper) list(ctx context.Context) (Listing, error) {
	listing, err := k.store.List(ctx)
	k.learn(func(known *knowledge) {
		if known.listErr = err; err == nil {
			known.listing, known.listedAt = listing, k.now()
		}
	})
	return listing, err
}

func (k *Keeper) recall() knowledge {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.known
}

func (k *Keeper) learn(change func(*knowledge)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.known)
}
