//go:build linux

// Package durable changes files so that a power cut leaves either the old state or the new one, and leaves the new one
// once the call has returned.
package durable

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces a file, which its owner and a group may read. It reports whether the content changed. It writes nothing
// if it did not, so it then succeeds on a full disk.
func Write(path string, content []byte, group int) (changed bool, err error) {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return false, nil
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o640))
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(content); err != nil {
		return false, err
	}
	if err := file.Chown(-1, group); err != nil {
		return false, err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return false, err
	}
	return true, Sync(filepath.Dir(path))
}

// Rename moves a file or a folder whose content is already on the disk.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return errors.Join(Sync(filepath.Dir(to)), Sync(filepath.Dir(from)))
}

// Remove deletes the files and folders that exist, in order. A power cut can leave a part of a folder.
func Remove(paths ...string) error {
	for _, path := range paths {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := errors.Join(os.RemoveAll(path), Sync(filepath.Dir(path))); err != nil {
			return err
		}
	}
	return nil
}

// Sync puts a file's content or a folder's entries on the disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Settle gives a folder and all that it holds to an owner, and puts it on the disk.
func Settle(root string, user, group int) error {
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return errors.Join(os.Lchown(path, user, group), Sync(path))
	})
	return errors.Join(err, Sync(filepath.Dir(root)))
}
