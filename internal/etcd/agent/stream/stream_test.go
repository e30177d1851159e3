package stream

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

const second, minute = time.Second, time.Minute

func TestEveryWriteIsStoredWithinTheInterval(t *testing.T) {
	for _, interval := range []time.Duration{second, 5 * second, minute} {
		simulate(t, 1, interval, func(w *world) {
			for range 3 {
				w.load(30 * second)
				w.compact()
			}
			w.pass(interval)
			if delay := w.delay(2); delay > interval {
				t.Errorf("a write took %s at an interval of %s", delay, interval)
			}
			if w.wantDatedWithin(time.Millisecond); !slices.Equal(w.writers(time.Time{}), []int{0}) {
				t.Errorf("the members %v stored deltas, want only the leader", w.writers(time.Time{}))
			}
		})
	}
}

func TestAnIdleTierMakesNoRequests(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		w.load(10 * second)
		w.pass(30 * second)
		uploads, listings := len(w.uploads), w.listings
		w.pass(10 * minute)
		if len(w.uploads) != uploads || w.listings != listings {
			t.Errorf("an idle tier made %d uploads and %d listings", len(w.uploads)-uploads, w.listings-listings)
		}
		for i, m := range w.members {
			if status := m.status(); status.Lag != 0 || status.Error != "" {
				t.Errorf("member %d has the status %+v", i, status)
			}
		}
	})
}

func TestANewLeaderGoesOnWithoutAGap(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		w.load(23 * second)
		w.members[0].stop()
		w.do(func() { w.members[0].down, w.leader = true, w.members[1] })
		w.load(20 * second)
		w.pass(5 * second)
		if delay := w.delay(2); delay > 6*second {
			t.Errorf("a write took %s", delay)
		}
		w.wantDatedWithin(second + time.Millisecond)
	})
}

func TestTheLastWritesBeforeEtcdStopsAreStored(t *testing.T) {
	simulate(t, 1, minute, func(w *world) {
		w.load(3 * second)
		w.do(func() { w.members[0].down, w.leader = true, nil })
		w.pass(second)
		w.delay(2)
	})
}

func TestAFollowerStandsInUntilTheLeaderRecovers(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		w.load(10 * second)
		w.do(func() { w.leader.cutOff = true })
		w.load(2 * minute)
		if status := w.leader.status(); !status.Behind || !strings.Contains(status.Error, errS3.Error()) {
			t.Errorf("the leader has the status %+v", status)
		}
		since, from := time.Now(), w.head()
		w.load(minute)
		w.pass(5 * second)
		standIns := w.writers(since)
		if len(standIns) != 1 || w.delay(from) > 5*second || w.delay(2) > 25*second || w.members[standIns[0]].status().Behind {
			t.Errorf("the members %v stood in; writes took %s at first, and then %s", standIns, w.delay(2), w.delay(from))
		}
		w.wantDatedWithin(second + time.Millisecond)

		w.do(func() { w.leader.cutOff = false })
		w.load(30 * second)
		since = time.Now()
		w.load(30 * second)
		if got := w.writers(since); !slices.Equal(got, []int{0}) || w.leader.status().Error != "" {
			t.Errorf("the members %v store deltas, and the leader has the status %+v", got, w.leader.status())
		}
	})
}

func (w *world) cutAllOff(cutOff bool) {
	w.do(func() {
		for _, m := range w.members {
			m.cutOff = cutOff
		}
	})
}

func TestAnOutageOfS3OutlastsCompactions(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		w.load(10 * second)
		w.cutAllOff(true)
		for range 4 {
			w.load(minute)
			w.compact()
		}
		for i, m := range w.members {
			if status := m.status(); !status.Behind || status.Lag < 230 {
				t.Errorf("member %d has the status %+v", i, status)
			}
		}
		w.cutAllOff(false)
		w.pass(30 * second)
		w.delay(2)
		if left, _ := os.ReadDir(w.leader.spool); len(left) > 0 {
			t.Errorf("%d files stay in the spool", len(left))
		}
	})
}

func TestAFullDiskLeavesAGapThatIsReported(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		w.cutAllOff(true)
		w.do(func() { w.leader.noRoom = true })
		w.load(minute)
		w.compact()
		if spooled, _ := os.ReadDir(w.leader.spool); len(spooled) != 1 {
			t.Errorf("the spool has %d files on a full disk, want 1", len(spooled))
		}
		w.cutAllOff(false)
		// The deltas after the gap are stored, and restore nothing.
		w.load(30 * second)
		for i, m := range w.members {
			if status := m.status(); m == w.leader && status.Resumed != w.compacted || !status.Behind {
				t.Errorf("after a compaction at %d, member %d has the status %+v", w.compacted, i, status)
			}
		}
		w.snapshot()
		mended := w.head()
		w.pass(15 * second)
		if status := w.leader.status(); status.Lag != 0 {
			t.Errorf("after the snapshot, the status is %+v", status)
		}
		w.load(10 * second)
		w.pass(5 * second)
		if ranges := w.content.Ranges(); len(ranges) != 2 || ranges[1].First != mended || ranges[1].Last != w.head() || ranges[1].Stranded {
			t.Errorf("the ranges are %v", ranges)
		}
	})
}

