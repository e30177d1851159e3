//go:build linux

package replay

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

func TestAnEarlierBaseTakesOver(t *testing.T) {
	for reason, add := range map[string]func(f folder){
		"its checksum does not match": func(f folder) { f.flip(f.addBase(4, puts(2, 4))) },
		"access is denied":            func(f folder) { f.objects[f.addBase(4, puts(2, 4))] = nil },
		"it holds revision 6":         func(f folder) { f.addBase(4, puts(2, 6)) },
		"cannot read the database":    func(f folder) { f.objects[f.addBase(4, nil)] = withChecksum(make([]byte, 1<<15)) },
		"cannot be read":              func(f folder) { f.addBase(4, puts(2, 4), set("key", revisionKey(3, 1), []byte{0xff})) },
		// Only the copy reads the pages of this bucket, so it is the copy that meets bbolt's panic.
		"the snapshot is corrupt: assertion failed": func(f folder) {
			name := f.addBase(4, puts(2, 4), set("authUsers", []byte("root"), make([]byte, 2*os.Getpagesize())))
			content := f.objects[name][:len(f.objects[name])-sha256.Size]
			clear(content[rootPage(t, content, "authUsers"):][:16])
			f.objects[name] = withChecksum(content)
		},
	} {
		t.Run(reason, func(t *testing.T) {
			f := newFolder(t)
			earlier := f.addBase(2, puts(2, 2))
			f.addDelta(puts(3, 6)...)
			add(f)
			got := run(t, f.job(5))
			if got.wantPuts(5, reason); got.Base != earlier {
				t.Errorf("the base is %s; want %s", got.Base, earlier)
			}
			f.flip(earlier)
			run(t, f.job(5)).wantError(false, "no snapshot leads to revision 5", reason, earlier)
		})
	}
}

func rootPage(t *testing.T, content []byte, bucket string) (offset int) {
	path := filepath.Join(t.TempDir(), "db")
	check(t, os.WriteFile(path, content, 0o600))
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	check(t, err)
	check(t, errors.Join(db.View(func(tx *bbolt.Tx) error {
		offset = int(tx.Bucket([]byte(bucket)).Root()) * os.Getpagesize()
		return nil
	}), db.Close()))
	return offset
}

func TestTheNearestBaseIsUsedFromItsTrueRevision(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	nearest := f.addBase(4, puts(2, 5), set("authUsers", []byte("root"), []byte("user")))
	f.flip(f.addDelta(puts(3, 5)...))
	f.addDelta(puts(6, 7)...)
	got := run(t, f.job(6))
	if got.wantPuts(6); got.Base != nearest {
		t.Errorf("the base is %s; want %s", got.Base, nearest)
	}
	got.want("other entries", got.others, "authUsers/root")
}

func TestCompaction(t *testing.T) {
	f := newFolder(t)
	// The base has the empty entries of two restores, and the second one's compaction is only scheduled.
	f.addBase(5, []delta.Record{begin(2), put(2, "a", 0), put(2, "b", 0), begin(5), put(5, "a", 0)},
		set("key", revisionKey(3, 0), []byte{}), set("key", revisionKey(4, 0), []byte{}),
		set("meta", finishedCompaction, revisionKey(3, 0)), set("meta", scheduledCompaction, revisionKey(4, 0)))
	f.addDelta(begin(6), remove("b"), put(6, "c", 0), begin(7), put(7, "b", 0), begin(8), remove("a"), remove("c"))
	for _, c := range []struct {
		compact, compacted int64
		entries            string
	}{
		{0, 4, "2.0=a 2.1=b 4.0= 5.0=a 6.0-b 6.1=c 7.0=b 8.0-a 8.1-c"},
		{5, 5, "2.1=b 4.0= 5.0=a 6.0-b 6.1=c 7.0=b 8.0-a 8.1-c"},
		{6, 6, "4.0= 5.0=a 6.1=c 7.0=b 8.0-a 8.1-c"},
		{math.MaxInt64, 8, "4.0= 7.0=b"},
	} {
		job := f.job(8)
		job.Compact = c.compact
		got := run(t, job)
		if got.want("entries", got.entries, c.entries); got.compacted != c.compacted || got.Revision != 8 {
			t.Errorf("with Compact %d, revision %d is compacted up to %d; want 8 and %d", c.compact, got.Revision, got.compacted, c.compacted)
		}
	}
}

