//go:build linux

package replay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/lease/leasepb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/backup"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

var _ Folder = (*backup.Store)(nil)

const history catalog.History = 7

// folder is a Folder in memory. An object whose content is nil is listed, but cannot be fetched.
type folder struct {
	t       *testing.T
	objects map[string][]byte
}

func newFolder(t *testing.T) folder { return folder{t, map[string][]byte{}} }

func (f folder) Catalog(context.Context) (*catalog.Catalog, error) {
	var content catalog.Catalog
	for name := range f.objects {
		content.Add(name)
	}
	return &content, nil
}

func (f folder) Size(_ context.Context, name string) (int64, error) {
	return int64(len(f.objects[name])), nil
}

func (f folder) Get(_ context.Context, name, path string) error {
	if f.objects[name] == nil {
		return errors.New("access is denied")
	}
	return os.WriteFile(path, f.objects[name], 0o600)
}

func (f folder) GetDelta(ctx context.Context, d catalog.Delta, path string) error {
	return f.Get(ctx, d.Name(), path)
}

func (f folder) flip(name string) { f.objects[name][len(f.objects[name])/2] ^= 1 }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// timeOf is when a revision of the tests is written.
func timeOf(revision int64) catalog.Instant {
	return catalog.Instant(1_800_000_000_000 + revision*10_000)
}

func begin(revision int64) delta.Record {
	return delta.Record{Kind: delta.Revision, Revision: revision, Written: delta.Interval{After: timeOf(revision) - 100, By: timeOf(revision)}}
}

func put(revision int64, key string, lease int64) delta.Record {
	return delta.Record{Kind: delta.Put, KV: &mvccpb.KeyValue{Key: []byte(key), ModRevision: revision, Lease: lease}}
}

func remove(key string) delta.Record {
	return delta.Record{Kind: delta.Delete, KV: &mvccpb.KeyValue{Key: []byte(key)}}
}

// leases takes pairs of an ID and a TTL.
func leases(kind delta.Kind, pairs ...int64) delta.Record {
	record := delta.Record{Kind: kind}
	for pair := range slices.Chunk(pairs, 2) {
		record.Leases = append(record.Leases, delta.Lease{ID: pair[0], TTL: pair[1]})
	}
	return record
}

// puts returns revisions that each put a key of their own.
func puts(first, last int64) (records []delta.Record) {
	for revision := first; revision <= last; revision++ {
		records = append(records, begin(revision), put(revision, fmt.Sprint("k", revision), 0))
	}
	return records
}

func (f folder) addDelta(records ...delta.Record) string { return f.addDeltaOf(history, records...) }

func (f folder) addDeltaOf(of catalog.History, records ...delta.Record) string {
	var content bytes.Buffer
	writer := delta.NewWriter()
	writer.Begin(&content, of, records[0].Revision)
	for _, record := range records {
		check(f.t, writer.Write(record))
	}
	d, err := writer.End()
	check(f.t, err)
	f.objects[d.Name()] = content.Bytes()
	return d.Name()
}

