package backup

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

const small, multipart = 4096, partSize + 4096

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
	if text := err.Error(); strings.Contains(text, "<") || strings.Contains(text, "RequestID") || strings.Contains(text, "operation error") {
		t.Errorf("the error is not a plain sentence: %s", text)
	}
}

// writeSnapshot writes random content with its SHA-256 at the end.
func writeSnapshot(path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	sum := sha256.New()
	_, errContent := io.CopyN(io.MultiWriter(file, sum), rand.Reader, size-sha256.Size)
	_, errSum := file.Write(sum.Sum(nil))
	return errors.Join(errContent, errSum, file.Close())
}

func snapshotFile(t *testing.T, size int64) string {
	path := filepath.Join(t.TempDir(), "snapshot.db")
	return must(path, writeSnapshot(path, size))(t)
}

func flipByte(t *testing.T, path string, fromEnd int) {
	content := must(os.ReadFile(path))(t)
	content[len(content)-fromEnd] ^= 1
	must(0, os.WriteFile(path, content, 0o600))(t)
}

func wantStored(t *testing.T, store *Store, name, original string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "copy.db")
	must(0, store.Get(t.Context(), name, path))(t)
	if !slices.Equal(must(os.ReadFile(path))(t), must(os.ReadFile(original))(t)) {
		t.Errorf("%s differs from what was stored", name)
	}
}

func TestEveryKindOfBucketWorks(t *testing.T) {
	for _, test := range []struct {
		name, bucket, machineRegion, bucketRegion, host string
		optIn                                           bool
	}{
		{"same region", "backups", "eu-west-1", "eu-west-1", "backups.s3.eu-west-1.amazonaws.com", false},
		{"another region", "backups", "eu-west-1", "us-west-2", "backups.s3.us-west-2.amazonaws.com", false},
		{"opt-in region", "backups", "af-south-1", "eu-west-1", "backups.s3.eu-west-1.amazonaws.com", true},
		{"dots", "my.backups", "eu-west-1", "us-west-2", "s3.us-west-2.amazonaws.com", false},
		{"China", "backups", "cn-north-1", "cn-northwest-1", "backups.s3.cn-northwest-1.amazonaws.com.cn", false},
		{"GovCloud", "backups", "us-gov-west-1", "us-gov-west-1", "backups.s3.us-gov-west-1.amazonaws.com", false},
		{"European Sovereign Cloud", "backups", "eusc-de-east-1", "eusc-de-east-1", "backups.s3.eusc-de-east-1.amazonaws.eu", false},
		{"endpoint with an address", "backups", "eu-west-1", "us-west-2", "", false},
		{"endpoint with an address, and dots", "my.backups", "eu-west-1", "eu-west-1", "", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := newMock(t)
			m.bucket, m.region, m.optIn, m.objectLock = test.bucket, test.bucketRegion, test.optIn, true
			cfg := m.config(test.machineRegion)
			if test.host == "" {
				server := httptest.NewServer(m)
				defer server.Close()
				cfg.BaseEndpoint, cfg.HTTPClient, test.host = &server.URL, clientOf(server), server.Listener.Addr().String()
			}
			for _, size := range []int64{small, multipart} {
				// Each store is new, so that Put and Get both have to find the region.
				path := snapshotFile(t, size)
				snapshot := must(Open(cfg, m.folder()).Put(t.Context(), path, size, agentapi.Check))(t)
				wantStored(t, Open(cfg, m.folder()), snapshot.Name, path)
			}
			if m.operations["part"] != 2 || m.hosts[test.host] == 0 {
				t.Errorf("want two parts and the host %s; got %v at %v", test.host, m.operations, m.hosts)
			}
		})
	}
}

func TestNamesComeFromTheClockOfS3(t *testing.T) {
	for _, skew := range []time.Duration{10 * time.Minute, -48 * time.Hour, 365 * 24 * time.Hour} {
		m := newMock(t)
		m.now = m.now.Add(skew)
		store := m.open()
		got := must(store.Put(t.Context(), snapshotFile(t, small), 4711, agentapi.Scheduled))(t)
		want := agentapi.Snapshot{Name: m.now.Format("20060102T150405Z") + "-r4711-scheduled.db", Reason: agentapi.Scheduled, Revision: 4711, Taken: m.now}
		if listing := must(store.List(t.Context()))(t); got != want || !slices.Equal(listing.Snapshots, []agentapi.Snapshot{want}) || !listing.Now.Equal(m.now) {
			t.Errorf("with S3 ahead by %s, stored %v and listed %v; want %v", skew, got, listing, want)
		}
	}
}

func TestTwoSnapshotsInOneSecondBothStay(t *testing.T) {
	for _, size := range []int64{small, multipart} {
		m := newMock(t)
		store, stored := m.open(), map[string]string{}
		for range 2 {
			path := snapshotFile(t, size)
			stored[must(store.Put(t.Context(), path, 7, agentapi.BeforeRestore))(t).Name] = path
		}
		if len(stored) != 2 || len(m.uploads) != 0 {
			t.Fatalf("got the names %v and %d open uploads", stored, len(m.uploads))
		}
		for name, path := range stored {
			wantStored(t, store, name, path)
		}
	}
}

