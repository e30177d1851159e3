package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Range is a span of one history without a gap. Each revision and each instant in it can be restored, unless it is Stranded.
type Range struct {
	History History `json:"history,string"`
	First   int64   `json:"first"`
	Last    int64   `json:"last"`
	From    Instant `json:"from"`
	Until   Instant `json:"until"`
	// Stranded says that these are deltas without a snapshot to apply them to. First is the revision that they lead from.
	Stranded bool `json:"stranded"`
}

func (r Range) holds(revision int64) bool {
	return !r.Stranded && r.First <= revision && revision <= r.Last
}

// End returns the newest point of a range.
func (r Range) End() Point { return Point{History: r.History, Revision: r.Last} }

func (r Range) String() string {
	return fmt.Sprintf("%s to %s (revisions %d to %d)", r.From, r.Until, r.First, r.Last)
}

// Point is what a restore goes back to. A user gives a Revision or a Time, and Locate fills in the rest.
type Point struct {
	History History `json:"history,string"`
	// Revision is the last one that may be restored. If Time is set, the restore stops before the first one that is later.
	Revision int64   `json:"revision"`
	Time     Instant `json:"time"`
}

func (p Point) String() string {
	if p.Time != 0 {
		return p.Time.String()
	}
	return fmt.Sprint("revision ", p.Revision)
}

// Ranges are in the order of their last revisions.
type Ranges []Range

// Usable leaves out the stranded ranges.
func (rs Ranges) Usable() Ranges {
	return slices.DeleteFunc(slices.Clone(rs), func(r Range) bool { return r.Stranded })
}

// Locate finds the history that covers a revision or a time. The error continues a sentence that starts with the point.
func (rs Ranges) Locate(wanted Point) (Point, error) {
	covering := slices.DeleteFunc(rs.Usable(), func(r Range) bool {
		if wanted.Time != 0 {
			return wanted.Time < r.From || wanted.Time > r.Until
		}
		return !r.holds(wanted.Revision)
	})
	switch {
	case len(covering) == 0:
		return Point{}, errors.New("is not covered by the backups; " + rs.Describe())
	case wanted.Time != 0:
		newest := covering[len(covering)-1]
		return Point{History: newest.History, Revision: newest.Last, Time: wanted.Time}, nil
	case len(covering) > 1:
		return Point{}, errors.New("was reached both before and after a restore, so give a time; " + covering.Describe())
	}
	return Point{History: covering[0].History, Revision: wanted.Revision}, nil
}

// Describe lists what can be restored, for a message.
func (rs Ranges) Describe() string {
	const most = 10
	usable := rs.Usable()
	if len(usable) == 0 {
		return "the folder holds no deltas with a snapshot to apply them to, so use latest or a snapshot's name"
	}
	var texts []string
	for _, r := range usable[max(0, len(usable)-most):] {
		texts = append(texts, r.String())
	}
	if more := len(usable) - most; more > 0 {
		texts = append(texts, fmt.Sprintf("%d earlier ranges, of which the first begins at %s", more, usable[0].From))
	}
	return "what can be restored is " + strings.Join(texts, ", and ")
}
