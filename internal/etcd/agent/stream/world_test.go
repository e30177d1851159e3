package stream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

const history = catalog.History(0xabc)

var errDown, errS3 = errors.New("etcd is down"), errors.New("S3 does not answer")

// world is three members and a bucket. It runs in a synctest bubble, whose clock moves only when all goroutines wait.
type world struct {
	t        *testing.T
	interval time.Duration
	members  []*member

	mu     sync.Mutex
	random *rand.Rand
	// log[i] is revision i. etcd's first write is revision 2.
	log             []revision
	changed         chan struct{}
	compacted, size int64
	leader          *member
	leases          map[int64]int64
	content         catalog.Catalog
	uploads         []upload
	listings        int
}

type revision struct {
	at     time.Time
	events []*mvccpb.Event
}

type upload struct {
	catalog.Delta
	by      *member
	at      time.Time
	records []delta.Record
}

// member is one machine's etcd and its way to the bucket.
type member struct {
	*world
	stream       *Stream
	spool        string
	stop         func()
	down, cutOff bool
	noRoom       bool
	// uploadTime is added to each upload.
	uploadTime time.Duration
	// breakAfter makes the watch end after so many more fragments, if it is above zero.
	breakAfter int
}

func simulate(t *testing.T, seed uint64, interval time.Duration, play func(*world)) {
	folder := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, interval: interval, random: rand.New(rand.NewPCG(seed, 0)), log: make([]revision, 2), changed: make(chan struct{}), leases: map[int64]int64{}}
		for i := range 3 {
			w.members = append(w.members, &member{world: w, spool: filepath.Join(folder, fmt.Sprint(i))})
		}
		w.leader = w.members[0]
		w.snapshot()
		for _, m := range w.members {
			m.startAgent()
			defer func() { m.stop() }()
		}
		w.pass(2 * time.Second)
		play(w)
	})
}

func (m *member) startAgent() {
	ctx, cancel := context.WithCancel(context.Background())
	m.stream = New(Config{Member: m, Spool: m.spool, Room: m.room, Settings: func() Settings { return Settings{m, m.interval} }})
	var running sync.WaitGroup
	running.Go(func() { m.stream.Run(ctx) })
	m.stop = func() { cancel(); running.Wait() }
}

func (m *member) status() Status {
	status, _ := m.stream.Status()
	return status
}

// pass moves the bubble's clock, and takes no real time.
func (w *world) pass(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

func (w *world) do(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *world) head() int64 { return int64(len(w.log) - 1) }

// write commits a transaction of puts, with a lease if that is not 0, and ends it with a deletion.
func (w *world) write(puts int, lease int64) {
	w.do(func() {
		next := revision{at: time.Now()}
		for i := range puts {
			kv := &mvccpb.KeyValue{Key: fmt.Append(nil, "key", i), Value: fmt.Append(nil, w.random.Int()), ModRevision: w.head() + 1, Lease: lease}
			next.events = append(next.events, &mvccpb.Event{Kv: kv})
		}
		next.events = append(next.events, &mvccpb.Event{Type: mvccpb.DELETE, Kv: &mvccpb.KeyValue{Key: []byte("old"), ModRevision: w.head() + 1}})
		w.log = append(w.log, next)
	})
}

// load writes for a while, about twice a second.
func (w *world) load(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		w.write(w.random.IntN(6), 0)
		w.pass(time.Duration(w.random.IntN(1000)) * time.Millisecond)
	}
}

func (w *world) compact() { w.do(func() { w.compacted = w.head() }) }

func (w *world) snapshot() {
	w.do(func() {
		name := catalog.SnapshotName{Time: time.Now(), Revision: w.head(), Reason: "scheduled"}.String()
		w.content.Add(name)
		w.content.Add(catalog.Base{History: history, Snapshot: name, Time: catalog.InstantOf(time.Now())}.Name())
	})
}

func (m *member) room() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.noRoom {
		return errors.New("the disk is full")
	}
	return nil
}

func (m *member) Sample(context.Context) (Sample, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.down {
		return Sample{}, errDown
	}
	return Sample{History: history, Revision: m.head(), Size: m.size, Votes: true, Leads: m.leader == m, HasLeader: m.leader != nil}, nil
}