func TestListOrdersByWhatS3Knows(t *testing.T) {
	m := newMock(t)
	noon := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	want := []agentapi.Snapshot{
		// A copy keeps the time in its name.
		{Name: "20260101T000000Z-r1-scheduled.db", Reason: agentapi.Scheduled, Revision: 1, Taken: noon.AddDate(-1, 0, 0).Add(-12 * time.Hour)},
		{Name: "20990101T000000Z-r2-scheduled.db", Reason: agentapi.Scheduled, Revision: 2, Taken: noon, Misdated: true},
		{Name: "20270101T121501Z-r3-scheduled.db", Reason: agentapi.Scheduled, Revision: 3, Taken: noon, Misdated: true},
		{Name: "20270101T121500Z-r4-check.db", Reason: agentapi.Check, Revision: 4, Taken: noon},
		{Name: "20270101T120000Z-r9-scheduled.db", Reason: agentapi.Scheduled, Revision: 9, Taken: noon},
		{Name: "20270101T120000Z-r10-before-change.db", Reason: agentapi.BeforeChange, Revision: 10, Taken: noon},
	}
	for _, snapshot := range want {
		m.add(snapshot.Name, noon)
	}
	for _, foreign := range []string{"mine.db", "sub/" + want[0].Name, "20271399T000000Z-r1-scheduled.db", "a\x01b + c"} {
		m.add(foreign, noon)
	}
	if got := must(m.open().List(t.Context()))(t).Snapshots; !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestPutReadsBack(t *testing.T) {
	for reason, want := range map[agentapi.Reason]int64{agentapi.Scheduled: sha256.Size, agentapi.Check: small, agentapi.BeforeChange: small, agentapi.BeforeRestore: small} {
		m := newMock(t)
		store := m.open()
		good := must(store.Put(t.Context(), snapshotFile(t, small), 1, reason))(t)
		if m.sent != want {
			t.Errorf("%s: read %d bytes back, want %d", reason, m.sent, want)
		}

		m.stored = func(path string) { flipByte(t, path, int(want)) }
		_, err := store.Put(t.Context(), snapshotFile(t, small), 2, reason)
		wantError(t, err, "cannot read back s3://backups/etcd-1/", "differs")
		if !slices.Equal(m.names(), []string{good.Name}) {
			t.Errorf("%s: a damaged snapshot is left among %q", reason, m.names())
		}

		m.stored, m.refuse = nil, refusing("get", http.StatusForbidden, "AccessDenied")
		_, err = store.Put(t.Context(), snapshotFile(t, small), 3, reason)
		wantError(t, err, "cannot read back", "AccessDenied", "backups.kmsKeyArn")
	}
}

func refusing(refused string, status int, code string) func(string, string) (int, string) {
	return func(operation, _ string) (int, string) {
		if operation == refused {
			return status, code
		}
		return 0, ""
	}
}

func TestACorruptSnapshotIsNotStored(t *testing.T) {
	m := newMock(t)
	for _, damage := range []func(string){
		func(path string) { flipByte(t, path, 1) },
		func(path string) { flipByte(t, path, small) },
		func(path string) { must(0, os.Truncate(path, small-100))(t) },
		func(path string) { must(0, os.Truncate(path, 0))(t) },
	} {
		path := snapshotFile(t, small)
		damage(path)
		_, err := m.open().Put(t.Context(), path, 1, agentapi.Scheduled)
		wantError(t, err, "the snapshot is corrupt")
	}
	_, err := m.open().Put(t.Context(), snapshotFile(t, small), 1, "../Odd")
	wantError(t, err, `the reason "../Odd"`)
	if len(m.objects) != 0 {
		t.Errorf("stored %q", m.names())
	}
}

func TestAFailedUploadIsAborted(t *testing.T) {
	m, path := newMock(t), snapshotFile(t, multipart)
	for _, operation := range []string{"part", "complete"} {
		m.refuse = refusing(operation, http.StatusInternalServerError, "InternalError")
		_, err := m.open().Put(t.Context(), path, 1, agentapi.Check)
		wantError(t, err, "cannot store a snapshot in s3://backups/etcd-1/: Refused by the mock (InternalError)")
	}

	ctx, cancel := context.WithCancel(t.Context())
	m.refuse = func(operation, _ string) (int, string) {
		if operation == "part" {
			cancel()
		}
		return 0, ""
	}
	_, err := m.open().Put(ctx, path, 1, agentapi.Check)
	wantError(t, err, "canceled")
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.operations["begin"] != 3 || len(m.uploads) != 0 || len(m.objects) != 0 {
		t.Errorf("%v left the uploads %v and the objects %q", m.operations, slices.Collect(maps.Keys(m.uploads)), m.names())
	}
}

// What is allocated in all, the mock's share included, is an upper bound on what is held at any time.
func TestTransfersDoNotGrowWithTheSnapshot(t *testing.T) {
	const size, limit = 64 << 20, 32 << 20
	store, path := newMock(t).open(), snapshotFile(t, size)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	snapshot := must(store.Put(t.Context(), path, 1, agentapi.Check))(t)
	must(0, store.Get(t.Context(), snapshot.Name, path))(t)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > limit {
		t.Errorf("storing and fetching %d MiB allocated %d MiB, want at most %d", size>>20, used>>20, limit>>20)
	}
}
