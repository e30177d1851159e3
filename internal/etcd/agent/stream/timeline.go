package stream

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

// maxMarks lasts for half a day in which nothing reaches the bucket.
const maxMarks = 43_200

// timeline remembers when the member was at which revision. etcd does not date its revisions, and one that is read
// late, as after an election, must still get the second in which it was written.
type timeline []mark

// mark says that the member had reached a revision by one time, and had got no further at another.
type mark struct {
	revision       int64
	reached, still time.Time
	// size is that of the database, and growth is the sum of its increases since the first mark.
	size, growth int64
}

func (t *timeline) add(sample Sample, asked, answered time.Time) {
	next := mark{revision: sample.Revision, reached: answered, still: asked, size: sample.Size}
	if len(*t) > 0 {
		last := &(*t)[len(*t)-1]
		if last.revision >= sample.Revision {
			last.still = asked
			return
		}
		next.growth = last.growth + max(0, sample.Size-last.size)
	}
	*t = append((*t)[max(0, len(*t)+1-maxMarks):], next)
}

// bytesAfter estimates how much has been written since a revision. What came before the first mark is not counted.
func (t timeline) bytesAfter(revision int64) int64 {
	if i := t.find(revision); i < len(t) {
		return t[len(t)-1].growth - t[i].growth
	}
	return 0
}

func (t timeline) find(revision int64) int {
	i, _ := slices.BinarySearchFunc(t, revision, func(m mark, revision int64) int { return cmp.Compare(m.revision, revision) })
	return i
}

// forget drops the marks that only date revisions up to the given one.
func (t *timeline) forget(revision int64) { *t = (*t)[max(0, t.find(revision+1)-1):] }

// written dates a revision that has just been received.
func (t timeline) written(revision int64, now time.Time) (written delta.Interval) {
	i := t.find(revision)
	if i > 0 {
		written.After = catalog.InstantOf(t[i-1].still)
	}
	if i < len(t) {
		now = t[i].reached
	}
	// Rounding up keeps a restore from including a write that was made after its time.
	written.By = catalog.InstantOf(now) + 1
	return written
}

// age returns for how long the member is known to have had a revision, or 0 if it has not reached it.
func (t timeline) age(revision int64) time.Duration {
	if i := t.find(revision); i < len(t) {
		return time.Since(t[i].reached)
	}
	return 0
}
