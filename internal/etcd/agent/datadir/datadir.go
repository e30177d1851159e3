//go:build linux

// Package datadir reads the files of an etcd member, whether or not etcd runs. It holds one record in memory at a time.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
)

// Dir is the folder that etcd's --data-dir names.
type Dir string

// Member is the folder that holds all of the member's files.
func (d Dir) Member() string { return filepath.Join(string(d), "member") }

// WAL is the folder of the write-ahead log.
func (d Dir) WAL() string { return filepath.Join(d.Member(), "wal") }

// Database is the member's database file.
func (d Dir) Database() string { return filepath.Join(d.Member(), "snap", "db") }

// SizeOf returns the size of a database or a snapshot in bytes, or 0 if that cannot be found out.
func SizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0 // Whatever opens the file reports the error.
	}
	return info.Size()
}

// CurrentDatabase is the file that etcd would start from. A database that came from the leader has a name of its own
// until etcd has put it in place, which a crash can prevent.
func (d Dir) CurrentDatabase(log Log) string {
	received := filepath.Join(d.Member(), "snap", fmt.Sprintf("%016x.snap.db", log.Snapshot))
	if !fileutil.Exist(received) {
		return d.Database()
	}
	if own, err := ReadDatabase(d.Database()); err == nil && own.Applied >= log.Snapshot {
		return d.Database()
	}
	return received
}

// HasData reports whether the folder holds a member, by etcd's own test. A folder that cannot be listed may hold one.
func (d Dir) HasData() bool {
	segments, err := d.segments()
	return len(segments) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist)
}

// segments returns the files of the log, oldest first.
func (d Dir) segments() (paths []string, err error) {
	entries, err := os.ReadDir(d.WAL())
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".wal") {
			paths = append(paths, filepath.Join(d.WAL(), entry.Name()))
		}
	}
	return paths, err
}

// ClusterID returns the ID of the member's cluster, or 0 if there is no log or it cannot be read.
func (d Dir) ClusterID() uint64 {
	segments, _ := d.segments()
	for _, path := range segments {
		if id := clusterID(path); id != 0 {
			return id
		}
	}
	return 0
}

// clusterID reads the two records that every segment begins with: the checksum so far, and the metadata.
func clusterID(segment string) uint64 {
	file, err := os.Open(segment)
	if err != nil {
		return 0
	}
	defer func() { _ = file.Close() }()
	decoder := wal.NewDecoder(fileutil.NewFileReader(file))
	var record walpb.Record
	if decoder.Decode(&record) != nil || record.Type != wal.CrcType {
		return 0
	}
	decoder.UpdateCRC(record.Crc)
	var metadata etcdserverpb.Metadata
	if decoder.Decode(&record) != nil || record.Type != wal.MetadataType || metadata.Unmarshal(record.Data) != nil {
		return 0
	}
	return metadata.ClusterID
}
