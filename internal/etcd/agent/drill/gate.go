//go:build linux

package drill

import (
	"context"
	"sync"
)

// gate lets a restore take the disk from a drill. The zero value is open.
type gate struct {
	// working is held while work runs.
	working sync.Mutex

	mu      sync.Mutex
	closers int
	cancel  context.CancelFunc
}

// pass runs work unless the gate is closed.
func (g *gate) pass(ctx context.Context, work func(context.Context)) {
	g.working.Lock()
	defer g.working.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	g.mu.Lock()
	open := g.closers == 0
	g.cancel = cancel
	g.mu.Unlock()
	if open {
		work(ctx)
	}
}

// close cancels the work that runs, and waits for it to return.
func (g *gate) close() (reopen func()) {
	g.mu.Lock()
	g.closers++
	if g.cancel != nil {
		g.cancel()
	}
	g.mu.Unlock()
	g.working.Lock()
	defer g.working.Unlock()
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.closers--
	}
}

func (g *gate) closed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.closers > 0
}
