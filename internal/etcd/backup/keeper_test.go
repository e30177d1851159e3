package backup

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

const history = catalog.History(0xabc)

// leader is a Keeper with an interval of five minutes, on a machine whose clock is decades from S3's.
type leader struct {
	*Keeper
	t        *testing.T
	s3       *mockS3
	settings *boot.Backups
	clock    time.Time
	saves    int64
	saveErr  error
	role     Role
}

func newLeader(t *testing.T, m *mockS3) *leader {
	l := &leader{t: t, s3: m, role: Role{Leads: true}, clock: time.Unix(0, 0), settings: &boot.Backups{Bucket: m.bucket, Prefix: prefix, Seconds: 300, Recent: 1}}
	l.Keeper = NewKeeper(Config{
		AWS: m.config(m.region), Path: filepath.Join(t.TempDir(), "snapshot.db"),
		Settings: func() *boot.Backups { return l.settings },
		History:  func() catalog.History { return history },
		Save: func(_ context.Context, path string) (Saved, error) {
			l.saves++
			return Saved{l.saves, l.clock}, errors.Join(writeSnapshot(path, small), l.saveErr)
		},
	})
	l.now = func() time.Time { return l.clock }
	return l
}

// run calls Tend every five seconds, first at once and last just before the end, and returns its errors.
func (l *leader) run(period time.Duration) (errs []error) {
	const step = 5 * time.Second
	for range period / step {
		if err := l.Tend(l.t.Context(), l.role); err != nil {
			errs = append(errs, err)
		}
		l.clock, l.s3.now = l.clock.Add(step), l.s3.now.Add(step)
	}
	return errs
}

func (l *leader) wantSaves(period time.Duration, want int64) {
	l.t.Helper()
	before := l.saves
	if errs := l.run(period); errs != nil || l.saves-before != want {
		l.t.Fatalf("in %s, took %d snapshots with the errors %v; want %d", period, l.saves-before, errs, want)
	}
}

func TestScheduleIsKeptWithFewListings(t *testing.T) {
	m := newMock(t)
	m.add("mine.db", m.now.Add(-day))
	l := newLeader(t, m)
	l.wantSaves(30*minute, 6)
	// Each snapshot takes three listings, and each other minute takes one.
	if got := m.operations["list"]; got > 6*3+24 {
		t.Errorf("360 calls listed the bucket %d times", got)
	}
	if status := l.Status(); !slices.Equal(m.names(), []string{status.Newest, "mine.db"}) || status.Age != 5*minute || status.Error != "" {
		t.Errorf("the bucket holds %q, and the status is %+v", m.names(), status)
	}
	if _, err := os.Stat(l.config.Path); !os.IsNotExist(err) {
		t.Errorf("the snapshot's file is still there: %v", err)
	}
}

func TestANewLeaderGoesOnWithTheSchedule(t *testing.T) {
	m := newMock(t)
	newLeader(t, m).wantSaves(2*minute, 1)
	next := newLeader(t, m)
	next.wantSaves(3*minute, 0)
	next.wantSaves(5*time.Second, 1)
}

func TestAnObjectWithAFutureDateStopsNothing(t *testing.T) {
	const future = "20990101T000000Z-r1-scheduled.db"
	m := newMock(t)
	m.add(future, m.now)
	l := newLeader(t, m)
	l.wantSaves(15*minute, 3)
	if status := l.Status(); !slices.Equal(status.Misdated, []string{future}) || !slices.Equal(m.names(), []string{status.Newest, future}) {
		t.Errorf("the bucket holds %q, and the status is %+v", m.names(), status)
	}
	delete(m.objects, prefix+future)
	l.wantSaves(5*minute, 1)
	if status := l.Status(); status.Misdated != nil {
		t.Errorf("the status still names %q", status.Misdated)
	}
}

func TestADeletedSnapshotIsReplacedWithinAMinute(t *testing.T) {
	l := newLeader(t, newMock(t))
	l.settings.Seconds = 86400
	l.wantSaves(5*time.Second, 1)
	clear(l.s3.objects)
	l.wantSaves(minute, 1)
}

func TestASnapshotFromBeforeARestoreIsNeverTheNewest(t *testing.T) {
	l, path := newLeader(t, newMock(t)), snapshotFile(t, small)
	l.s3.add(snapshotName(l.s3.now.Add(-2*hour), 1, agentapi.Scheduled), l.s3.now.Add(-2*hour))
	l.s3.add(snapshotName(l.s3.now.Add(-hour), 2, agentapi.Scheduled), l.s3.now.Add(-hour))
	undo := must(l.PutLog(t.Context(), path, 3))(t)
	if len(l.s3.objects) != 3 {
		t.Errorf("it thinned the folder to %q", l.s3.names())
	}
	l.wantSaves(5*time.Second, 1)
	wantStored(t, l.s3.open(), undo.Name, path)
}

