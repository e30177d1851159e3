package catalog

import (
	"slices"
	"time"
)

// basesPerWindow is how many snapshots are kept at the least, spread over the window. Deltas can go only once there is
// a later snapshot at the start of the window, so with fewer they would stay for much longer than the window.
const basesPerWindow = 4

// Span is the longest that a recorder gathers writes into one delta. The rest of the user's interval is for the upload.
func Span(interval time.Duration) time.Duration { return interval - min(interval/2, time.Second) }

// LongestWindow returns the window for which a folder keeps no more than a number of deltas.
func LongestWindow(deltas int, interval time.Duration) time.Duration {
	return time.Duration(deltas) * Span(interval) / (basesPerWindow + 1) * basesPerWindow
}

// Retention says what a window of time needs of a folder, and what it does not.
type Retention struct {
	// Needed holds the names of the snapshots that must stay.
	Needed map[string]bool
	// Expired holds the names of the deltas, bases and marks that may go. Snapshots have rules of their own.
	Expired []string
}

// Retain keeps every point restorable that is so now and lies in the window before a time.
func (c *Catalog) Retain(now time.Time, window time.Duration) Retention {
	start := InstantOf(now.Add(-window))
	retention := Retention{Needed: map[string]bool{}}
	keptBases := map[Base]bool{}
	var kept Ranges
	ranges := c.Ranges()
	for i, r := range ranges {
		// On an idle tier a range may have ended long ago and still be current. The delta that joins it to the next range
		// may not have arrived yet.
		next := slices.IndexFunc(ranges[i+1:], func(later Range) bool { return later.History == r.History && !later.Stranded })
		if r.Until < start && (r.Stranded || next < 0 || ranges[i+1+next].From <= start) {
			continue
		}
		bases := slices.DeleteFunc(c.UsableBases(r.History), func(b Base) bool { return !r.holds(b.Revision) })
		// The range now begins at its last snapshot from before the window.
		for len(bases) > 1 && bases[1].Time <= start {
			bases = bases[1:]
			r.First = bases[0].Revision
		}
		// The periods are fixed in time, so a snapshot that is the first of its period stays so.
		period := func(b Base) time.Time { return b.Time.Time().Truncate(window / basesPerWindow) }
		for i, b := range bases {
			keptBases[b] = true
			if i == 0 || !period(b).Equal(period(bases[i-1])) {
				retention.Needed[b.Snapshot] = true
			}
		}
		kept = append(kept, r)
	}
	for _, b := range c.Bases {
		// A young base may only seem to lack its snapshot, if both were stored while the folder was being listed.
		if !keptBases[b] && b.Time < start {
			retention.Expired = append(retention.Expired, b.Name())
		}
	}
	expired := func(d Delta) bool {
		return d.Until < start && !slices.ContainsFunc(kept, func(r Range) bool {
			return r.History == d.History && !r.Stranded && d.Last > r.First && d.First <= r.Last
		})
	}
	for _, d := range c.Deltas {
		if expired(d) {
			retention.Expired = append(retention.Expired, d.Name())
		}
	}
	for _, d := range c.Damaged {
		if expired(d) {
			retention.Expired = append(retention.Expired, d.Name()+DamagedSuffix)
		}
	}
	return retention
}
