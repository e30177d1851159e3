package reconcile

import (
	"errors"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// keepEarlierAgents gives machines an earlier build, whose update fails until the user has been told of that.
func (h *restoreHistory) keepEarlierAgents() {
	for _, m := range h.machines {
		if m.protocol > 1 && h.chance(0.7) {
			m.build = earlierBuild
		}
	}
	h.before = func(call string) error {
		if strings.HasPrefix(call, "update") {
			return errors.New("the new build does not start")
		}
		return nil
	}
}

// choosePoint returns a revision that the newest cluster has had, or a recent time. Neither has to be covered.
func (h *restoreHistory) choosePoint() string {
	if h.chance(0.5) {
		return catalog.Point{Revision: pick(h.world, h.clusters[len(h.clusters)-1].commits...).data.revision}.String()
	}
	// The time lies between two ticks, so that each write is either before or after it.
	return catalog.InstantOf(h.now.Add(-tick/2 - time.Duration(h.random.IntN(4))*tick)).String()
}

// checkPoint makes sure that a point gives exactly the revision that the tier had then.
func (h *restoreHistory) checkPoint(staged *stagedCopy, point catalog.Point) {
	got, want := staged.data.revision, point.Revision
	if point.Time == 0 {
		h.counts["restored a revision"]++
	} else {
		h.counts["restored a time"]++
		want = staged.data.cluster.lastCommit(func(c commit) bool { return c.at <= point.Time }).data.revision
		if staged.point.Time == 0 {
			h.counts["a time was covered because the tier was idle"]++
		}
	}
	if staged.point == nil || got != want {
		h.violate("%s gives revision %d, and not %d", point, got, want)
	}
}

// checkDeltas makes sure that the last write is no less than the deltas hold, whether or not they can be applied.
func (h *restoreHistory) checkDeltas(staged *stagedCopy) {
	for _, r := range h.bucket.catalog.Ranges() {
		if r.Last > staged.data.revision {
			h.violate("%s gives revision %d, and the bucket has %+v", h.restoreFrom, staged.data.revision, r)
		}
	}
	if staged.point != nil {
		h.counts[h.source()+" chose the deltas"]++
	}
}
