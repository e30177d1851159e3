// Package catalog names the objects in a tier's backup folder, and works out from those names alone which points can be
// restored and which objects may go. It does no I/O, so the plugin, its planner and the agent all give the same answer.
package catalog

import (
	"cmp"
	"slices"
	"strings"
)

// Catalog is the content of a folder. The zero value is an empty folder.
type Catalog struct {
	// Deltas holds all deltas, and Damaged those of them that are marked as damaged.
	Deltas, Damaged []Delta
	// Bases holds all bases, also those whose snapshot is gone.
	Bases     []Base
	snapshots map[string]bool
}

// Add takes the name of an object without the folder's prefix. It ignores a name that it does not know.
func (c *Catalog) Add(name string) {
	name, damaged := strings.CutSuffix(name, DamagedSuffix)
	if d, ok := ParseDelta(name); ok && damaged {
		c.Damaged = append(c.Damaged, d)
	} else if ok {
		c.Deltas = append(c.Deltas, d)
	} else if damaged {
		return
	} else if b, ok := parseBase(name); ok {
		c.Bases = append(c.Bases, b)
	} else if _, ok := ParseSnapshot(name); ok {
		if c.snapshots == nil {
			c.snapshots = map[string]bool{}
		}
		c.snapshots[name] = true
	}
}

// UsableBases returns the bases of a history whose snapshots exist, oldest first.
func (c *Catalog) UsableBases(history History) (bases []Base) {
	for _, b := range c.Bases {
		if c.snapshots[b.Snapshot] && b.History == history {
			bases = append(bases, b)
		}
	}
	slices.SortFunc(bases, func(a, b Base) int { return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Time, b.Time)) })
	return bases
}

// UsableDeltas returns the deltas of a history that end after a revision and are not marked as damaged, in the order of
// their last revisions. They may overlap, because two members can record at once.
func (c *Catalog) UsableDeltas(history History, after int64) (deltas []Delta) {
	for _, d := range c.Deltas {
		if d.History == history && d.Last > after && !slices.Contains(c.Damaged, d) {
			deltas = append(deltas, d)
		}
	}
	slices.SortFunc(deltas, func(a, b Delta) int { return cmp.Or(cmp.Compare(a.Last, b.Last), cmp.Compare(a.First, b.First)) })
	return deltas
}

// BasesFor returns the bases from which a point that Locate has returned can be reached, nearest first.
func (c *Catalog) BasesFor(point Point) []Base {
	ranges := c.rangesOf(point.History)
	i := slices.IndexFunc(ranges, func(r Range) bool { return r.holds(point.Revision) })
	if i < 0 {
		return nil
	}
	bases := slices.DeleteFunc(c.UsableBases(point.History), func(b Base) bool {
		return !ranges[i].holds(b.Revision) || b.Revision > point.Revision || point.Time != 0 && b.Time > point.Time
	})
	slices.Reverse(bases)
	return bases
}

// Ranges returns the folder's ranges in the order of their last revisions.
func (c *Catalog) Ranges() (ranges Ranges) {
	seen := map[History]bool{}
	add := func(history History) {
		if !seen[history] {
			seen[history] = true
			ranges = append(ranges, c.rangesOf(history)...)
		}
	}
	for _, b := range c.Bases {
		add(b.History)
	}
	for _, d := range c.Deltas {
		add(d.History)
	}
	slices.SortStableFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Last, b.Last) })
	return ranges
}

func (c *Catalog) rangesOf(history History) (ranges Ranges) {
	// A delta leads from the revision before its first. The loop goes backwards, because deltas are sorted by their ends.
	for _, d := range slices.Backward(c.UsableDeltas(history, 0)) {
		if n := len(ranges) - 1; n >= 0 && d.Last >= ranges[n].First {
			ranges[n].First, ranges[n].Until = min(ranges[n].First, d.First-1), max(ranges[n].Until, d.Until)
		} else {
			ranges = append(ranges, Range{History: history, First: d.First - 1, Last: d.Last, Until: d.Until, Stranded: true})
		}
	}
	for _, b := range c.UsableBases(history) {
		i := slices.IndexFunc(ranges, func(r Range) bool { return r.First <= b.Revision && b.Revision <= r.Last })
		if i < 0 {
			i, ranges = len(ranges), append(ranges, Range{History: history, Last: b.Revision, Stranded: true})
		}
		r := &ranges[i]
		if r.Stranded {
			r.First, r.From, r.Stranded = b.Revision, b.Time, false
		}
		r.Until = max(r.Until, b.Time)
	}
	// A damaged delta at the end leaves no gap to show that its writes are lost.
	for _, d := range c.Damaged {
		if d.History == history && !slices.ContainsFunc(ranges, func(r Range) bool { return r.Last >= d.Last }) {
			ranges = append(ranges, Range{History: history, First: d.Last, Last: d.Last, Until: d.Until, Stranded: true})
		}
	}
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Last, b.Last) })
	return ranges
}
