//go:build linux

package replay

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

// These names are those of etcd's package schema.
var (
	keyBucket, leaseBucket, metaBucket      = []byte("key"), []byte("lease"), []byte("meta")
	finishedCompaction, scheduledCompaction = []byte("finishedCompactRev"), []byte("scheduledCompactRev")
)

const (
	// An entry of the key bucket is stored under its revision, '_' and its number within the revision. One more byte
	// marks a deletion.
	revisionSize = 8 + 1 + 8
	tombstone    = 't'

	// bbolt holds every page that a batch changes in memory.
	batchChanges = 512
	batchBytes   = 4 << 20
	// The kernel maps the neighbours of each page that is read, so a whole batch would make too much resident.
	evictEvery = 64
)

// database is an etcd database under construction. It takes entries in the order of their revisions, and compacts as it goes.
type database struct {
	// data gets its key bucket from the journal at the end.
	data    file
	journal journal
	// known has etcd's record of each lease whose TTL is known.
	known file
	// source is the base while it is being copied.
	source *bbolt.Tx
	// compact is the job's revision to compact up to, and baseCompacted is the base's own.
	compact, baseCompacted int64
	// census is the last one that was applied, or nil.
	census *delta.Record
	// guessed counts the leases that were given guessedTTL.
	guessed int

	changes, bytes int
	pause          func() error
}

func createDatabase(path, scratch string, compact int64, pause func() error) (*database, error) {
	d := &database{compact: compact, pause: pause, journal: journal{pause: pause}}
	err := errors.Join(d.data.create(path, keyBucket, leaseBucket, metaBucket), d.known.create(filepath.Join(scratch, "leases.db"), leaseBucket), d.journal.create(scratch))
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *database) close() {
	d.data.close()
	d.known.close()
	d.journal.close()
}

// apply adds the event that has a given number within its revision.
func (d *database) apply(revision, sub int64, event delta.Record) error {
	at, kv := revisionKey(revision, sub), event.KV
	if event.Kind == delta.Delete {
		at, kv = append(at, tombstone), &mvccpb.KeyValue{Key: kv.Key}
	}
	value, err := kv.Marshal()
	if err != nil {
		return err
	}
	if err := d.add(at, value, kv); err != nil {
		return err
	}
	return d.journal.sweep()
}

// add takes an entry of the key bucket.
func (d *database) add(at, value []byte, kv *mvccpb.KeyValue) error {
	var flags byte
	if len(at) > revisionSize {
		flags |= deletion
	}
	if number(at) <= max(d.compact, d.baseCompacted) {
		flags |= compactable
	}
	if err := d.journal.add(at, value, kv.Key, kv.Lease, flags); err != nil {
		return err
	}
	return d.spend(len(value))
}

// writeKeys fills the key bucket, and keeps every lease that a live key names.
func (d *database) writeKeys() error {
	return d.journal.drain(func(n note, at, value []byte) error {
		entries := d.data.bucket(keyBucket)
		entries.FillPercent = 0.9 // Entries are only appended. etcd uses the same figure.
		if err := entries.Put(at, value); err != nil {
			return err
		}
		if n.has(newest) && n.lease() != 0 {
			if err := d.keepLease(n.lease()); err != nil {
				return err
			}
		}
		return d.spend(len(value))
	})
}

// spend counts a change of some bytes, and ends the batch if that fills it.
func (d *database) spend(bytes int) error {
	d.changes, d.bytes = d.changes+1, d.bytes+bytes
	if d.changes >= batchChanges || d.bytes >= batchBytes {
		return d.commit()
	}
	if d.changes%evictEvery == 0 {
		d.evict()
	}
	return nil
}

func (d *database) commit() error {
	if err := errors.Join(d.data.commit(), d.known.commit()); err != nil {
		return err
	}
	d.changes, d.bytes = 0, 0
	d.evict()
	return d.pause()
}

func (d *database) evict() {
	evict(d.data.tx)
	evict(d.known.tx)
	if d.source != nil {
		evict(d.source)
	}
}

// finish writes the leases, the keys and the compaction, closes the database and makes a snapshot of its file.
func (d *database) finish(revision int64) error {
	if err := d.applyCensus(); err != nil {
		return err
	}
	if err := d.writeKeys(); err != nil {
		return err
	}
	// etcd also takes its revision from these, if the compaction has removed the newest entry.
	if compacted := max(min(d.compact, revision), d.baseCompacted); compacted > 0 {
		meta, at := d.data.bucket(metaBucket), revisionKey(compacted, 0)
		if err := errors.Join(meta.Put(finishedCompaction, at), meta.Put(scheduledCompaction, at)); err != nil {
			return err
		}
	}
	if err := d.commit(); err != nil {
		return err
	}
	path := d.data.db.Path()
	d.close()
	return appendChecksum(path, d.pause)
}

func appendChecksum(path string, pause func() error) (err error) {
	snapshot, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	sum := sha256.New()
	for err == nil {
		if _, err = io.CopyN(sum, snapshot, batchBytes); errors.Is(err, io.EOF) {
			_, err = snapshot.Write(sum.Sum(nil))
			return err
		} else if err == nil {
			err = pause()
		}
	}
	return err
}

func revisionKey(revision, sub int64) []byte {
	at := binary.BigEndian.AppendUint64(make([]byte, 0, revisionSize+1), uint64(revision))
	return binary.BigEndian.AppendUint64(append(at, '_'), uint64(sub))
}

func encode(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// number reads a lease's ID, or the main part of a revision. It is 0 for a key that is absent.
func number(encoded []byte) int64 {
	if len(encoded) < 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(encoded))
}
