//go:build linux

package datadir

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

func init() { wal.SegmentSizeBytes = 64 << 10 }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writer makes a log with etcd's own code.
type writer struct {
	Dir
	t   *testing.T
	log *wal.WAL
}

func newWriter(t *testing.T) writer {
	dir := Dir(t.TempDir())
	metadata, _ := (&etcdserverpb.Metadata{NodeID: 1, ClusterID: 0xc1}).Marshal()
	log, err := wal.Create(zap.NewNop(), dir.WAL(), metadata)
	check(t, err)
	log.SetUnsafeNoFsync()
	t.Cleanup(func() { _ = log.Close() })
	return writer{dir, t, log}
}

// entries appends entries of about a kilobyte each.
func (w writer) entries(term, first, last uint64) {
	for index := first; index <= last; index++ {
		data := fmt.Appendf(nil, "entry %d. %s", index, strings.Repeat("x", 1000))
		if err := w.log.Save(raftpb.HardState{}, []raftpb.Entry{{Term: term, Index: index, Data: data}}); err != nil {
			w.t.Error(err)
		}
	}
}

func (w writer) commit(index uint64) {
	check(w.t, errors.Join(w.log.Save(raftpb.HardState{Term: 9, Commit: index}, nil), w.log.Sync()))
}

func (w writer) snapshot(term, index uint64) {
	check(w.t, w.log.SaveSnapshot(walpb.Snapshot{Term: term, Index: index, ConfState: &raftpb.ConfState{}}))
}

func TestTheLogEndsWhereRaftWouldSay(t *testing.T) {
	for name, c := range map[string]struct {
		write   func(writer)
		applied uint64
		// end and rest give positions as term/index.
		end, rest string
	}{
		"uncommitted entries":                     {func(w writer) { w.entries(1, 1, 3); w.commit(1) }, 1, "1/3", "1/2 1/3"},
		"a later term's shorter log":              {func(w writer) { w.entries(1, 1, 5); w.entries(2, 3, 3) }, 1, "2/3", "1/2 2/3"},
		"replaced entries beyond the applied one": {func(w writer) { w.entries(1, 1, 5); w.entries(2, 3, 3) }, 3, "2/3", ""},
		"an older term that comes back":           {func(w writer) { w.entries(1, 1, 1); w.entries(3, 2, 4); w.entries(2, 2, 3) }, 1, "2/3", "2/2 2/3"},
		"the member's own snapshot":               {func(w writer) { w.entries(1, 1, 4); w.snapshot(1, 2); w.commit(3) }, 2, "1/4", "1/3 1/4"},
		"the leader's snapshot":                   {func(w writer) { w.entries(1, 1, 2); w.snapshot(2, 50); w.commit(50) }, 50, "2/50", ""},
		"entries after the leader's snapshot":     {func(w writer) { w.entries(1, 1, 2); w.snapshot(2, 50); w.entries(2, 51, 51); w.commit(51) }, 50, "2/51", "2/51"},
		"a snapshot that contradicts the log":     {func(w writer) { w.entries(1, 1, 5); w.snapshot(2, 3); w.commit(3) }, 3, "2/3", ""},
		"a snapshot that never took effect":       {func(w writer) { w.entries(1, 1, 2); w.commit(1); w.snapshot(2, 50) }, 1, "1/2", "1/2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWriter(t)
			c.write(w)
			log, err := w.ReadLog(t.Context())
			check(t, err)
			var rest []string
			check(t, w.Entries(t.Context(), log, c.applied, func(entry raftpb.Entry) error {
				rest = append(rest, fmt.Sprint(entry.Term, "/", entry.Index))
				return nil
			}))
			if end := fmt.Sprint(log.End.Term, "/", log.End.Index); end != c.end || strings.Join(rest, " ") != c.rest {
				t.Errorf("the log ends at %s, with %v still to apply; want %s and [%s]", end, rest, c.end, c.rest)
			}
		})
	}
}

// edit changes the segment that holds an entry. at is where the entry's data begins.
func (w writer) edit(index int, change func(content []byte, at int) []byte) {
	segments, _ := w.segments()
	for _, path := range segments {
		content, err := os.ReadFile(path)
		check(w.t, err)
		if at := bytes.Index(content, fmt.Appendf(nil, "entry %d.", index)); at >= 0 {
			if content = change(content, at); content == nil {
				check(w.t, os.Remove(path))
			} else {
				check(w.t, os.WriteFile(path, content, 0o600))
			}
		}
	}
}

