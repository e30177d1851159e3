//go:build linux

package datadir

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
)

// Database describes a member's database file, or a snapshot.
type Database struct {
	// Revision is the one that etcd would report if it started on the file.
	Revision int64
	// NewestKey is the revision of the last change that the file holds, which is what etcdutl calls its revision.
	// It is less than Revision once a compaction has removed that change.
	NewestKey int64
	// Applied is the index of the last Raft entry that the file reflects.
	Applied uint64
}

// ReadDatabase fails if etcd has the file open. It touches only a few pages, however large the file is.
func ReadDatabase(path string) (database Database, err error) {
	// bbolt panics on a damaged page, and faults on one beyond the end of the file.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the database is corrupt: %v", cause)
		}
	}()
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return Database{}, fmt.Errorf("cannot read the database: %w", err)
	}
	defer func() { _ = db.Close() }()
	err = db.View(func(tx *bbolt.Tx) error {
		keys, meta := tx.Bucket([]byte("key")), tx.Bucket([]byte("meta"))
		if keys == nil || meta == nil {
			return errors.New("the file is not a database of etcd")
		}
		newest, _ := keys.Cursor().Last()
		database.NewestKey = int64(number(newest))
		finished, scheduled := number(meta.Get([]byte("finishedCompactRev"))), number(meta.Get([]byte("scheduledCompactRev")))
		// This is how etcd's mvcc store restores its revision, which starts at 1.
		database.Revision = max(1, database.NewestKey, int64(finished), int64(scheduled))
		database.Applied = number(meta.Get([]byte("consistent_index")))
		return nil
	})
	return database, err
}

// number reads an index, or the main part of a revision. It is 0 for a key that is absent.
func number(encoded []byte) uint64 {
	if len(encoded) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(encoded)
}
