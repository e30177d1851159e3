package etcdtier

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// Catalog returns the content of the tier's folder.
func (tier *Tier) Catalog() *catalog.Catalog {
	var content catalog.Catalog
	for _, name := range tier.Objects() {
		content.Add(name)
	}
	return &content
}

// History is that of the cluster that runs now.
func (tier *Tier) History() catalog.History { return catalog.History(tier.ClusterID) }

// AwaitDelta waits for a delta that holds a revision of the cluster that runs now. It writes nothing.
func (tier *Tier) AwaitDelta(revision int64) (delta catalog.Delta) {
	tier.T.Helper()
	tier.Eventually(fmt.Sprint("a delta with revision ", revision), func(context.Context) error {
		content := tier.Catalog()
		for _, delta = range content.UsableDeltas(tier.History(), revision-1) {
			if delta.First <= revision {
				return nil
			}
		}
		return fmt.Errorf("the ranges are %v", content.Ranges())
	})
	return delta
}

// AwaitStream waits until deltas lead from a snapshot to a revision that is newer than all so far, and returns their range.
// It keeps writing, because a stream that is only starting may begin after any one write.
func (tier *Tier) AwaitStream() (newest catalog.Range) {
	tier.T.Helper()
	before := tier.Revision()
	tier.Eventually("the deltas to catch up", func(context.Context) error {
		tier.Put("awaited", "a delta")
		content := tier.Catalog()
		ranges := content.Ranges()
		i := slices.IndexFunc(ranges, func(r catalog.Range) bool {
			return r.History == tier.History() && !r.Stranded && r.Last > max(before, r.First)
		})
		if i < 0 {
			return fmt.Errorf("no deltas go beyond revision %d in the ranges %v", before, ranges)
		}
		newest = ranges[i]
		return nil
	})
	return newest
}

// ExpectNoGapSince waits until every revision from the given one to the present can be restored. Two members may store
// their deltas out of order, so a gap is a fault only if it stays.
func (tier *Tier) ExpectNoGapSince(revision int64) {
	tier.T.Helper()
	present := tier.AwaitStream().Last
	tier.Eventually(fmt.Sprintf("one range from revision %d to %d", revision, present), func(context.Context) error {
		ranges := tier.Catalog().Ranges()
		if !slices.ContainsFunc(ranges.Usable(), func(r catalog.Range) bool { return r.First <= revision && present <= r.Last }) {
			return fmt.Errorf("the ranges are %v", ranges)
		}
		return nil
	})
}

// AwaitWholeSecond returns a whole second that lies after all writes so far and before all later ones. An agent dates a
// write when its watch delivers it, so the second leaves the agent some time for that.
func (tier *Tier) AwaitWholeSecond() time.Time {
	const delivery = 3 * time.Second
	second := time.Now().Add(delivery + time.Second).Truncate(time.Second)
	tier.Eventually("the clock to pass "+second.String(), func(context.Context) error {
		if now := time.Now(); catalog.InstantOf(now) <= catalog.InstantOf(second) {
			return fmt.Errorf("it is %s", now)
		}
		return nil
	})
	return second.UTC()
}