// addBase stores a snapshot that holds some records, under a name with any revision. Each edit may change it further.
func (f folder) addBase(named int64, records []delta.Record, edits ...func(*bbolt.Tx) error) string {
	path := filepath.Join(f.t.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
	check(f.t, err)
	check(f.t, db.Update(func(tx *bbolt.Tx) (err error) {
		for _, name := range []string{"key", "lease", "meta", "alarm", "authUsers"} {
			_, failed := tx.CreateBucket([]byte(name))
			err = errors.Join(err, failed)
		}
		var revision, sub int64
		for _, record := range records {
			if record.Kind == delta.Revision {
				revision, sub = record.Revision, 0
			} else if record.KV != nil {
				at := revisionKey(revision, sub)
				if sub++; record.Kind == delta.Delete {
					at = append(at, 't')
				}
				value, _ := record.KV.Marshal()
				err = errors.Join(err, tx.Bucket(keyBucket).Put(at, value))
			}
			for _, lease := range record.Leases {
				err = errors.Join(err, tx.Bucket(leaseBucket).Put(encode(lease.ID), leaseRecord(lease.ID, lease.TTL)))
			}
		}
		for _, edit := range edits {
			err = errors.Join(err, edit(tx))
		}
		return err
	}))
	check(f.t, db.Close())
	content, err := os.ReadFile(path)
	check(f.t, err)
	name := catalog.SnapshotName{Time: timeOf(named).Time().Truncate(time.Second), Revision: named, Reason: "scheduled"}.String()
	f.objects[name] = withChecksum(content)
	f.objects[catalog.Base{History: history, Snapshot: name, Time: timeOf(named)}.Name()] = []byte{}
	return name
}

func withChecksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

func set(bucket string, key, value []byte) func(*bbolt.Tx) error {
	return func(tx *bbolt.Tx) error { return tx.Bucket([]byte(bucket)).Put(key, value) }
}

func (f folder) job(revision int64) Job {
	return Job{Folder: f, Point: catalog.Point{History: history, Revision: revision}, Scratch: filepath.Join(f.t.TempDir(), "scratch"), Room: func(int64) error { return nil }}
}

// outcome is a job's result, and the content of its snapshot.
type outcome struct {
	Result
	t    *testing.T
	err  error
	size int64
	// entries has 4.1=a for a put and 4.1-a for a deletion, leases has ID:TTL, and others has bucket/key.
	entries, leases, others []string
	compacted               int64
}

func run(t *testing.T, job Job) outcome {
	t.Helper()
	o, target := outcome{t: t}, filepath.Join(t.TempDir(), "target.db")
	o.Result, o.err = job.Run(t.Context(), target)
	if _, err := os.Stat(job.Scratch); err == nil {
		t.Error("the scratch folder is left")
	}
	if _, err := os.Stat(target); o.err != nil {
		if err == nil {
			t.Error("a job that failed has left its target")
		}
		return o
	}
	check(t, backup.VerifyChecksum(target))
	db, err := bbolt.Open(target, 0, &bbolt.Options{ReadOnly: true})
	check(t, err)
	defer func() { _ = db.Close() }()
	check(t, db.View(func(tx *bbolt.Tx) error {
		for err := range tx.Check() {
			t.Error(err)
		}
		meta := tx.Bucket(metaBucket)
		if o.size, o.compacted = tx.Size(), number(meta.Get(finishedCompaction)); number(meta.Get(scheduledCompaction)) != o.compacted {
			t.Error("a compaction is scheduled and not finished")
		}
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(key, value []byte) error { return o.note(string(name), key, value) })
		})
	}))
	return o
}

func (o *outcome) note(bucket string, key, value []byte) (err error) {
	switch bucket {
	case "key":
		var kv mvccpb.KeyValue
		sign := "="
		if err = kv.Unmarshal(value); len(key) > revisionSize {
			sign = "-"
		}
		o.entries = append(o.entries, fmt.Sprintf("%d.%d%s%s", number(key), number(key[9:]), sign, kv.Key))
	case "lease":
		var lease leasepb.Lease
		err = lease.Unmarshal(value)
		o.leases = append(o.leases, fmt.Sprintf("%d:%d", lease.ID, lease.TTL))
	default:
		o.others = append(o.others, bucket+"/"+string(key))
	}
	return err
}

func (o outcome) want(what string, got []string, want string) {
	o.t.Helper()
	check(o.t, o.err)
	if strings.Join(got, " ") != want {
		o.t.Errorf("the %s are %q; want %q", what, got, want)
	}
}

// wantPuts expects what puts(2, last) makes, and one warning with each text.
func (o outcome) wantPuts(last int64, warnings ...string) {
	o.t.Helper()
	var want []string
	for revision := int64(2); revision <= last; revision++ {
		want = append(want, fmt.Sprintf("%d.0=k%d", revision, revision))
	}
	if o.want("entries", o.entries, strings.Join(want, " ")); o.Revision != last {
		o.t.Errorf("the revision is %d; want %d", o.Revision, last)
	}
	o.wantWarnings(warnings...)
}

func (o outcome) wantWarnings(texts ...string) {
	o.t.Helper()
	if !slices.EqualFunc(o.Warnings, texts, strings.Contains) {
		o.t.Errorf("the warnings are %q; want one with each of %q", o.Warnings, texts)
	}
}

func (o outcome) wantError(corrupt bool, texts ...string) {
	o.t.Helper()
	for _, text := range texts {
		if o.err == nil || !strings.Contains(o.err.Error(), text) {
			o.t.Errorf("got the error %v; want one with %q", o.err, text)
		}
	}
	if errors.Is(o.err, delta.ErrCorrupt) != corrupt {
		o.t.Errorf("got the error %v; want that it wraps ErrCorrupt: %t", o.err, corrupt)
	}
}
