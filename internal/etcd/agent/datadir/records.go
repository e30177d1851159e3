//go:build linux

package datadir

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
)

// ErrDamaged is the error of a log that fails its checksums, or that lacks a part.
var ErrDamaged = errors.New("the log is damaged")

// records passes the records of the log to visit, and verifies the chain of checksums that runs through the segments.
// It leaves out the segments that hold only entries before an index.
func (d Dir) records(ctx context.Context, from uint64, visit func(*walpb.Record) error) error {
	paths, err := d.segments()
	if !d.HasData() {
		return errors.New("this machine holds no member")
	} else if err != nil {
		return err
	}
	for i, path := range slices.Backward(paths) {
		var sequence, first uint64
		if _, err := fmt.Sscanf(filepath.Base(path), "%016x-%016x.wal", &sequence, &first); err == nil && first <= from {
			paths = paths[i:]
			break
		}
	}
	// A running etcd deletes old segments, but those that are open stay readable.
	var files []*os.File
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		files = append(files, file)
	}
	var crc uint32
	for i, file := range files {
		decoder := wal.NewDecoder(fileutil.NewFileReader(file))
		for {
			var record walpb.Record
			err := decoder.Decode(&record)
			if errors.Is(err, io.EOF) || i == len(files)-1 && isTorn(err, file, decoder.LastOffset()) {
				break
			}
			if err == nil && record.Type == wal.CrcType {
				// The first segment's checksum has nothing to match.
				if i > 0 {
					err = record.Validate(crc)
				}
				decoder.UpdateCRC(record.Crc)
			}
			if err != nil {
				return fmt.Errorf("%w in %s at byte %d: %w", ErrDamaged, filepath.Base(file.Name()), decoder.LastOffset(), err)
			}
			if err := errors.Join(ctx.Err(), visit(&record)); err != nil {
				return err
			}
		}
		// etcd gives a segment its name only once its first records are on the disk.
		if decoder.LastOffset() == 0 {
			return fmt.Errorf("%w: %s has no records", ErrDamaged, filepath.Base(file.Name()))
		}
		crc = decoder.LastCRC()
	}
	return nil
}

// isTorn reports whether the record at an offset is a write that was cut short, which etcd drops when it starts.
// The decoder says the same of any record that claims to end beyond the file. A record's length is aligned so that it
// cannot be torn, so one that no request can have is damage.
func isTorn(err error, file *os.File, offset int64) bool {
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		return false
	}
	var frame [8]byte
	if _, err := file.ReadAt(frame[:], offset); err != nil {
		return true
	}
	const lengthBits = 1<<56 - 1
	return binary.LittleEndian.Uint64(frame[:])&lengthBits <= uint64(wal.SegmentSizeBytes)
}
