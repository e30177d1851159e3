package stream

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// The spool takes no more once it has this many bytes or deltas. A day of deltas at the default interval fits the count.
const (
	maxSpoolBytes  = 512 << 20
	maxSpoolDeltas = 25_000
)

// spool is the queue of deltas on the disk. It carries the stream through an outage of S3 that outlasts a compaction.
// Nothing in it is synced, because an agent that starts again discards it, and reads from etcd what the bucket lacks.
type spool struct {
	folder string
	room   func() error
	added  chan struct{}

	mu    sync.Mutex
	queue []spooled
	bytes int64
}

type spooled struct {
	catalog.Delta
	path string
	size int64
}

func newSpool(folder string, room func() error) *spool {
	return &spool{folder: folder, room: room, added: make(chan struct{}, 1)}
}

// checkRoom always lets one delta in, so that a member that is short of room is still backed up.
func (s *spool) checkRoom() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.queue) == 0:
		return nil
	case s.bytes >= maxSpoolBytes || len(s.queue) >= maxSpoolDeltas:
		return fmt.Errorf("the deltas that wait for their upload have filled %s", s.folder)
	}
	return s.room()
}

func (s *spool) create() (*os.File, error) {
	if err := s.checkRoom(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(s.folder, "delta")
}

func (s *spool) add(d spooled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue, s.bytes = append(s.queue, d), s.bytes+d.size
	select {
	case s.added <- struct{}{}:
	default:
	}
}

// await returns the oldest delta and leaves it in the queue. It returns false once the context has ended.
func (s *spool) await(ctx context.Context) (spooled, bool) {
	for ctx.Err() == nil {
		s.mu.Lock()
		queue := s.queue
		s.mu.Unlock()
		if len(queue) > 0 {
			return queue[0], true
		}
		select {
		case <-s.added:
		case <-ctx.Done():
		}
	}
	return spooled{}, false
}

// drop deletes the oldest delta.
func (s *spool) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = os.Remove(s.queue[0].path) // A file that stays goes with the folder.
	s.queue, s.bytes = s.queue[1:], s.bytes-s.queue[0].size
}

func (s *spool) remove() { _ = os.RemoveAll(s.folder) } // The agent's next start tries again.
