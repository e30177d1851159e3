//go:build linux

package datadir

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// CopyTo copies the database and the log of a member whose etcd is stopped. The copy is only for reading.
func (d Dir) CopyTo(ctx context.Context, target Dir) error {
	if err := errors.Join(os.MkdirAll(target.WAL(), 0o700), os.MkdirAll(filepath.Dir(target.Database()), 0o700)); err != nil {
		return err
	}
	segments, err := d.segments()
	if err != nil {
		return err
	}
	for i, segment := range segments {
		to := filepath.Join(target.WAL(), filepath.Base(segment))
		// etcd writes only to the last segment, so a link is as good as a copy of the others.
		if i == len(segments)-1 || os.Link(segment, to) != nil {
			if err := copyFile(segment, to); err != nil {
				return err
			}
		}
	}
	// To read the log takes long, and it matters only if there is a choice of databases.
	var log Log
	if received, _ := filepath.Glob(filepath.Join(filepath.Dir(d.Database()), "*.snap.db")); len(received) > 0 {
		if log, err = d.ReadLog(ctx); err != nil {
			return err
		}
	}
	return copyFile(d.CurrentDatabase(log), target.Database())
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
