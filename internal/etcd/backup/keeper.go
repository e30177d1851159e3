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
)

const (
	// recheck is the longest that Tend goes without listing the folder, and that it waits after a failure.
	recheck = time.Minute
	// saveTimeout keeps a member that stalls in the middle of a snapshot from ending all later ones.
	saveTimeout = time.Hour
)

// ErrDisabled is the answer to an order for a snapshot when the tier has no backups.
var ErrDisabled = errors.New("the tier's backups are disabled")

// Config is what a Keeper needs from its agent.
type Config struct {
	AWS aws.Config
	// Settings returns the tier's current settings, or nil if it has no backups.
	Settings func() *boot.Backups
	// Save writes a snapshot of the running member to a file, with etcd's SHA-256 at its end, and returns its revision.
	Save func(ctx context.Context, path string) (revision int64, err error)
	// Path is the file that Save is given. It is removed after each snapshot.
	Path string
}

// Keeper takes and thins the snapshots of one agent, one at a time. It is safe for concurrent use.
type Keeper struct {
	config Config
	// now is used only to measure durations, which Go does on the monotonic clock.
	now func() time.Time

	// busy is held while the folder is in use, and guards store.
	busy  chan struct{}
	store *Store

	mu    sync.Mutex
	known knowledge
}

// knowledge is what a Keeper has learnt about one folder.
type knowledge struct {
	listing  Listing
	listedAt time.Time
	// retryAt is the end of the wait after a failure.
	retryAt                       time.Time
	listErr, snapshotErr, thinErr error
}

// Status is the state of the backups as one agent knows it.
type Status struct {
	// Error says why the last listing, snapshot or thinning failed, if it did.
	Error string
	// Misdated names the misdated snapshots in the folder.
	Misdated []string
	// Newest names the newest snapshot, and Age is how old it is. Both are zero if none is known.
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
	if err := cmp.Or(known.listErr, known.snapshotErr, known.thinErr); err != nil {
		status.Error = err.Error()
	}
	if newest, ok := known.listing.Newest(); ok {
		status.Newest = newest.Name
		status.Age = max(known.listing.Now.Sub(newest.Taken), 0) + k.now().Sub(known.listedAt)
	}
	return status
}

// StandDown is called in place of Tend on a member that is not the leader. It forgets the folder and the last failure,
// because this member will not learn when they change.
func (k *Keeper) StandDown() {
	k.learn(func(known *knowledge) { *known = knowledge{} })
}

// Tend takes a scheduled snapshot if one is due. The leader calls it every few seconds, and most calls do nothing.
func (k *Keeper) Tend(ctx context.Context) error {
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
	interval := time.Duration(settings.Seconds) * time.Second
	due := func() bool {
		status := k.Status()
		return status.Newest == "" || status.Age >= interval
	}
	started, pause, known := k.now(), min(interval, recheck), k.recall()
	if started.Before(known.retryAt) || !due() && started.Sub(known.listedAt) < pause {
		return nil
	}
	// The bucket has the last word, since leaders change and people delete objects.
	if _, err = k.list(ctx); err == nil && due() {
		if _, err = k.take(ctx, settings, agentapi.Scheduled); err == nil {
			known = k.recall()
			err = cmp.Or(known.listErr, known.thinErr)
		}
	}
	if err != nil {
		k.learn(func(known *knowledge) { known.retryAt = k.now().Add(pause) })
	}
	return err
}

// Take stores a snapshot of the running member. If old snapshots cannot be deleted afterwards, only Status says so.
func (k *Keeper) Take(ctx context.Context, reason agentapi.Reason) (agentapi.Snapshot, error) {
	return k.inTurn(ctx, func(settings boot.Backups) (agentapi.Snapshot, error) { return k.take(ctx, settings, reason) })
}

// Put is Take for a snapshot that is already in a file. It leaves the file in place.
func (k *Keeper) Put(ctx context.Context, path string, revision int64, reason agentapi.Reason) (agentapi.Snapshot, error) {
	return k.inTurn(ctx, func(settings boot.Backups) (agentapi.Snapshot, error) {
		return k.put(ctx, settings, path, revision, reason)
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
		k.store = Open(k.config.AWS, folder)
		k.StandDown()
	}
	return *settings, nil
}

func (k *Keeper) take(ctx context.Context, settings boot.Backups, reason agentapi.Reason) (agentapi.Snapshot, error) {
	defer func() { _ = os.Remove(k.config.Path) }()
	saving, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	revision, err := k.config.Save(saving, k.config.Path)
	if err != nil {
		k.learn(func(known *knowledge) { known.snapshotErr = err })
		return agentapi.Snapshot{}, err
	}
	return k.put(ctx, settings, k.config.Path, revision, reason)
}

func (k *Keeper) put(ctx context.Context, settings boot.Backups, path string, revision int64, reason agentapi.Reason) (agentapi.Snapshot, error) {
	snapshot, err := k.store.Put(ctx, path, revision, reason)
	k.learn(func(known *knowledge) { known.snapshotErr = err })
	// Snapshots are deleted only once a newer one has been read back, and never while a restore may be about to read one.
	if err != nil || reason == agentapi.BeforeRestore {
		return snapshot, err
	}
	if listing, err := k.list(ctx); err == nil {
		if err = k.store.deleteAll(ctx, expired(listing, settings)); err != nil {
			err = fmt.Errorf("the snapshot is stored, but old ones remain: %w", err)
		}
		k.learn(func(known *knowledge) { known.thinErr = err })
	}
	return snapshot, nil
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
