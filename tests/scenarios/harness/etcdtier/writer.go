package etcdtier

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"
)

// Writer writes one new key after another. Unlike a load, it may outlive the cluster, and it says when each write was acknowledged.
type Writer struct {
	// Prefix begins each of its keys.
	Prefix string

	tier    *Tier
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	writes []Write
}

// Write is an acknowledged write.
type Write struct {
	Key          string
	Acknowledged time.Time
}

// StartWriter begins to make up to fifty writes a second.
func (tier *Tier) StartWriter() *Writer {
	ctx, stop := context.WithCancel(tier.T.Context())
	w, client := &Writer{Prefix: "/writer/" + rand.Text() + "/", tier: tier, stop: stop}, tier.Client
	w.running.Go(func() {
		for n, pace := 0, time.Tick(20*time.Millisecond); ctx.Err() == nil; n++ {
			key := fmt.Sprint(w.Prefix, n)
			if _, err := client.Put(ctx, key, "written"); err == nil {
				w.mu.Lock()
				w.writes = append(w.writes, Write{key, time.Now()})
				w.mu.Unlock()
			}
			<-pace
		}
	})
	return w
}

// AwaitSpan waits until the first and the last acknowledged write lie so far apart.
func (w *Writer) AwaitSpan(span time.Duration) {
	w.tier.T.Helper()
	w.tier.Eventually(fmt.Sprint(span, " of writes"), func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if n := len(w.writes); n == 0 || w.writes[n-1].Acknowledged.Sub(w.writes[0].Acknowledged) < span {
			return fmt.Errorf("%d writes so far", n)
		}
		return nil
	})
}

// Stop returns the acknowledged writes in their order.
func (w *Writer) Stop() []Write {
	w.stop()
	w.running.Wait()
	return w.writes
}
