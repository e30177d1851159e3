//go:build linux

package rebuild

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/snapshot"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
)

// Pause runs work while the member's etcd is stopped.
type Pause func(work func() error) error

// Salvage writes a snapshot of all that a member's log holds, and returns the outline of that log. Entries that are not
// known to be committed count too: the lost leader may have acknowledged them, and not lived to say so.
//
// The member's database becomes that of a new cluster of one, and the requests that it had not applied become that
// cluster's log. Nothing of the old membership comes along. etcd's --force-new-cluster keeps it, and so fails for a
// learner, for a member that was removed, and for a log that ends before the member was added.
func (w Workshop) Salvage(ctx context.Context, member datadir.Dir, pause Pause, target string) (log datadir.Log, err error) {
	database, requests := filepath.Join(w.Scratch, "db"), filepath.Join(w.Scratch, "requests")
	data := datadir.Dir(filepath.Join(w.Scratch, "data"))
	// Two copies of the database exist at a time.
	if err := NeedRoom(filepath.Dir(w.Scratch), 2*sizeOf(member.Database())); err != nil {
		return log, err
	}
	err = w.inScratch(func() error {
		err := pause(func() (err error) {
			log, err = copyMember(ctx, member, database, requests)
			return err
		})
		if err != nil {
			return err
		}
		size := sizeOf(database) + sizeOf(requests)
		if err := NeedRoom(w.Scratch, size+sizeOf(requests)); err != nil {
			return err
		}
		if err := w.found(ctx, database, data, "salvage", "--skip-hash-check"); err != nil {
			return err
		}
		if err := errors.Join(os.Remove(database), commit(data, requests), os.Remove(requests)); err != nil {
			return err
		}
		return w.trial(ctx, data, size, func(ctx context.Context, config clientv3.Config) error {
			_, err := snapshot.SaveWithVersion(ctx, zap.NewNop(), config, target)
			return err
		})
	})
	return log, err
}

// copyMember copies a member's database, and the requests in its log that the database has not applied.
func copyMember(ctx context.Context, member datadir.Dir, database, requests string) (datadir.Log, error) {
	log, err := member.ReadLog(ctx)
	if err != nil {
		return log, err
	}
	if err := copyFile(member.CurrentDatabase(log), database); err != nil {
		return log, err
	}
	copied, err := datadir.ReadDatabase(database)
	if err != nil {
		return log, err
	}
	file, err := os.Create(requests)
	if err != nil {
		return log, err
	}
	buffer := bufio.NewWriter(file)
	encoder := gob.NewEncoder(buffer)
	err = member.Entries(ctx, log, copied.Applied, func(entry raftpb.Entry) error {
		if !changesData(entry) {
			return nil
		}
		return encoder.Encode(entry.Data)
	})
	return log, errors.Join(err, buffer.Flush(), file.Close())
}

// changesData is false for an entry about the old cluster's members or versions, and for a new leader's empty entry.
func changesData(entry raftpb.Entry) bool {
	var request etcdserverpb.InternalRaftRequest
	// What does not parse is a request of the v2 API, in which etcd 3.5 publishes a member's name.
	if entry.Type != raftpb.EntryNormal || len(entry.Data) == 0 || request.Unmarshal(entry.Data) != nil {
		return false
	}
	return request.V2 == nil && request.ClusterMemberAttrSet == nil && request.ClusterVersionSet == nil && request.DowngradeInfoSet == nil
}

// commit appends requests to the log of a cluster that has never run, as committed entries.
func commit(data datadir.Dir, requests string) (err error) {
	file, err := os.Open(requests)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	log, err := wal.Open(zap.NewNop(), data.WAL(), walpb.Snapshot{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	log.SetUnsafeNoFsync()
	// The log holds only the entry that adds the member.
	_, state, _, err := log.ReadAll()
	for decoder := gob.NewDecoder(file); err == nil; {
		entry := raftpb.Entry{Term: state.Term, Index: state.Commit + 1}
		if err = decoder.Decode(&entry.Data); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			state.Commit++
			err = log.Save(state, []raftpb.Entry{entry})
		}
	}
	return err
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
