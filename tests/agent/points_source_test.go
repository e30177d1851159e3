//go:build linux

package agent_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/stream"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// moment is what the source held at one revision.
type moment struct {
	revision, compacted int64
	hash                uint32
	keys                []*mvccpb.KeyValue
	// These are set only if nothing was written until the bucket had caught up. The source then had this revision at that
	// time, and its leases went from the first list to the second, since one without keys expires without a revision.
	time                      catalog.Instant
	leasesBefore, leasesAfter []int64
}

// source is a cluster with a recorder on each member, which takes random writes and notes its moments.
type source struct {
	t       *testing.T
	random  *rand.Rand
	folder  diskFolder
	members []*member
	history catalog.History
	// stopRecording returns once the recorders have ended.
	stopRecording func()

	// ttls has every lease that was ever asked for, and ended those that were revoked or left to expire.
	ttls    map[int64]int64
	ended   map[int64]bool
	leases  []int64
	moments []moment
}

func startThree(t *testing.T, programs string) (members []*member) {
	var peers []string
	for _, name := range []string{"a", "b", "c"} {
		m := newMember(t, programs, name, map[string]string{"unsafe-no-fsync": "true", "election-timeout": "600"})
		members, peers = append(members, m), append(peers, m.flags["initial-cluster"])
	}
	var starting sync.WaitGroup
	for _, m := range members {
		m.flags["initial-cluster"] = strings.Join(peers, ",")
		starting.Go(func() { m.start() })
	}
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	return members
}

func newSource(t *testing.T, random *rand.Rand, bucket diskFolder, members ...*member) *source {
	s := &source{t: t, random: random, folder: bucket, members: members, ttls: map[int64]int64{}, ended: map[int64]bool{}}
	s.history = catalog.History(must(members[0].Status(t.Context(), members[0].address))(t).Header.ClusterId)
	s.takeBase()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, m := range members {
		feed := m.live().Feed()
		recorder := stream.New(stream.Config{
			Member: patientFeed{feed}, Spool: filepath.Join(folder(t), "spool"), Room: func() error { return nil },
			Settings: func() stream.Settings { return stream.Settings{Bucket: bucket, Interval: time.Second} },
		})
		running.Go(func() { defer feed.Close(); recorder.Run(ctx) })
	}
	s.stopRecording = func() { cancel(); running.Wait() }
	t.Cleanup(s.stopRecording)
	return s
}

// ask repeats a request through an election. All go to one member, which has therefore applied all earlier ones.
func ask[T any](s *source, what string, request func(context.Context, *member) (T, error)) (answer T) {
	s.t.Helper()
	eventually(s.t, what, func(ctx context.Context) (err error) {
		answer, err = request(ctx, s.members[0])
		return err
	})
	return answer
}

func (s *source) commit(ops ...clientv3.Op) int64 {
	return ask(s, "a write", func(ctx context.Context, m *member) (*clientv3.TxnResponse, error) {
		return m.Txn(ctx).Then(ops...).Commit()
	}).Header.Revision
}

// takeBase writes first, so that no earlier moment has the base's revision with an earlier compaction.
func (s *source) takeBase() {
	s.commit(clientv3.OpPut("base", ""))
	path := s.members[0].snapshot()
	name := catalog.SnapshotName{Time: time.Now(), Revision: must(datadir.ReadDatabase(path))(s.t).Revision, Reason: "scheduled"}.String()
	check(s.t, s.folder.put(name, path))
	check(s.t, s.folder.put(catalog.Base{History: s.history, Snapshot: name, Time: catalog.InstantOf(time.Now())}.Name(), path))
}

func (s *source) grant(ttl int64) clientv3.LeaseID {
	granted := ask(s, "a lease", func(ctx context.Context, m *member) (*clientv3.LeaseGrantResponse, error) { return m.Grant(ctx, ttl) })
	id := int64(granted.ID)
	s.ttls[id], s.ended[id], s.leases = granted.TTL, ttl <= 2, append(s.leases, id)
	return granted.ID
}

// write makes one random request. It may fail, as when its lease has expired, and the moments show what became of it.
func (s *source) write() {
	ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
	defer cancel()
	m, r := s.members[0], s.random
	key, value := fmt.Sprint("key/", r.IntN(300)), strings.Repeat(fmt.Sprint(r.Int()), r.IntN(1+r.IntN(400)))
	var lease int64
	if len(s.leases) > 0 {
		lease = s.leases[len(s.leases)-1-r.IntN(min(len(s.leases), 10))]
	}
	switch r.IntN(20) {
	case 0:
		_, _ = m.Delete(ctx, key, clientv3.WithPrefix())
	case 1, 2:
		_, _ = m.Delete(ctx, key)
	case 3, 4, 5:
		_, _ = m.Txn(ctx).If(clientv3.Compare(clientv3.Version(key), ">", 0)).
			Then(clientv3.OpPut(key+"/a", value), clientv3.OpDelete(key), clientv3.OpPut(key+"/b", "")).
			Else(clientv3.OpDelete(key+"/", clientv3.WithPrefix()), clientv3.OpPut(key, value)).Commit()
	case 6:
		_, _ = m.Put(ctx, key, value, clientv3.WithLease(s.grant(1+r.Int64N(2))))
	case 7:
		s.grant(1000 + r.Int64N(1000))
	case 8, 9, 10:
		_, _ = m.Put(ctx, key, value, clientv3.WithLease(clientv3.LeaseID(lease)))
	case 11:
		s.ended[lease] = true
		_, _ = m.Revoke(ctx, clientv3.LeaseID(lease))
	default:
		_, _ = m.Put(ctx, key, value)
	}
}