func TestOnlyATornEndIsNotDamage(t *testing.T) {
	flip := func(content []byte, at int) []byte { content[at+20] ^= 1; return content }
	tear := func(content []byte, at int) []byte { clear(content[at:]); return content }
	cut := func(content []byte, at int) []byte { return content[:at] }
	remove := func([]byte, int) []byte { return nil }
	lengthen := func(content []byte, at int) []byte {
		// Before the data come the record's type, and before that the eight bytes of its length.
		start := at - at%8
		for content[start] != 8 || content[start+1] != byte(wal.EntryType) || content[start-2] != 0 {
			start -= 8
		}
		content[start-3] ^= 1
		return content
	}
	// The log has four segments. An end of 0 stands for damage.
	for name, c := range map[string]struct {
		index  int
		change func([]byte, int) []byte
		end    uint64
	}{
		"a torn last write":            {220, tear, 219},
		"a file that ends early":       {220, cut, 219},
		"a deleted oldest segment":     {1, remove, 220},
		"a bit in the oldest segment":  {5, flip, 0},
		"a bit in the last entry":      {220, flip, 0},
		"a bit in a length":            {215, lengthen, 0},
		"zeros in an earlier segment":  {100, tear, 0},
		"a short earlier segment":      {100, cut, 0},
		"a segment missing in between": {100, remove, 0},
		"a last segment of zeros":      {220, func(content []byte, _ int) []byte { return tear(content, 0) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWriter(t)
			w.entries(1, 1, 220)
			w.edit(c.index, c.change)
			log, err := w.ReadLog(t.Context())
			if log.End.Index != c.end || errors.Is(err, ErrDamaged) != (c.end == 0) {
				t.Errorf("the log ends at %d, with the error %v; want %d", log.End.Index, err, c.end)
			}
			if id := w.ClusterID(); id != 0xc1 {
				t.Errorf("the cluster is %x; want c1", id)
			}
		})
	}
}

func TestACopyHasEveryEntryAndDoesNotFollowTheMember(t *testing.T) {
	w, copied := newWriter(t), Dir(t.TempDir())
	writeDatabase(t, w.Database(), 1, nil)
	w.entries(1, 1, 200)
	w.entries(2, 100, 230)
	check(t, w.CopyTo(t.Context(), copied))
	w.entries(2, 231, 300)
	log, err := copied.ReadLog(t.Context())
	check(t, err)
	for applied := range uint64(231) {
		next := applied + 1
		check(t, copied.Entries(t.Context(), log, applied, func(entry raftpb.Entry) error {
			if entry.Index != next || (entry.Term == 2) != (next >= 100) {
				return fmt.Errorf("got entry %d of term %d in place of entry %d", entry.Index, entry.Term, next)
			}
			next++
			return nil
		}))
		if next != 231 {
			t.Fatalf("the entries after %d end before %d; want 231", applied, next)
		}
	}
}

func TestEntriesThatAreGoneAreDamage(t *testing.T) {
	w := newWriter(t)
	w.entries(1, 1, 100)
	w.edit(1, func([]byte, int) []byte { return nil })
	log, err := w.ReadLog(t.Context())
	check(t, err)
	if err := w.Entries(t.Context(), log, 5, func(raftpb.Entry) error { return nil }); !errors.Is(err, ErrDamaged) {
		t.Errorf("got the error %v; want %v", err, ErrDamaged)
	}
}

func TestTheLogCanBeReadWhileItGrows(t *testing.T) {
	w := newWriter(t)
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.entries(1, 1, 2000)
	}()
	defer func() { <-done }()
	for seen := (agentapi.Position{}); seen.Index < 2000 && !t.Failed(); runtime.Gosched() {
		log, err := w.ReadLog(t.Context())
		if err != nil || log.End.Index < seen.Index {
			t.Fatalf("after entry %d the log ends at %d, with the error %v", seen.Index, log.End.Index, err)
		}
		seen = log.End
	}
}
