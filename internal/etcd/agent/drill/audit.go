//go:build linux

package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

const (
	downloadsAtOnce = 4
	// mostDamaged bounds the names in a result.
	mostDamaged = 20
)

// audit is a Folder that verifies each delta that is read from it, so that a drill downloads none twice.
type audit struct {
	Folder
	// snapshots are those that a replay has tried to start from.
	snapshots []string

	mu       sync.Mutex
	verified map[catalog.Delta]bool
	corrupt  []catalog.Delta
}

// Size is the first thing that a replay asks about a snapshot.
func (a *audit) Size(ctx context.Context, name string) (int64, error) {
	a.snapshots = append(a.snapshots, name)
	return a.Folder.Size(ctx, name)
}

// GetDelta leaves a corrupt delta in place, since a replay decides for itself whether it can do without it.
func (a *audit) GetDelta(ctx context.Context, d catalog.Delta, path string) error {
	if err := a.Folder.GetDelta(ctx, d, path); err != nil {
		return err
	}
	err := delta.VerifyFile(path, d)
	if err != nil && !errors.Is(err, delta.ErrCorrupt) {
		return fmt.Errorf("%s: %w", d.Name(), err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && !a.verified[d] {
		a.corrupt = append(a.corrupt, d)
	}
	a.verified[d] = true
	return nil
}

// sweep verifies the deltas of all histories that are neither verified yet nor marked as damaged.
func (a *audit) sweep(ctx context.Context, content *catalog.Catalog, scratch string) error {
	a.mu.Lock()
	rest := slices.DeleteFunc(slices.Clone(content.Deltas), func(d catalog.Delta) bool { return a.verified[d] || slices.Contains(content.Damaged, d) })
	a.mu.Unlock()
	var workers sync.WaitGroup
	failures := make([]error, downloadsAtOnce)
	for worker := range downloadsAtOnce {
		workers.Go(func() {
			path, pace := filepath.Join(scratch, fmt.Sprint("audit-", worker)), newPace()
			for i := worker; i < len(rest) && failures[worker] == nil; i += downloadsAtOnce {
				failures[worker] = cmp.Or(a.verify(ctx, rest[i], path), pace(ctx))
			}
		})
	}
	workers.Wait()
	return cmp.Or(failures...)
}

// verify accepts that retention has deleted a delta since it was listed.
func (a *audit) verify(ctx context.Context, d catalog.Delta, path string) error {
	defer func() { _ = os.Remove(path) }()
	if a.GetDelta(ctx, d, path) == nil {
		return nil
	}
	if held, err := a.HoldsDelta(ctx, d); err == nil && !held {
		return nil
	}
	// Among thousands of downloads one may break off, and the SDK does not repeat that.
	return a.GetDelta(ctx, d, path)
}

// mark marks the corrupt deltas. It fails if there are any.
func (a *audit) mark(ctx context.Context) error {
	if len(a.corrupt) == 0 {
		return nil
	}
	slices.SortFunc(a.corrupt, oldestFirst)
	found := fmt.Errorf("%s is corrupt", a.corrupt[0].Name())
	if len(a.corrupt) > 1 {
		found = fmt.Errorf("%d deltas are corrupt, of which the first is %s", len(a.corrupt), a.corrupt[0].Name())
	}
	for _, d := range a.corrupt {
		if err := a.MarkDamaged(ctx, d); err != nil {
			return fmt.Errorf("%w, and %w", found, err)
		}
	}
	return found
}

// damaged names the newest of the folder's deltas that this drill or an earlier one found to be corrupt, oldest first.
func (a *audit) damaged(content *catalog.Catalog) (names []string) {
	for _, d := range slices.SortedFunc(slices.Values(content.Deltas), oldestFirst) {
		if slices.Contains(content.Damaged, d) || slices.Contains(a.corrupt, d) {
			names = append(names, d.Name())
		}
	}
	return names[max(0, len(names)-mostDamaged):]
}

func oldestFirst(a, b catalog.Delta) int {
	return cmp.Or(cmp.Compare(a.Until, b.Until), cmp.Compare(a.Last, b.Last))
}
