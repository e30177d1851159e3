//go:build linux

package replay

import (
	"os"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// file is a new bbolt file with an open transaction. It is never synced, since nothing reads it after a crash.
type file struct {
	db *bbolt.DB
	tx *bbolt.Tx
}

func (f *file) create(path string, buckets ...[]byte) (err error) {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	f.db, err = bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
	if err != nil {
		return err
	}
	if f.tx, err = f.db.Begin(true); err != nil {
		return err
	}
	for _, name := range buckets {
		if _, err := f.tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return nil
}

// bucket is valid until the next commit.
func (f *file) bucket(name []byte) *bbolt.Bucket { return f.tx.Bucket(name) }

// commit also begins the next transaction.
func (f *file) commit() (err error) {
	if err := f.tx.Commit(); err != nil {
		return err
	}
	f.tx, err = f.db.Begin(true)
	return err
}

// close discards the open transaction. It may be called twice, and after create has failed.
func (f *file) close() {
	if f.tx != nil {
		_ = f.tx.Rollback()
	}
	if f.db != nil {
		_ = f.db.Close()
	}
}

// evict takes the pages that a transaction has read out of the process's resident memory. They stay in the page cache,
// and slices that point into them stay valid.
func evict(tx *bbolt.Tx) {
	// A failure costs only memory.
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
}