func (s *source) observe() moment {
	hashed := ask(s, "the hash", func(ctx context.Context, m *member) (*clientv3.HashKVResponse, error) {
		return m.HashKV(ctx, m.address, 0)
	})
	revision := hashed.Header.Revision
	keys := ask(s, "the keys", func(ctx context.Context, m *member) (*clientv3.GetResponse, error) {
		return m.Get(ctx, "\x00", clientv3.WithFromKey(), clientv3.WithRev(revision))
	})
	return moment{revision: revision, compacted: hashed.CompactRevision, hash: hashed.Hash, keys: keys.Kvs}
}

func (s *source) listLeases() (ids []int64) {
	for _, lease := range ask(s, "the leases", func(ctx context.Context, m *member) (*clientv3.LeaseLeasesResponse, error) { return m.Leases(ctx) }).Leases {
		ids = append(ids, int64(lease.ID))
	}
	return ids
}

// settle notes a moment, and waits until the bucket has it.
func (s *source) settle() moment {
	// Only a census can tell of this lease.
	s.grant(3000)
	before := s.listLeases()
	s.commit(clientv3.OpPut("settled", ""))
	settled := s.observe()
	eventually(s.t, "the deltas", func(ctx context.Context) error {
		content, err := s.folder.Catalog(ctx)
		if len(content.UsableDeltas(s.history, settled.revision-1)) == 0 {
			return errors.Join(err, fmt.Errorf("none has revision %d", settled.revision))
		}
		return nil
	})
	if now, after := time.Now(), s.listLeases(); s.observe().revision == settled.revision {
		settled.time, settled.leasesBefore, settled.leasesAfter = catalog.InstantOf(now), before, after
	}
	s.moments = append(s.moments, settled)
	return settled
}

// compact must stay within what the bucket has, or the recorder could rightly leave a gap.
func (s *source) compact(revision int64) {
	ask(s, "the compaction", func(ctx context.Context, m *member) (*clientv3.CompactResponse, error) {
		if hashed, err := m.HashKV(ctx, m.address, 0); err != nil || hashed.CompactRevision >= revision {
			return nil, err
		}
		return m.Compact(ctx, revision, clientv3.WithCompactPhysical())
	})
}

func (s *source) changeLeader(kill bool) {
	var leader *member
	step := 1 + s.random.IntN(len(s.members)-1)
	eventually(s.t, "a new leader", func(ctx context.Context) error {
		var ids []uint64
		leads := -1
		for i, m := range s.members {
			status, err := m.Status(ctx, m.address)
			if err != nil {
				return err
			}
			if ids = append(ids, status.Header.MemberId); status.Leader == ids[i] {
				leads = i
			}
		}
		if leads < 0 {
			return errors.New("no member leads")
		}
		if leader = s.members[leads]; kill {
			return nil
		}
		_, err := leader.MoveLeader(ctx, ids[(leads+step)%len(ids)])
		return err
	})
	if kill {
		leader.kill()
		leader.start()
	}
}

// round makes some writes, with an event among them, and may compact at its end.
func (s *source) round(event func()) {
	const writes = 120
	at := s.random.IntN(writes)
	for i := range writes {
		if s.write(); i == at {
			event()
		}
		if s.random.IntN(4) == 0 {
			s.moments = append(s.moments, s.observe())
		}
	}
	if settled := s.settle(); s.random.IntN(4) > 0 {
		s.compact(settled.revision - s.random.Int64N(2)*s.random.Int64N(writes/2))
		s.moments = append(s.moments, s.observe())
	}
}

// finish lets the short leases expire, and ends the recording with two moments in which the source was quiet.
func (s *source) finish() {
	s.commit(clientv3.OpPut("expires", "", clientv3.WithLease(s.grant(2))))
	ask(s, "the short leases to expire", func(context.Context, *member) (any, error) {
		for _, id := range s.listLeases() {
			if ttl, known := s.ttls[id]; known && ttl <= 2 {
				return nil, fmt.Errorf("%x is left", id)
			}
		}
		return nil, nil
	})
	s.settle()
	s.settle()
	// A time is covered only up to the last write.
	s.moments[len(s.moments)-1].time = 0
	s.stopRecording()
	for _, m := range s.members {
		m.kill()
	}
}
