package catalog

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)

// at dates each revision as many seconds after noon.
func at(revision int64) Instant { return InstantOf(noon) + Instant(revision*1000) }

func span(history History, first, last int64) []string {
	return []string{Delta{history, first, last, at(last), 0xf1}.Name()}
}

func base(history History, revision int64) []string { return baseAt(history, revision, at(revision)) }

func baseAt(history History, revision int64, when Instant) []string {
	name := SnapshotName{when.Time(), revision, "scheduled"}.String()
	return []string{name, Base{history, name, revision, when}.Name()}
}

func folder(names ...[]string) *Catalog {
	var c Catalog
	for _, name := range slices.Concat(names...) {
		c.Add(name)
	}
	return &c
}

// These names are in users' buckets, and never change.
func TestNames(t *testing.T) {
	want := []string{
		"deltas/0000000000000abc/0000000000000000009-0000000000000000007-20270115T120009.000Z-000000f1.delta",
		"20270115T120006Z-r6-scheduled.db",
		"bases/0000000000000abc-20270115T120006.000Z-20270115T120006Z-r6-scheduled.db.base",
	}
	if got := slices.Concat(span(0xabc, 7, 9), base(0xabc, 6)); !slices.Equal(got, want) {
		t.Errorf("the names are %q", got)
	}
	if got := folder(want, []string{"deltas/notes.txt", "mine.db", "bases/x.base"}).Ranges(); !slices.Equal(got, Ranges{{0xabc, 6, 9, at(6), at(9), false}}) {
		t.Errorf("the ranges are %v", got)
	}
}

func TestRanges(t *testing.T) {
	for want, c := range map[string]*Catalog{
		"1:5-20":                folder(base(1, 5), span(1, 3, 10), span(1, 11, 20), base(1, 15)),
		"1:5-30":                folder(base(1, 5), span(1, 6, 10), span(1, 6, 10), span(1, 20, 22), span(1, 8, 30)),
		"1:5-10 1:11-20?":       folder(base(1, 5), span(1, 6, 10), span(1, 12, 20)),
		"1:5-10 1:15-20":        folder(base(1, 5), span(1, 6, 10), span(1, 12, 20), base(1, 15)),
		"1:5-10 2:10-20?":       folder(base(1, 5), span(1, 6, 10), span(2, 11, 20)),
		"1:5-5 1:9-9":           folder(base(1, 5), base(1, 9)),
		"1:5-8 1:10-10?":        folder(base(1, 5), span(1, 6, 8), span(1, 9, 10), []string{span(1, 9, 10)[0] + DamagedSuffix}),
		"1:5-10?":               folder(base(1, 5)[1:], span(1, 6, 10)),
		"1:5-8 1:10-12?":        folder(base(1, 5), span(1, 6, 8), span(1, 9, 10), []string{span(1, 9, 10)[0] + DamagedSuffix}, span(1, 11, 12)),
		"1:5-10 2:1000-1010":    folder(base(2, 1000), span(2, 1001, 1010), base(1, 5), span(1, 6, 10)),
		"1:5-10 1:12-12 2:9-15": folder(base(1, 5), span(1, 6, 10), base(1, 12), base(2, 9), span(2, 10, 15)),
	} {
		var got []string
		for _, r := range c.Ranges() {
			got = append(got, fmt.Sprintf("%d:%d-%d%s", uint64(r.History), r.First, r.Last, map[bool]string{true: "?"}[r.Stranded]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("the ranges are %q, want %s", got, want)
		}
	}
}

func TestLocate(t *testing.T) {
	c := folder(base(1, 5), span(1, 6, 10), base(1, 8), baseAt(1, 10, at(50)), base(2, 100), span(2, 101, 110), span(2, 120, 130))
	for wanted, want := range map[Point]Point{
		{Revision: 5}: {1, 5, 0}, {Revision: 110}: {2, 110, 0}, {Time: at(7)}: {1, 10, at(7)}, {Time: at(50)}: {1, 10, at(50)}, {Time: at(100)}: {2, 110, at(100)},
		{Revision: 4}: {}, {Revision: 11}: {}, {Revision: 125}: {}, {Time: at(5) - 1}: {}, {Time: at(51)}: {}, {Time: at(125)}: {},
	} {
		const ranges = "2027-01-15T12:00:05Z to 2027-01-15T12:00:50Z (revisions 5 to 10), and 2027-01-15T12:01:40Z to 2027-01-15T12:01:50Z (revisions 100 to 110)"
		if got, err := c.Ranges().Locate(wanted); got != want || want == (Point{}) && !strings.HasSuffix(fmt.Sprint(err), ranges) {
			t.Errorf("%s gives %+v, %v", wanted, got, err)
		}
	}
	for point, want := range map[Point][]int64{{1, 10, 0}: {10, 8, 5}, {1, 7, 0}: {5}, {1, 10, at(7)}: {5}, {2, 125, 0}: nil} {
		var got []int64
		for _, b := range c.BasesFor(point) {
			got = append(got, b.Revision)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the bases %v, want %v", point, got, want)
		}
	}
	if _, err := folder(base(1, 5), span(1, 6, 10), base(2, 9)).Ranges().Locate(Point{Revision: 9}); !strings.Contains(fmt.Sprint(err), "give a time") {
		t.Errorf("a revision of two histories gives %v", err)
	}
}

func TestTheSecondBeforeAWriteToALongIdleTierIsKept(t *testing.T) {
	const later = 100_000
	// The snapshot that the write has made due is stored before its delta.
	old := base(1, 5)
	retention := folder(old, span(1, 6, 10), baseAt(1, 11, at(later))).Retain(at(later).Time(), time.Hour)
	if !retention.Needed[old[0]] || len(retention.Expired) > 0 {
		t.Errorf("the retention is %+v", retention)
	}
}

// TestRetentionSimulation thins a folder under the harshest settings, which keep only the newest snapshot.
func TestRetentionSimulation(t *testing.T) {
	const window = 200
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var names []string
		history, revision, apart := History(1), int64(1), 1+random.IntN(12)
		for round := range 150 {
			last := revision + 1 + random.Int64N(10)
			switch random.IntN(40) {
			case 0:
				history++
			case 1: // The delta is lost.
			case 2:
				names = append(names, span(history, max(1, revision-5), last)...)
			default:
				names = append(names, span(history, revision+1, last)...)
			}
			if revision = last; round%apart != 0 {
				continue
			}
			newest := base(history, revision)
			names = append(names, newest...)
			before := folder(names)
			retention := before.Retain(at(revision).Time(), window*time.Second)
			names = slices.DeleteFunc(names, func(name string) bool {
				return slices.Contains(retention.Expired, name) || strings.HasSuffix(name, ".db") && name != newest[0] && !retention.Needed[name]
			})
			was, is := before.Ranges(), folder(names).Ranges()
			for second := max(1, revision-window); second <= revision; second++ {
				_, errBefore := was.Locate(Point{Time: at(second)})
				if _, err := is.Locate(Point{Time: at(second)}); err != nil && errBefore == nil {
					t.Fatalf("seed %d: thinning at %d lost the second %d: %v", seed, revision, second, err)
				}
			}
			for _, d := range folder(names).Deltas {
				if limit := int64(window + window/basesPerWindow + 2*10*apart); revision-d.Last > limit {
					t.Fatalf("seed %d: thinning at %d kept %s", seed, revision, d.Name())
				}
			}
		}
	}
}
