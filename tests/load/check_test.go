package load

import (
	"errors"
	"slices"
	"testing"
	"time"
)

var errTimeout = errors.New("timed out")

// sound is a history in which k is written twice and read, one failed write happens late and one never does.
func sound() History {
	return History{
		Ops: []Op{
			{Write: true, Key: "k", Value: "v1", Revision: 1, Call: 0, Return: 1},
			{Write: true, Key: "k", Value: "v2", Revision: 2, Call: 2, Return: 3},
			{Key: "k", Value: "v2", Call: 4, Return: 5},
			{Write: true, Key: "once", Value: "v3", Revision: 3, Call: 6, Return: 7},
			{Write: true, Key: "k", Value: "v4", Call: 8, Return: 9, Err: errTimeout},
			{Write: true, Key: "k", Value: "v5", Call: 8, Return: 9, Err: errTimeout},
			{Key: "k", Value: "v2", Call: 10, Return: 11},
			{Key: "k", Call: 12, Return: 13, Err: errTimeout},
			{Key: "k", Value: "v4", Call: 14, Return: 15},
		},
		Events:   []Event{{"k", "v1", 1}, {"k", "v2", 2}, {"once", "v3", 3}, {"k", "v4", 4}, {endKey, "v6", 5}},
		Final:    map[string]string{"k": "v4", "once": "v3"},
		Duration: 16,
	}
}

func TestCheck(t *testing.T) {
	dropEvent := func(i int) func(*History) {
		return func(h *History) { h.Events = slices.Delete(h.Events, i, i+1) }
	}
	for _, tc := range []struct {
		name   string
		change func(*History)
		want   error
	}{
		{"a sound history", func(*History) {}, nil},
		{"a lost key", func(h *History) { delete(h.Final, "once") }, ErrLostWrite},
		{"a lost overwrite", func(h *History) { h.Final["k"] = "v1" }, ErrLostWrite},
		{"a stale read", func(h *History) { h.Ops[2].Value = "v1" }, ErrNotLinearizable},
		{"a stale read during the write", func(h *History) { h.Ops[2].Value, h.Ops[2].Call = "v1", 2 }, nil},
		{"a read from the future", func(h *History) { h.Ops[2].Value = "v4" }, ErrNotLinearizable},
		{"a failed write that is seen and then undone", func(h *History) { h.Final["k"] = "v2" }, ErrNotLinearizable},
		{"a missed event", dropEvent(1), ErrBadWatch},
		{"a missed event of a failed write that happened", dropEvent(3), ErrBadWatch},
		{"an event that the store said had expired", func(h *History) { dropEvent(1)(h); h.Expired = []Span{{1, 2}} }, nil},
		{"a missed event beside expired ones", func(h *History) { dropEvent(1)(h); h.Expired = []Span{{2, 3}} }, ErrBadWatch},
		{"a repeated event", func(h *History) { h.Events = slices.Insert(h.Events, 1, h.Events[0]) }, ErrBadWatch},
		{"events out of order", func(h *History) { h.Events[0], h.Events[1] = h.Events[1], h.Events[0] }, ErrBadWatch},
		{"an event that nobody caused", func(h *History) { h.Events[4] = Event{"once", "", 5} }, ErrBadWatch},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := sound()
			tc.change(&h)
			err := h.Check()
			for _, promise := range []error{ErrLostWrite, ErrNotLinearizable, ErrBadWatch} {
				if errors.Is(err, promise) != errors.Is(tc.want, promise) {
					t.Fatalf("got %v, want %v", err, tc.want)
				}
			}
		})
	}
}

func TestReport(t *testing.T) {
	r := sound().Report()
	if r.Writes != 5 || r.FailedShare() != 0.4 || r.Reads != 4 || r.FailedReads != 1 || r.Errors["timed out"] != 3 {
		t.Errorf("got %s", r)
	}
	if want := time.Duration(16 - 7); r.LongestGap != want {
		t.Errorf("the longest gap is %d, want the %d from the last acknowledged write to the end", r.LongestGap, want)
	}
}
