package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// endKey is written after the load, to learn when the watch has caught up.
const endKey = "end"

// History is everything that a load did and saw.
type History struct {
	Ops []Op
	// Events is what the watch delivered, in order.
	Events []Event
	// Expired lists the revisions that the store said it could no longer deliver.
	Expired []Span
	// Final is the store's contents after every operation had returned.
	Final map[string]string
	// Duration is how long operations were being started.
	Duration time.Duration
}

// Op is one read or write.
type Op struct {
	Write      bool
	Key, Value string
	// Revision is set for an acknowledged write.
	Revision int64
	// Call and Return count from the start of the load.
	Call, Return time.Duration
	// Err is set for a failure. A failed write may still have happened, or happen later.
	Err error
}

// Event is one change that a watch delivered. A deletion has the empty value.
type Event struct {
	Key, Value string
	Revision   int64
}

// Span is a range of revisions.
type Span struct{ After, Through int64 }

// Report sums up how available the store was.
type Report struct {
	Writes, FailedWrites, Reads, FailedReads int
	// LongestGap is the longest time in which no write was acknowledged.
	LongestGap time.Duration
	// Slowest is the longest time that an acknowledged write took.
	Slowest time.Duration
	// Relists counts the times that the watch was told to list again, as Kubernetes does after a cache restart.
	Relists int
	// Errors counts the failures by message.
	Errors map[string]int
}

// FailedShare is the share of writes that failed, from 0 to 1.
func (r Report) FailedShare() float64 { return float64(r.FailedWrites) / float64(max(r.Writes, 1)) }

func (r Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d of %d writes failed (%.2f%%) and %d of %d reads; longest gap %s, slowest write %s, %d relists",
		r.FailedWrites, r.Writes, 100*r.FailedShare(), r.FailedReads, r.Reads,
		r.LongestGap.Round(time.Millisecond), r.Slowest.Round(time.Millisecond), r.Relists)
	messages := slices.Sorted(maps.Keys(r.Errors))
	slices.SortStableFunc(messages, func(a, b string) int { return r.Errors[b] - r.Errors[a] })
	for _, message := range messages[:min(len(messages), examples)] {
		fmt.Fprintf(&b, "\n\t%d times: %s", r.Errors[message], message)
	}
	return b.String()
}

// Report counts the history's failures and gaps.
func (h History) Report() Report {
	r := Report{Relists: len(h.Expired), Errors: map[string]int{}}
	moments := []time.Duration{0, h.Duration}
	for _, op := range h.Ops {
		total, failed := &r.Reads, &r.FailedReads
		if op.Write {
			total, failed = &r.Writes, &r.FailedWrites
		}
		*total++
		if op.Err != nil {
			*failed++
			r.Errors[strings.ReplaceAll(op.Err.Error(), op.Key, "KEY")]++
		} else if op.Write {
			moments = append(moments, op.Return)
			r.Slowest = max(r.Slowest, op.Return-op.Call)
		}
	}
	slices.Sort(moments)
	for i := 1; i < len(moments); i++ {
		r.LongestGap = max(r.LongestGap, moments[i]-moments[i-1])
	}
	return r
}
