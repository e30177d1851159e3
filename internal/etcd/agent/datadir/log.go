//go:build linux

package datadir

import (
	"context"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

// Log is the outline of a member's Raft log.
type Log struct {
	ClusterID uint64
	// End is the position of the last entry, committed or not, or of the Raft snapshot that has replaced all entries.
	End agentapi.Position
	// Snapshot is the index of the last Raft snapshot that took effect.
	Snapshot uint64

	// terms holds the first known position of each term in the log.
	terms []agentapi.Position
	// pending is a Raft snapshot that is recorded, but is not yet known to have taken effect.
	pending agentapi.Position
	// hasEntries is false until the first entry, which can have any index because older segments are deleted.
	hasEntries bool
}

// ReadLog verifies the whole log and returns its outline.
func (d Dir) ReadLog(ctx context.Context) (log Log, err error) {
	// A read that meets a write of a running etcd can fail, but damage is still there at the next attempt.
	for range 3 {
		log = Log{}
		if err = d.records(ctx, 0, log.add); err == nil {
			return log, nil
		}
	}
	return Log{}, err
}

func (l *Log) add(record *walpb.Record) (err error) {
	switch record.Type {
	case wal.CrcType:
	case wal.MetadataType:
		var metadata etcdserverpb.Metadata
		err = metadata.Unmarshal(record.Data)
		l.ClusterID = metadata.ClusterID
	case wal.EntryType:
		var entry raftpb.Entry
		if err = entry.Unmarshal(record.Data); err == nil {
			err = l.addEntry(agentapi.Position{Term: entry.Term, Index: entry.Index})
		}
	case wal.SnapshotType:
		var snapshot walpb.Snapshot
		err = snapshot.Unmarshal(record.Data)
		l.pending = agentapi.Position{Term: snapshot.Term, Index: snapshot.Index}
	case wal.StateType:
		var state raftpb.HardState
		// etcd ignores a snapshot until the commit index has reached it.
		if err = state.Unmarshal(record.Data); err == nil && state.Commit >= l.pending.Index {
			l.adoptSnapshot()
		}
	default:
		err = fmt.Errorf("a record has the unknown type %d", record.Type)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

func (l *Log) addEntry(entry agentapi.Position) error {
	if entry.Index == l.pending.Index+1 {
		l.adoptSnapshot()
	}
	if !l.hasEntries {
		l.terms, l.hasEntries = nil, true
	} else if entry.Index > l.End.Index+1 {
		return fmt.Errorf("entry %d follows entry %d", entry.Index, l.End.Index)
	}
	// An entry replaces the one that had its index, and all that came after that.
	for len(l.terms) > 0 && l.terms[len(l.terms)-1].Index >= entry.Index {
		l.terms = l.terms[:len(l.terms)-1]
	}
	if len(l.terms) == 0 || l.terms[len(l.terms)-1].Term != entry.Term {
		l.terms = append(l.terms, entry)
	}
	l.End = entry
	return nil
}

// adoptSnapshot follows Raft: a snapshot replaces the whole log, unless the log has the entry that it ends with.
func (l *Log) adoptSnapshot() {
	snapshot := l.pending
	if snapshot.Index == 0 {
		return
	}
	l.Snapshot, l.pending = max(l.Snapshot, snapshot.Index), agentapi.Position{}
	if term, known := l.term(snapshot.Index); snapshot.Index > l.End.Index || known && term != snapshot.Term {
		l.End, l.terms = snapshot, []agentapi.Position{snapshot}
	}
}

func (l *Log) term(index uint64) (term uint64, known bool) {
	for _, first := range slices.Backward(l.terms) {
		if first.Index <= index {
			return first.Term, true
		}
	}
	return 0, false
}

// Entries passes each entry after an index to visit, in order, and leaves out those that a later term replaced.
// The log must not have changed since ReadLog.
func (d Dir) Entries(ctx context.Context, log Log, after uint64, visit func(raftpb.Entry) error) error {
	next := after + 1
	err := d.records(ctx, next, func(record *walpb.Record) error {
		if record.Type != wal.EntryType {
			return nil
		}
		var entry raftpb.Entry
		if err := entry.Unmarshal(record.Data); err != nil {
			return err
		}
		// Raft gives the same content to all entries that have the same index and term.
		if term, _ := log.term(next); next > log.End.Index || entry.Index != next || entry.Term != term {
			return nil
		}
		next++
		return visit(entry)
	})
	if err == nil && next <= log.End.Index {
		return fmt.Errorf("%w: the database has applied entry %d, and entry %d is missing", ErrDamaged, after, next)
	}
	return err
}
