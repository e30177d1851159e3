//go:build linux

package rebuild

import (
	"context"
	"errors"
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
	copied, data := datadir.Dir(filepath.Join(w.Scratch, "copy")), datadir.Dir(filepath.Join(w.Scratch, "data"))
	// Two copies of the database exist at a time.
	if err := NeedRoom(filepath.Dir(w.Scratch), 2*datadir.SizeOf(member.Database())); err != nil {
		return log, err
	}
	err = w.inScratch(func() error {
		if err := pause(func() error { return member.CopyTo(ctx, copied) }); err != nil {
			return err
		}
		if log, err = copied.ReadLog(ctx); err != nil {
			return err
		}
		size, err := w.transplant(ctx, copied, log, data)
		if err := errors.Join(err, os.RemoveAll(string(copied))); err != nil {
			return err
		}
		return w.trial(ctx, data, size, func(ctx context.Context, config clientv3.Config) error {
			_, err := snapshot.SaveWithVersion(ctx, zap.NewNop(), config, target)
			return err
		})
	})
	return log, err
}

// transplant makes a new cluster's data from an old member's, and returns the size that its database may reach.
func (w Workshop) transplant(ctx context.Context, old datadir.Dir, log datadir.Log, data datadir.Dir) (size int64, err error) {
	database, err := datadir.ReadDatabase(old.Database())
	if err != nil {
		return 0, err
	}
	unapplied := func(visit func(request []byte) error) error {
		return old.Entries(ctx, log, database.Applied, func(entry raftpb.Entry) error {
			if !changesData(entry) {
				return nil
			}
			return visit(entry.Data)
		})
	}
	var requests int64
	if err := unapplied(func(request []byte) error { requests += int64(len(request)); return nil }); err != nil {
		return 0, err
	}
	// Each request goes into the new log, the new database and the snapshot.
	if err := NeedRoom(w.Scratch, datadir.SizeOf(old.Database())+3*requests); err != nil {
		return 0, err
	}
	if err := w.found(ctx, old.Database(), data, "salvage", "--skip-hash-check"); err != nil {
		return 0, err
	}
	return datadir.SizeOf(old.Database()) + requests, commit(data, unapplied)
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
func commit(data datadir.Dir, requests func(visit func([]byte) error) error) (err error) {
	log, err := wal.Open(zap.NewNop(), data.WAL(), walpb.Snapshot{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	log.SetUnsafeNoFsync()
	// The log holds only the entry that adds the member.
	_, state, _, err := log.ReadAll()
	if err != nil {
		return err
	}
	return requests(func(request []byte) error {
		state.Commit++
		return log.Save(state, []raftpb.Entry{{Term: state.Term, Index: state.Commit, Data: request}})
	})
}