func TestAnOrderedSnapshotRestartsTheIntervalAndOutlastsThinning(t *testing.T) {
	l := newLeader(t, newMock(t))
	l.wantSaves(4*minute, 1)
	kept := must(l.Take(t.Context(), agentapi.BeforeChange))(t)
	l.wantSaves(5*minute, 0)
	l.wantSaves(10*minute, 2)
	if want := []string{kept.Name, l.Status().Newest}; !slices.Equal(l.s3.names(), want) {
		t.Errorf("the bucket holds %q, want %q", l.s3.names(), want)
	}
}

func TestAFailureIsReportedAndRetriedEveryMinute(t *testing.T) {
	for want, breakIt := range map[string]func(*leader){
		"etcd is away":            func(l *leader) { l.saveErr = errors.New("etcd is away") },
		"cannot store a snapshot": func(l *leader) { l.s3.refuse = refusing("put", http.StatusForbidden, "AccessDenied") },
		"cannot list":             func(l *leader) { l.s3.refuse = refusing("list", http.StatusForbidden, "AccessDenied") },
	} {
		l := newLeader(t, newMock(t))
		l.wantSaves(5*minute, 1)
		good := l.s3.names()
		breakIt(l)
		errs := l.run(3 * minute)
		if status := l.Status(); len(errs) != 3 || !strings.Contains(status.Error, want) || status.Age != 8*minute || !slices.Equal(l.s3.names(), good) {
			t.Errorf("%s: got the errors %v, the status %+v and the snapshots %q", want, errs, status, l.s3.names())
		}
		l.saveErr, l.s3.refuse = nil, nil
		l.wantSaves(5*time.Second, 1)
		if status := l.Status(); status.Error != "" {
			t.Errorf("a success leaves the error %q", status.Error)
		}
	}
}

func TestASnapshotCountsThoughOldOnesCannotBeDeleted(t *testing.T) {
	l := newLeader(t, newMock(t))
	l.settings.Recent = 2
	l.wantSaves(10*minute, 2)
	protected := l.s3.names()[0]
	l.settings.Recent, l.s3.refuse = 1, func(operation, name string) (int, string) {
		if operation == "delete" && name == protected {
			return http.StatusForbidden, "AccessDenied"
		}
		return 0, ""
	}
	snapshot := must(l.Take(t.Context(), agentapi.Check))(t)
	if status := l.Status(); !strings.Contains(status.Error, "cannot delete s3://backups/etcd-1/"+protected) || !slices.Equal(l.s3.names(), []string{protected, snapshot.Name}) {
		t.Errorf("the bucket holds %q, and the status is %+v", l.s3.names(), status)
	}
	if errs := l.run(10 * minute); len(errs) != 1 || l.saves != 4 {
		t.Errorf("took %d snapshots with the errors %v; want the schedule kept, and one error", l.saves, errs)
	}
}

func TestSettingsAreFollowed(t *testing.T) {
	l := newLeader(t, newMock(t))
	l.wantSaves(5*time.Second, 1)
	l.settings.Prefix += "new/"
	l.wantSaves(5*time.Second, 1)
	l.settings.Seconds = 10
	l.wantSaves(minute, 6)

	l.settings = nil
	l.wantSaves(hour, 0)
	if _, err := l.Take(t.Context(), agentapi.Check); !errors.Is(err, ErrDisabled) || l.Status().Newest != "" {
		t.Errorf("without backups, got %v and the status %+v", err, l.Status())
	}
}

func TestAFormerLeaderForgetsItsFailure(t *testing.T) {
	l := newLeader(t, newMock(t))
	l.saveErr = errors.New("etcd is away")
	errs := l.run(5 * time.Second)
	l.StandDown()
	if status := l.Status(); len(errs) != 1 || status.Error != "" {
		t.Errorf("after the errors %v, the status is %+v", errs, status)
	}
}

func TestOneSnapshotAtATime(t *testing.T) {
	l := newLeader(t, newMock(t))
	save := l.config.Save
	l.config.Save = func(ctx context.Context, path string) (Saved, error) {
		l.config.Save = save
		impatient, cancel := context.WithCancel(ctx)
		cancel()
		_, err := l.Take(impatient, agentapi.Check)
		wantError(t, err, "an earlier snapshot is still under way")
		l.wantSaves(minute, 0)
		if status := l.Status(); status.Error != "" {
			t.Errorf("the status is %+v", status)
		}
		return save(ctx, path)
	}
	must(l.Take(t.Context(), agentapi.BeforeChange))(t)
}
