//go:build linux

package replay

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/backup"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// baseError is a fault of one base, which an earlier base need not have.
type baseError struct{ error }

func (e baseError) Unwrap() error { return e.error }

func corruptBase(format string, args ...any) error {
	return baseError{fmt.Errorf("the snapshot is corrupt: "+format, args...)}
}

// fetchBase downloads and checks a base's snapshot, and returns the revision in the file.
func (j Job) fetchBase(ctx context.Context, base catalog.Base, path string) (int64, error) {
	size, err := j.Folder.Size(ctx, base.Snapshot)
	if err != nil {
		return 0, baseError{err}
	}
	// The download and its copy exist side by side.
	if err := j.Room(2 * size); err != nil {
		return 0, err
	}
	if err := j.Folder.Get(ctx, base.Snapshot, path); err != nil {
		return 0, baseError{err}
	}
	if err := backup.VerifyChecksum(path); err != nil {
		return 0, baseError{err}
	}
	described, err := datadir.ReadDatabase(path)
	if err != nil {
		return 0, baseError{err}
	}
	if described.Revision > j.Point.Revision {
		return 0, baseError{fmt.Errorf("it holds revision %d, which is beyond %s", described.Revision, j.Point)}
	}
	return described.Revision, nil
}

// copyBase fills the database from a snapshot. To change the snapshot in place, bbolt would have to read all of it at
// once to find its free pages.
func (d *database) copyBase(path string) (err error) {
	// bbolt panics on a damaged page, and faults on one beyond the end of the file.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = corruptBase("%v", cause)
		}
	}()
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	source, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return baseError{err}
	}
	defer func() { _ = source.Close() }()
	return source.View(func(tx *bbolt.Tx) error {
		// evict relies on this to stay within the mapping.
		if tx.Size() <= 0 || tx.Size() > info.Size() {
			return corruptBase("it has %d bytes of %d", info.Size(), tx.Size())
		}
		d.source = tx
		defer func() { d.source = nil }()
		// A compaction that was under way is completed here.
		meta := tx.Bucket(metaBucket)
		d.baseCompacted = max(number(meta.Get(finishedCompaction)), number(meta.Get(scheduledCompaction)))
		if err := tx.ForEach(d.copyBucket); err != nil {
			return err
		}
		d.journal.swept = d.journal.size()
		// The open batch points into the source's mapping.
		return d.commit()
	})
}

func (d *database) copyBucket(name []byte, bucket *bbolt.Bucket) error {
	if _, err := d.data.tx.CreateBucketIfNotExists(name); err != nil {
		return corruptBase("%w", err)
	}
	var previous []byte
	return bucket.ForEach(func(key, value []byte) error {
		if bytes.Compare(previous, key) >= 0 {
			return corruptBase("the keys of its bucket %q are out of order", name)
		}
		previous = key
		switch {
		case bytes.Equal(name, keyBucket):
			// The entry that `etcdutl --bump-revision` leaves is empty. Like etcd, this reads it as a put of the key "".
			var kv mvccpb.KeyValue
			if len(key) < revisionSize || len(key) > revisionSize+1 || kv.Unmarshal(value) != nil {
				return corruptBase("its entry %x cannot be read", key)
			}
			return d.add(key, value, &kv)
		case bytes.Equal(name, leaseBucket):
			if err := d.known.bucket(leaseBucket).Put(key, value); err != nil {
				return err
			}
		}
		if err := d.data.bucket(name).Put(key, value); err != nil {
			return err
		}
		return d.spend(len(value))
	})
}
