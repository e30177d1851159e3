package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// commit is a log that a cluster has committed, with the time at which it did.
type commit struct {
	at   catalog.Instant
	data *entry
}

// lastCommit returns the newest commit that matches, or the zero value.
func (c *cluster) lastCommit(match func(commit) bool) commit {
	for _, commit := range slices.Backward(c.commits) {
		if match(commit) {
			return commit
		}
	}
	return commit{}
}

// dataAt returns what a cluster held at a point.
func (w *world) dataAt(point catalog.Point) *entry {
	return w.clusters[point.History-1].lastCommit(func(c commit) bool {
		return c.data.revision <= point.Revision && (point.Time == 0 || c.at <= point.Time)
	}).data
}

// storeDelta has a leader store what its cluster has committed since the last delta.
func (w *world) storeDelta(c *cluster) {
	b := &w.bucket
	if !b.streams || !w.serves(c) || !c.leader.restoresPoints() || w.now.Before(b.downUntil) {
		return
	}
	last := c.commits[len(c.commits)-1]
	if c.streamed != 0 && c.streamed < last.data.revision && !w.chance(b.lossChance) {
		b.catalog.Deltas = append(b.catalog.Deltas, catalog.Delta{History: catalog.History(c.id), First: c.streamed + 1, Last: last.data.revision, Until: last.at})
	}
	c.streamed = last.data.revision
}

// index adds a snapshot to the catalog. One of a running member is a base for its cluster's deltas.
func (w *world) index(o object) {
	b, c := &w.bucket, o.data.cluster
	if !b.streams {
		return
	}
	b.catalog.Add(o.Name)
	if !o.Misdated && o.data == c.committed && w.serves(c) && c.leader.restoresPoints() {
		b.catalog.Bases = append(b.catalog.Bases, catalog.Base{History: catalog.History(c.id), Snapshot: o.Name, Revision: o.Revision, Time: catalog.InstantOf(w.now)})
	}
}

func (a *worldAgent) ListRanges(ctx context.Context, _ agentapi.Folder) (catalog.Ranges, error) {
	var ranges catalog.Ranges
	return answer(&ranges, a.order(ctx, "list-ranges", func() error {
		if !a.m.restoresPoints() {
			a.w.violate("%s is asked for ranges, and does not know that order", a.m.label)
		} else if a.w.now.Before(a.w.bucket.downUntil) {
			return errS3
		}
		ranges = a.w.bucket.catalog.Ranges()
		return nil
	}))
}

// replay returns the data at a point, as an object without a name.
func (a *worldAgent) replay(point catalog.Point) (object, error) {
	switch {
	case !a.m.restoresPoints():
		a.w.violate("%s is given a point, and would stage its own log", a.m.label)
	case a.w.now.Before(a.w.bucket.downUntil):
		return object{}, errS3
	case len(a.w.bucket.catalog.BasesFor(point)) == 0:
		return object{}, errors.New("no snapshot leads to that point")
	}
	return object{data: a.w.dataAt(point)}, nil
}
