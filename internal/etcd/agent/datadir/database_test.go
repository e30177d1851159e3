//go:build linux

package datadir

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
)

func writeDatabase(t *testing.T, path string, newestKey uint64, meta map[string]uint64) {
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	check(t, err)
	check(t, db.Update(func(tx *bbolt.Tx) error {
		keys, _ := tx.CreateBucket([]byte("key"))
		values, _ := tx.CreateBucket([]byte("meta"))
		for name, value := range meta {
			check(t, values.Put([]byte(name), binary.BigEndian.AppendUint64(nil, value)))
		}
		return keys.Put(binary.BigEndian.AppendUint64(nil, newestKey), nil)
	}))
	check(t, db.Close())
}

func TestTheRevisionCountsCompactions(t *testing.T) {
	for want, meta := range map[int64]map[string]uint64{
		7: {"finishedCompactRev": 3, "scheduledCompactRev": 3},
		8: {"finishedCompactRev": 8},
		9: {"finishedCompactRev": 3, "scheduledCompactRev": 9},
	} {
		path := filepath.Join(t.TempDir(), "db")
		writeDatabase(t, path, 7, meta)
		if got, err := ReadDatabase(path); err != nil || got != (Database{Revision: want, NewestKey: 7}) {
			t.Errorf("with %v: got %+v, %v; want the revision %d", meta, got, err, want)
		}
	}
}

func TestATruncatedDatabaseIsAnErrorAndNoCrash(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	writeDatabase(t, path, 7, nil)
	check(t, os.Truncate(path, 2*int64(os.Getpagesize())))
	if got, err := ReadDatabase(path); err == nil {
		t.Errorf("got %+v and no error", got)
	}
}

func TestADatabaseFromTheLeaderCountsUntilTheOwnOneHasCaughtUp(t *testing.T) {
	for applied, want := range map[uint64]string{15: "0000000000000010.snap.db", 16: "db"} {
		dir := Dir(t.TempDir())
		writeDatabase(t, dir.Database(), 1, map[string]uint64{"consistent_index": applied})
		writeDatabase(t, filepath.Join(dir.Member(), "snap", "0000000000000010.snap.db"), 1, nil)
		if got := filepath.Base(dir.CurrentDatabase(Log{Snapshot: 16})); got != want {
			t.Errorf("at entry %d the database is %s; want %s", applied, got, want)
		}
	}
}
