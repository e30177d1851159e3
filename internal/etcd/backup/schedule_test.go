package backup

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// newRecorder is a leader that stores deltas. Its snapshots have the revisions 1, 2 and so on.
func newRecorder(t *testing.T, m *mockS3) *leader {
	l := newLeader(t, m)
	l.clock, l.role.Records, l.settings.DeltaMillis, l.settings.WindowSeconds = m.now, true, 5000, 86400
	return l
}

func (l *leader) addDelta(first, last int64) catalog.Delta {
	d := catalog.Delta{History: history, First: first, Last: last, Until: catalog.InstantOf(l.clock)}
	l.s3.add(d.Name(), l.s3.now)
	return d
}

func (l *leader) ranges() catalog.Ranges {
	return must(l.s3.open().Catalog(l.t.Context()))(l.t).Ranges()
}

func TestAFollowerTakesOnlyASnapshotThatIsOverdue(t *testing.T) {
	l := newLeader(t, newMock(t))
	l.role.Leads = false
	l.wantSaves(5*minute, 0)
	l.wantSaves(5*time.Second, 1)
	l.wantSaves(9*minute, 0)
	l.wantSaves(minute, 1)
}

func TestAFailureEndsWhenAnotherMemberHasTakenTheSnapshot(t *testing.T) {
	l := newLeader(t, newMock(t))
	l.saveErr = os.ErrClosed
	l.run(5 * time.Second)
	newLeader(t, l.s3).wantSaves(5*time.Second, 1)
	if l.wantSaves(minute, 0); l.Status().Error != "" {
		t.Errorf("the status is %+v", l.Status())
	}
}

func TestTheDefaultScheduleRestsOnAnIdleTier(t *testing.T) {
	l := newRecorder(t, newMock(t))
	l.settings.SecondsWithDeltas, l.role.Revision = 600, 1
	if l.wantSaves(30*minute, 1); l.Status().Age != 0 {
		t.Errorf("the status is %+v", l.Status())
	}
	l.role.Revision = 100
	l.wantSaves(20*minute, 2)
}

func TestANewHistoryGetsASnapshotAtOnce(t *testing.T) {
	m := newMock(t)
	newLeader(t, m).wantSaves(5*time.Second, 1)
	l := newRecorder(t, m)
	l.wantSaves(5*time.Second, 1)
	if l.wantSaves(4*minute, 0); len(l.ranges().Usable()) != 1 {
		t.Errorf("the bucket holds %q", m.names())
	}
}

func TestAGapIsMendedWithASnapshot(t *testing.T) {
	for name, test := range map[string]struct {
		leaveGap func(*leader)
		within   time.Duration
	}{
		"reported by the stream": {func(l *leader) { l.role.Resumed = 10 }, 5 * time.Second},
		"a missing delta":        {func(l *leader) { l.addDelta(8, 10) }, minute},
		"a damaged delta":        {func(l *leader) { l.s3.add(l.addDelta(6, 7).Name()+catalog.DamagedSuffix, l.s3.now); l.addDelta(8, 10) }, minute},
	} {
		l := newRecorder(t, newMock(t))
		l.wantSaves(5*time.Second, 1)
		l.addDelta(2, 5)
		l.wantSaves(minute, 0)
		l.saves = 9
		test.leaveGap(l)
		l.wantSaves(test.within, 1)
		l.wantSaves(2*minute, 0)
		if ranges := l.ranges(); !strings.HasSuffix(l.Status().Newest, "-r10-repair.db") || len(ranges.Usable()) != 2 || ranges[1].Last != 10 {
			t.Errorf("%s: the bucket holds %q", name, l.s3.names())
		}
	}
}

func TestThinningKeepsWhatTheWindowNeeds(t *testing.T) {
	l := newRecorder(t, newMock(t))
	l.settings.Seconds, l.settings.WindowSeconds = 60, 600
	for range 30 {
		l.wantSaves(minute, 1)
		l.addDelta(l.saves+1, l.saves+1)
	}
	ranges := l.ranges()
	if age := l.clock.Sub(ranges[0].From.Time()); len(ranges) != 1 || ranges[0].Last != 31 || age < 10*minute || age > 15*minute {
		t.Errorf("the ranges are %v at %s", ranges, l.clock)
	}
	content := must(l.s3.open().Catalog(t.Context()))(t)
	if snapshots := must(l.s3.open().List(t.Context()))(t).Snapshots; len(snapshots) > 7 || len(content.Deltas) > 15 || len(content.Bases) > 15 {
		t.Errorf("the bucket holds %q", l.s3.names())
	}
}

func TestASavedLogIsNoBase(t *testing.T) {
	l := newRecorder(t, newMock(t))
	must(l.Take(t.Context(), agentapi.BeforeRestore))(t)
	must(l.PutLog(t.Context(), snapshotFile(t, small), 2))(t)
	if ranges := l.ranges(); len(ranges) != 1 || ranges[0].Last != 1 {
		t.Errorf("the ranges are %v", ranges)
	}
}

func TestDeltasAreStoredListedAndRead(t *testing.T) {
	m, path := newMock(t), filepath.Join(t.TempDir(), "delta")
	store, ctx := m.open(), t.Context()
	if err := os.WriteFile(path, []byte("content"), 0o600); err != nil {
		t.Fatal(err)
	}
	var all, listed []catalog.Delta
	for last := int64(8); last < 14; last++ {
		all = append(all, catalog.Delta{History: history, First: last, Last: last})
		// The second upload stands for one whose answer was lost.
		for range 2 {
			if err := store.PutDelta(ctx, all[len(all)-1], path); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := store.Deltas(ctx, history, 9, func(d catalog.Delta) { listed = append(listed, d) }); err != nil || !slices.Equal(listed, all[1:]) {
		t.Errorf("listed %v, %v", listed, err)
	}
	if err := store.GetDelta(ctx, all[0], path+"2"); err != nil || string(must(os.ReadFile(path+"2"))(t)) != "content" {
		t.Errorf("the download gives %v", err)
	}
	m.refuse = refusing("put", http.StatusForbidden, "AccessDenied")
	wantError(t, store.PutDelta(ctx, all[0], path), "cannot store s3://backups/etcd-1/deltas/")
}