// Watch sends fragments of three events, which end anywhere in a revision, as etcd's do.
func (m *member) Watch(ctx context.Context, from int64) (func() (*etcdserverpb.WatchResponse, error), error) {
	var pending []*mvccpb.Event
	synced := false
	next := func() (*etcdserverpb.WatchResponse, <-chan struct{}, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		response := &etcdserverpb.WatchResponse{Header: &etcdserverpb.ResponseHeader{ClusterId: uint64(history), Revision: m.head()}}
		if m.down {
			return nil, nil, errDown
		} else if from == 0 {
			response.Created, from, synced = true, m.head()+1, true
			return response, nil, nil
		} else if !synced && from < m.compacted {
			response.CompactRevision, response.Canceled = m.compacted, true
			return response, nil, nil
		}
		synced = true
		for last := min(m.head(), from+999); len(pending) == 0 && from <= last; {
			for ; from <= last; from++ {
				pending = append(pending, m.log[from].events...)
			}
		}
		if len(pending) == 0 {
			return nil, m.changed, nil
		}
		if m.breakAfter--; m.breakAfter == 0 {
			return nil, nil, errDown
		}
		response.Events, pending = pending[:min(3, len(pending))], pending[min(3, len(pending)):]
		response.Fragment = len(pending) > 0
		return response, nil, nil
	}
	return func() (*etcdserverpb.WatchResponse, error) {
		for {
			response, changed, err := next()
			if changed == nil {
				return response, err
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}, nil
}

func (m *member) Leases(context.Context) (ids []int64, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id := range m.leases {
		ids = append(ids, id)
	}
	return ids, nil
}

func (m *member) GrantedTTL(_ context.Context, id int64) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leases[id], nil
}

// request takes as long as a call to S3 does, and holds the world's lock during the work.
func (m *member) request(work func()) error {
	time.Sleep(50 * time.Millisecond)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cutOff {
		return errS3
	}
	work()
	return nil
}

func (m *member) RecentCatalog(context.Context, catalog.History) (*catalog.Catalog, error) {
	var content catalog.Catalog
	err := m.request(func() {
		m.listings++
		for _, base := range m.content.Bases {
			content.Add(base.Name())
			content.Add(base.Snapshot)
		}
		content.Deltas = slices.Clone(m.content.Deltas)
	})
	return &content, err
}

func (m *member) Deltas(_ context.Context, history catalog.History, from int64, visit func(catalog.Delta)) error {
	var found []catalog.Delta
	err := m.request(func() { m.listings++; found = m.content.UsableDeltas(history, from-1) })
	for _, d := range found {
		visit(d)
	}
	return err
}

func (m *member) PutDelta(_ context.Context, d catalog.Delta, path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		m.t.Error(err)
		return err
	}
	m.mu.Lock()
	slow := m.uploadTime
	m.mu.Unlock()
	time.Sleep(slow)
	return m.request(func() {
		stored, file := upload{Delta: d, by: m, at: time.Now()}, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
		err := cmp.Or(delta.Verify(file, d), delta.NewReader().Read(file, d, func(r delta.Record) error {
			stored.records = append(stored.records, r)
			return nil
		}))
		if err != nil {
			m.t.Errorf("%s: %v", d.Name(), err)
		}
		m.checkContent(stored)
		m.uploads = append(m.uploads, stored)
		m.content.Add(d.Name())
	})
}

// checkContent compares every revision in a delta with the log, in its events and in its time.
func (w *world) checkContent(u upload) {
	got := map[int64][]string{}
	var current int64
	for _, r := range u.records {
		switch r.Kind {
		case delta.Revision:
			current = r.Revision
			if at := w.log[current].at; r.Written.By.Time().Before(at) || r.Written.After.Time().After(at) {
				w.t.Errorf("revision %d was written at %s, and is dated %s to %s", current, at, r.Written.After, r.Written.By)
			}
		case delta.Put, delta.Delete:
			got[current] = append(got[current], fmt.Sprint(r.Kind == delta.Delete, string(r.KV.Key), string(r.KV.Value), r.KV.Lease))
		}
	}
	for revision := u.First; revision <= u.Last; revision++ {
		var want []string
		for _, event := range w.log[revision].events {
			want = append(want, fmt.Sprint(event.Type == mvccpb.DELETE, string(event.Kv.Key), string(event.Kv.Value), event.Kv.Lease))
		}
		if !slices.Equal(got[revision], want) {
			w.t.Errorf("revision %d has %d events in its delta, want the %d of the log", revision, len(got[revision]), len(want))
		}
	}
}

// delay returns the longest time that a revision from the given one on took to reach the bucket.
func (w *world) delay(from int64) (longest time.Duration) {
	w.t.Helper()
	for revision := from; revision <= w.head(); revision++ {
		i := slices.IndexFunc(w.uploads, func(u upload) bool { return u.First <= revision && revision <= u.Last })
		if i < 0 {
			w.t.Fatalf("revision %d of %d is in no delta: %v", revision, w.head(), w.content.Ranges())
		}
		longest = max(longest, w.uploads[i].at.Sub(w.log[revision].at))
	}
	return longest
}

// wantDatedWithin checks how late every delta dates its revisions.
func (w *world) wantDatedWithin(limit time.Duration) {
	w.t.Helper()
	for _, u := range w.uploads {
		for _, r := range u.records {
			if r.Kind == delta.Revision && r.Written.By.Time().Sub(w.log[r.Revision].at) > limit {
				w.t.Fatalf("revision %d was written at %s, and is dated %s", r.Revision, w.log[r.Revision].at, r.Written.By)
			}
		}
	}
}

// writers returns the members that have stored a delta since a time.
func (w *world) writers(since time.Time) (indexes []int) {
	for i, m := range w.members {
		if slices.ContainsFunc(w.uploads, func(u upload) bool { return u.by == m && u.at.After(since) }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
