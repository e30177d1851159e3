// Package load keeps a key-value store busy while something is done to it, records every operation, and then checks
// that the store kept its promises.
package load

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
)

// Store is a space of keys that nothing else writes to.
type Store interface {
	// Put sets a key, trying only once, and returns the write's revision.
	Put(ctx context.Context, key, value string) (int64, error)
	// Get is a linearizable read. A missing key has the empty value.
	Get(ctx context.Context, key string) (string, error)
	// List is a linearizable read of every key, with the store's revision.
	List(ctx context.Context) (map[string]string, int64, error)
	// Watch passes on the changes after a revision until it fails or its context ends.
	Watch(ctx context.Context, after int64, each func(Event)) error
}

// ErrExpired is a Watch's answer when the store no longer has the history that was asked for.
var ErrExpired = errors.New("the watch's revision has expired")

// Options shape the load. The zero value is two clients in a closed loop.
type Options struct {
	// Rate, if set, begins this many operations a second whether or not earlier ones have returned.
	// Two in three are writes.
	Rate int
	// Clients is the number of closed loops, each waiting for its answer and then for Pause.
	Clients int
	// Pause is 20 ms unless set, which leaves the lab some processor time.
	Pause time.Duration
	// Timeout is how long an operation may take before it counts as failed: 30 s unless set.
	Timeout time.Duration
}

// Load is a running load.
type Load struct {
	t       testing.TB
	store   Store
	options Options
	start   time.Time

	next                 atomic.Int64
	stopOps, stopWatch   context.CancelFunc
	operations, watching sync.WaitGroup

	mu      sync.Mutex
	history History
	acked   int
}

// Start begins a load, and returns once it has had a write acknowledged.
func Start(t testing.TB, store Store, options Options) *Load {
	t.Helper()
	l := &Load{t: t, store: store, options: options.withDefaults()}
	var revision int64
	kubetiertest.Eventually(t, "the store to answer before the load", func(ctx context.Context) (err error) {
		_, revision, err = store.List(ctx)
		return err
	})

	l.start = time.Now()
	var opsCtx, watchCtx context.Context
	opsCtx, l.stopOps = context.WithCancel(context.Background())
	watchCtx, l.stopWatch = context.WithCancel(context.Background())
	t.Cleanup(func() {
		l.stopOps()
		l.stopWatch()
		l.operations.Wait()
		l.watching.Wait()
	})
	l.watching.Go(func() { l.watch(watchCtx, revision) })
	if options.Rate > 0 {
		l.operations.Go(func() { l.openLoop(opsCtx) })
	} else {
		for range l.options.Clients {
			l.operations.Go(func() { l.closedLoop(opsCtx) })
		}
	}
	l.WaitForWrites(1)
	return l
}

func (o Options) withDefaults() Options {
	if o.Clients == 0 {
		o.Clients = 2
	}
	if o.Pause == 0 {
		o.Pause = 20 * time.Millisecond
	}
	if o.Timeout == 0 {
		o.Timeout = 30 * time.Second
	}
	return o
}

func (l *Load) closedLoop(ctx context.Context) {
	for ctx.Err() == nil {
		l.step()
		pause(ctx, l.options.Pause)
	}
}

func (l *Load) openLoop(ctx context.Context) {
	ticker := time.NewTicker(time.Second / time.Duration(l.options.Rate))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.operations.Go(l.step)
		case <-ctx.Done():
			return
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// stepsPerRegister bounds the operations on one key. The search for a linearization is exponential in those that
// overlap, and during an outage at a fixed rate they all do.
const stepsPerRegister = 18

// step does the next operation. In turn it writes a key of its own, which shows a lost write, then overwrites and
// reads a shared one, which shows a wrong order. No value is written twice.
func (l *Load) step() {
	n := l.next.Add(1)
	op := Op{Write: n%3 != 2, Key: fmt.Sprintf("shared-%d", n/stepsPerRegister)}
	if n%3 == 0 {
		op.Key = fmt.Sprintf("once-%d", n)
	}
	// An operation outlives Stop, so that stopping makes no failure of its own.
	ctx, cancel := context.WithTimeout(context.Background(), l.options.Timeout)
	defer cancel()
	op.Call = time.Since(l.start)
	if op.Write {
		op.Value = fmt.Sprint("v", n)
		op.Revision, op.Err = l.store.Put(ctx, op.Key, op.Value)
	} else {
		op.Value, op.Err = l.store.Get(ctx, op.Key)
	}
	op.Return = time.Since(l.start)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.history.Ops = append(l.history.Ops, op)
	if op.Write && op.Err == nil {
		l.acked++
	}
}

// watch follows the store as a careful client does: it resumes after the last event, and lists again only when told to.
func (l *Load) watch(ctx context.Context, after int64) {
	for ctx.Err() == nil {
		err := l.store.Watch(ctx, after, func(e Event) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.history.Events = append(l.history.Events, e)
			after = e.Revision
		})
		if errors.Is(err, ErrExpired) {
			listCtx, cancel := context.WithTimeout(ctx, l.options.Timeout)
			if _, revision, err := l.store.List(listCtx); err == nil {
				l.mu.Lock()
				l.history.Expired = append(l.history.Expired, Span{After: after, Through: revision})
				l.mu.Unlock()
				after = revision
			}
			cancel()
		}
		pause(ctx, 50*time.Millisecond)
	}
}

// WaitForWrites waits until count more writes have been acknowledged.
func (l *Load) WaitForWrites(count int) {
	l.t.Helper()
	l.mu.Lock()
	from := l.acked
	l.mu.Unlock()
	kubetiertest.Eventually(l.t, fmt.Sprintf("%d more acknowledged writes", count), func(context.Context) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if got := l.acked - from; got < count {
			return fmt.Errorf("got %d; so far: %s", got, l.history.Report())
		}
		return nil
	})
}

// Stop ends the load, fails the test if the store broke a promise, and logs and returns the report.
// The store has to work again for that.
func (l *Load) Stop() Report {
	l.t.Helper()
	l.stopOps()
	stopped := time.Since(l.start)
	l.operations.Wait()

	var final map[string]string
	kubetiertest.Eventually(l.t, "the store's final contents", func(ctx context.Context) (err error) {
		final, _, err = l.store.List(ctx)
		return err
	})
	// A watch delivers in order, so once it shows a later write it has shown all that it ever will of the load.
	kubetiertest.Eventually(l.t, "the watch to catch up", func(ctx context.Context) error {
		l.mu.Lock()
		events := l.history.Events
		l.mu.Unlock()
		if len(events) > 0 && events[len(events)-1].Key == endKey {
			return nil
		}
		_, err := l.store.Put(ctx, endKey, fmt.Sprint("v", l.next.Add(1)))
		return errors.Join(fmt.Errorf("it has shown %d events, and not the last write", len(events)), err)
	})
	l.stopWatch()
	l.watching.Wait()

	l.history.Final, l.history.Duration = final, stopped
	if err := l.history.Check(); err != nil {
		l.t.Errorf("%v: %v", l.store, err)
	}
	report := l.history.Report()
	l.t.Logf("%v: %s", l.store, report)
	return report
}
