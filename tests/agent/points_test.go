//go:build linux

package agent_test

import (
	"crypto/sha256"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/replay"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// The seed decides the requests and the points. When leases expire and where deltas end is left to the clock.
func TestRandomPointsEqualTheirSource(t *testing.T) {
	seed := rand.Uint64()
	if text := os.Getenv("SEED"); text != "" {
		seed = must(strconv.ParseUint(text, 10, 64))(t)
	}
	onEachVersion(t, func(t *testing.T, programs string) {
		t.Logf("SEED=%d", seed)
		random, bucket := rand.New(rand.NewPCG(seed, 0)), diskFolder(folder(t))
		first := newSource(t, random, bucket, startThree(t, programs)...)
		move, kill := func() { first.changeLeader(false) }, func() { first.changeLeader(true) }
		for _, event := range []func(){func() {}, move, first.takeBase, kill, move, first.takeBase, move} {
			first.round(event)
		}
		first.finish()
		first.checkRandomPoints(120)

		first.checkRestore(first.pick(false), false).kill()
		first.checkRestore(first.pick(true), true).kill()
		restored := first.checkRestore(first.pick(true), false)

		// This history has the empty entry of a bumped revision, and shares its folder with the first.
		second := newSource(t, random, bucket, restored)
		for _, id := range second.listLeases() {
			second.ttls[id] = must(restored.TimeToLive(t.Context(), clientv3.LeaseID(id)))(t).GrantedTTL
			second.ended[id] = first.ended[id]
		}
		second.round(func() {})
		second.round(second.takeBase)
		second.finish()
		second.checkRandomPoints(20)
		second.checkRestore(second.pick(true), true).kill()
		first.checkRandomPoints(5)
	})
}

// pick returns a random moment, which has a time if it must be quiet.
func (s *source) pick(quiet bool) moment {
	candidates := slices.DeleteFunc(slices.Clone(s.moments), func(m moment) bool { return quiet && m.time == 0 })
	return candidates[s.random.IntN(len(candidates))]
}

// checkRandomPoints restores moments of so many different revisions, and all quiet ones by their time.
func (s *source) checkRandomPoints(count int) {
	seen := map[int64]bool{}
	for _, i := range s.random.Perm(len(s.moments)) {
		want := s.moments[i]
		if len(seen) < count {
			seen[want.revision] = true
			s.checkStore(want, false)
		}
		if want.time != 0 {
			s.checkStore(want, true)
		}
	}
	if len(seen) < count {
		s.t.Errorf("there are moments of %d revisions; want %d", len(seen), count)
	}
}

// rebuild returns the snapshot of a moment, and whether a warning says that a TTL was guessed.
func (s *source) rebuild(want moment, byTime bool, compact int64) (path string, guessed bool) {
	t, wanted := s.t, catalog.Point{Revision: want.revision}
	if byTime {
		wanted = catalog.Point{Time: want.time}
	}
	point, err := must(s.folder.Catalog(t.Context()))(t).Ranges().Locate(wanted)
	if err != nil {
		t.Fatalf("%s %v", wanted, err)
	}
	work := folder(t)
	path = filepath.Join(work, "point.db")
	job := replay.Job{Folder: s.folder, Point: point, Compact: compact, Scratch: filepath.Join(work, "scratch"), Room: func(int64) error { return nil }}
	result := must(job.Run(t.Context(), path))(t)
	if result.Revision != want.revision {
		t.Fatalf("%s gives revision %d; want %d", point, result.Revision, want.revision)
	}
	for _, warning := range result.Warnings {
		// A busy machine can keep a recorder from sampling its member.
		if guessed = strings.Contains(warning, "TTL"); !guessed && !strings.Contains(warning, "no agent was watching") {
			t.Errorf("%s gives the warning: %s", point, warning)
		}
	}
	return path, guessed
}

// checkStore opens a rebuilt moment with etcd's own store.
func (s *source) checkStore(want moment, byTime bool) {
	t := s.t
	path, guessed := s.rebuild(want, byTime, want.compacted)
	check(t, os.Truncate(path, must(os.Stat(path))(t).Size()-sha256.Size))
	database := backend.NewDefaultBackend(zap.NewNop(), path)
	store := mvcc.NewStore(zap.NewNop(), database, &lease.FakeLessor{}, mvcc.StoreConfig{})
	defer func() { _, _, _ = store.Close(), database.Close(), os.Remove(path) }()

	got, revision, err := store.HashStorage().HashByRev(0)
	if check(t, err); revision != want.revision || got.CompactRevision != want.compacted || got.Hash != want.hash {
		t.Fatalf("revision %d, compacted up to %d, has the hash %d; want %d, %d and %d", revision, got.CompactRevision, got.Hash, want.revision, want.compacted, want.hash)
	}
	var keys []*mvccpb.KeyValue
	for _, kv := range must(store.Range(t.Context(), []byte{0}, []byte{}, mvcc.RangeOptions{}))(t).KVs {
		keys = append(keys, &kv)
	}
	s.compareKeys(want, keys)

	ttls, tx := map[int64]int64{}, database.ConcurrentReadTx()
	defer tx.RUnlock()
	for _, stored := range schema.MustUnsafeGetAllLeases(tx) {
		ttls[stored.ID] = stored.TTL
	}
	s.compareLeases(want, ttls, guessed)
}

// checkRestore starts a real etcd on a moment, as a restore does.
func (s *source) checkRestore(want moment, byTime bool) *member {
	t := s.t
	path, guessed := s.rebuild(want, byTime, math.MaxInt64)
	m, staged := restore(t, s.members[0].programs, path, 0)
	if staged.Revision != want.revision {
		t.Errorf("revision %d is staged; want %d", staged.Revision, want.revision)
	}
	// Short leases may expire at any time now, so the keys are read at the new cluster's first revision.
	bumped := must(m.HashKV(t.Context(), m.address, 0))(t).CompactRevision
	s.compareKeys(want, must(m.Get(t.Context(), "\x00", clientv3.WithFromKey(), clientv3.WithRev(bumped)))(t).Kvs)
	ttls := map[int64]int64{}
	for _, listed := range must(m.Leases(t.Context()))(t).Leases {
		if ttl := must(m.TimeToLive(t.Context(), listed.ID))(t).GrantedTTL; ttl > 0 {
			ttls[int64(listed.ID)] = ttl
		}
	}
	for _, id := range want.neededLeases() {
		if ttls[id] == 0 && s.ttls[id] <= 2 {
			ttls[id] = s.ttls[id]
		}
	}
	s.compareLeases(want, ttls, guessed)
	return m
}

func (s *source) compareKeys(want moment, got []*mvccpb.KeyValue) {
	s.t.Helper()
	if len(got) != len(want.keys) {
		s.t.Fatalf("revision %d has %d keys; want %d", want.revision, len(got), len(want.keys))
	}
	for i, kv := range want.keys {
		if !slices.Equal(must(got[i].Marshal())(s.t), must(kv.Marshal())(s.t)) {
			s.t.Fatalf("revision %d has %v; want %v", want.revision, got[i], kv)
		}
	}
}

func (m moment) neededLeases() []int64 {
	needed := slices.Clone(m.leasesAfter)
	for _, kv := range m.keys {
		if kv.Lease != 0 {
			needed = append(needed, kv.Lease)
		}
	}
	return needed
}

func (s *source) compareLeases(want moment, ttls map[int64]int64, guessed bool) {
	s.t.Helper()
	for _, id := range want.neededLeases() {
		if _, exists := ttls[id]; !exists {
			s.t.Fatalf("revision %d lacks the lease %x", want.revision, id)
		}
	}
	for id, ttl := range ttls {
		// A grant that timed out and was repeated leaves a lease that the test does not know.
		granted, known := s.ttls[id]
		if known && ttl != granted && (ttl != 60 || !guessed || !s.ended[id]) {
			s.t.Fatalf("at revision %d, the lease %x has the TTL %d; want %d", want.revision, id, ttl, granted)
		}
		if want.leasesBefore != nil && !slices.Contains(want.leasesBefore, id) {
			s.t.Fatalf("revision %d has the lease %x, which had ended", want.revision, id)
		}
	}
}