// churn returns a job of many batches, which writes 40 MB to ten keys.
func churn(t *testing.T) Job {
	const last = 10_000
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	var records []delta.Record
	for revision, value := int64(3), make([]byte, 4000); revision <= last; revision++ {
		records = append(records, begin(revision), put(revision, fmt.Sprint("k", revision%10), 0))
		records[len(records)-1].KV.Value = value
	}
	f.addDelta(records...)
	job := f.job(last)
	job.Compact = math.MaxInt64
	return job
}

func TestNoFileGrowsWithTheEvents(t *testing.T) {
	job, most := churn(t), int64(0)
	job.Room = func(int64) error {
		files, _ := os.ReadDir(job.Scratch)
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				most = max(most, info.Size())
			}
		}
		return nil
	}
	got := run(t, job)
	if check(t, got.err); len(got.entries) != 10 || got.size > 1<<20 || most > 2*leastGrowth {
		t.Errorf("the snapshot has %d entries in %d bytes, and a working file had %d bytes; want 10 entries and small files", len(got.entries), got.size, most)
	}
}

// The journal is swept several times, and marked in more than one pass.
func TestManyKeysAreCompacted(t *testing.T) {
	const keys = keysPerPass + 1000
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	records := []delta.Record{begin(3), leases(delta.Grant, 1, 10), leases(delta.Grant, 2, 20)}
	for i := range keys {
		records = append(records, put(3, fmt.Sprint(i), 1))
	}
	records = append(records, begin(4))
	for i := 1; i < keys; i++ {
		records = append(records, remove(fmt.Sprint(i)))
	}
	f.addDelta(append(records, begin(5), put(5, "0", 2))...)
	job := f.job(5)
	job.Compact = 4
	got := run(t, job)
	got.want("entries", got.entries[:min(len(got.entries), 4)], "2.0=k2 3.0=0 5.0=0")
	got.want("leases", got.leases, "2:20")
}

func TestRoomAndPaceCanStopAJob(t *testing.T) {
	stop := errors.New("stop")
	for _, calls := range []int{1, 2, 10} {
		left := calls
		countDown := func() error {
			if left--; left == 0 {
				return stop
			}
			return nil
		}
		cramped := churn(t)
		paced := cramped
		cramped.Room = func(int64) error { return countDown() }
		paced.Pace = func(context.Context) error { return countDown() }
		for _, job := range []Job{cramped, paced} {
			left = calls
			if got := run(t, job); !errors.Is(got.err, stop) || left != 0 {
				t.Errorf("an error at call %d gives %v after %d more calls", calls, got.err, -left)
			}
		}
	}
}

func TestACanceledJobEnds(t *testing.T) {
	job := churn(t)
	ctx, cancel := context.WithCancel(t.Context())
	job.Room = func(int64) error { cancel(); return nil }
	if _, err := job.Run(ctx, filepath.Join(t.TempDir(), "db")); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v; want %v", err, context.Canceled)
	}
}

func TestATTLIsLearntFromTheRestOfTheDelta(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, []delta.Record{begin(2), put(2, "a", 0)})
	f.addDelta(begin(3), leases(delta.Grant, 5, 0), put(3, "b", 5), begin(4), remove("a"), leases(delta.Census, 5, 3600, 6, 10))
	got := run(t, f.job(3))
	got.want("leases", got.leases, "5:3600")
	got.wantWarnings()
}

func TestLeases(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, []delta.Record{begin(2), put(2, "a", 1), leases(delta.Grant, 1, 10, 2, 20)})
	f.addDelta(
		begin(2), leases(delta.Grant, 3, 30), put(2, "a", 1),
		begin(3), put(3, "b", 3),
		begin(4), leases(delta.Grant, 1, 0), put(4, "c", 1), leases(delta.Census, 4, 40, 3, 0))
	f.addDelta(
		begin(5), leases(delta.Grant, 5, 0), put(5, "d", 5), leases(delta.Grant, 6, 0), put(5, "e", 6),
		begin(6), remove("d"), put(6, "e", 0), remove("a"), remove("c"),
		begin(7), remove("b"), leases(delta.Census))
	for point, want := range map[int64]string{2: "1:10 2:20", 3: "1:10 2:20 3:30", 4: "1:10 3:30 4:40", 5: "1:10 3:30 4:40 5:60 6:60", 6: "3:30 4:40", 7: ""} {
		for _, compact := range []int64{0, math.MaxInt64} {
			job := f.job(point)
			job.Compact = compact
			got := run(t, job)
			if got.want(fmt.Sprint("leases at revision ", point), got.leases, want); point == 5 {
				got.wantWarnings("the TTL of 2 of the leases")
			} else {
				got.wantWarnings()
			}
		}
	}
}