func TestALargeBacklogIsNotReadFromEtcd(t *testing.T) {
	for revisions, size := range map[int]int64{maxCatchUp + 1: 0, 1: maxCatchUpBytes + 1} {
		simulate(t, 1, 5*second, func(w *world) {
			w.do(func() { w.leader.down = true })
			for range revisions {
				w.write(0, 0)
			}
			w.do(func() { w.size, w.leader = size, w.members[1] })
			w.pass(10 * second)
			if status := w.leader.status(); status.Resumed != w.head() || len(w.uploads) > 0 {
				t.Errorf("there are %d deltas, and the status is %+v", len(w.uploads), status)
			}
		})
	}
}

func TestAFollowerStandsInForALeaderThatUploadsTooSlowly(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		w.do(func() { w.leader.uploadTime = 7 * second })
		w.load(5 * minute)
		w.pass(30 * second)
		if delay := w.delay(2); delay > 25*second {
			t.Errorf("a write took %s", delay)
		}
	})
}

func TestARevisionIsNeverStoredInPart(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		w.write(1, 0)
		w.pass(second)
		w.do(func() { w.leader.breakAfter = 3 })
		w.write(20, 0)
		w.pass(10 * second)
		w.delay(2)
	})
}

func TestLeasesAreRecordedWithTheirTTLs(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		leaseRecords := func() (texts []string) {
			w.pass(5 * second)
			for _, r := range w.uploads[len(w.uploads)-1].records {
				if r.Kind == delta.Grant || r.Kind == delta.Census {
					texts = append(texts, fmt.Sprintf("%c%v", r.Kind, r.Leases))
				}
			}
			return texts
		}
		w.do(func() { w.leases = map[int64]int64{7: 70, 8: 80, 9: 90} })
		w.write(2, 7)
		w.write(1, 8)
		w.pass(second)
		w.do(func() { delete(w.leases, 8) })
		if got, want := leaseRecords(), []string{"G[{7 70}]", "G[{8 80}]", "C[{7 70} {9 90}]"}; !slices.Equal(got, want) {
			t.Errorf("the first delta has %q, want %q", got, want)
		}
		w.write(1, 7)
		if got, want := leaseRecords(), []string{"G[{7 70}]", "C[{7 70} {9 90}]"}; !slices.Equal(got, want) {
			t.Errorf("the second delta has %q, want %q", got, want)
		}
	})
}

// TestStreamSimulation injects faults at random. The world checks each delta, and at the end the newest point must be
// restorable. If no compaction fell into a fault, every revision must be.
func TestStreamSimulation(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, seed, 5*second, func(w *world) {
				compacts := seed%2 == 1
				for range 12 {
					w.injectFault(compacts)
					w.load(time.Duration(w.random.IntN(20)) * second)
					w.repair()
				}
				w.do(func() {
					for _, m := range w.members {
						m.down, m.cutOff, m.noRoom, m.breakAfter = false, false, false, 0
					}
				})
				w.load(minute)
				w.repair()
				since, from := time.Now(), w.head()
				w.load(20 * second)
				w.pass(5 * second)
				if ranges := w.content.Ranges().Usable(); ranges[len(ranges)-1].Last != w.head() {
					t.Errorf("revision %d cannot be restored: %v", w.head(), ranges)
				}
				if writers := w.writers(since); len(writers) != 1 || w.delay(from) > 5*second {
					t.Errorf("the members %v store deltas, within %s", writers, w.delay(from))
				}
				if !compacts {
					w.delay(2)
				}
			})
		})
	}
}

func (w *world) injectFault(compacts bool) {
	m := w.members[w.random.IntN(3)]
	switch w.random.IntN(8) {
	case 0:
		w.do(func() { m.down, w.leader = false, m })
	case 1:
		w.do(func() { m.down = !m.down && m != w.leader })
	case 2:
		w.do(func() { m.cutOff = !m.cutOff })
	case 3:
		w.cutAllOff(w.random.IntN(2) == 0)
	case 4:
		m.stop()
		m.startAgent()
	case 5:
		w.do(func() { w.leader.breakAfter = 1 + w.random.IntN(9) })
	case 6:
		w.do(func() { m.noRoom = !m.noRoom })
	case 7:
		w.snapshot()
	}
	if compacts && w.random.IntN(2) == 0 {
		w.compact()
	}
}

// repair takes a snapshot where backup.Keeper would.
func (w *world) repair() {
	for _, m := range w.members {
		ranges, status := w.content.Ranges(), m.status()
		if newest := ranges[len(ranges)-1]; status.Recording && !m.cutOff && (newest.Stranded || newest.Last < status.Resumed) {
			w.snapshot()
		}
	}
}

func TestRecordingWaitsForTheFirstSnapshotOfAHistory(t *testing.T) {
	simulate(t, 1, 5*second, func(w *world) {
		w.do(func() { w.content = catalog.Catalog{} })
		for _, m := range w.members {
			m.stop()
			m.startAgent()
		}
		// This leader stands for one with the agent of 0.1.0.
		w.leader.stop()
		w.load(minute)
		if len(w.uploads) > 0 || w.members[1].status().Recording {
			t.Fatalf("there are %d deltas, and a follower has the status %+v", len(w.uploads), w.members[1].status())
		}
		listings := w.listings
		if w.pass(snapshotWait); w.listings-listings > 80 {
			t.Errorf("the wait for a snapshot took %d listings", w.listings-listings)
		}
		if !w.members[1].status().Recording {
			t.Fatal("no follower asks for the first snapshot")
		}
		w.snapshot()
		from := w.head() + 1
		w.load(30 * second)
		w.pass(15 * second)
		w.delay(from)
	})
}
