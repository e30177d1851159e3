// Package stream is the continuous backup. It watches the member on its machine, writes what changes into deltas on the
// disk, and uploads those in order. The leader's agent does that, and a follower's stands in when the bucket falls behind.
//
// Nothing keeps two members from recording at once, and nothing needs to: both see the same committed revisions, and a
// restore applies each of them once. The stream therefore writes nothing to etcd, and an idle tier stays idle.
package stream

import (
	"context"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// Member is the etcd on this machine. *live.Feed is the real one.
type Member interface {
	Sample(ctx context.Context) (Sample, error)
	// Watch follows all keys from a revision, or from the present if that is 0. It reads from etcd only when receive is
	// called, and a response may be a fragment.
	Watch(ctx context.Context, from int64) (receive func() (*etcdserverpb.WatchResponse, error), err error)
	Leases(ctx context.Context) ([]int64, error)
	// GrantedTTL returns 0 for a lease that has ended.
	GrantedTTL(ctx context.Context, lease int64) (int64, error)
}

// Sample is what a member says of itself at one moment.
type Sample struct {
	History catalog.History
	// Size is the part of the database that is in use, in bytes.
	Revision, Size          int64
	Votes, Leads, HasLeader bool
}

// Bucket is the tier's folder. *backup.Store is the real one.
type Bucket interface {
	RecentCatalog(ctx context.Context, history catalog.History) (*catalog.Catalog, error)
	Deltas(ctx context.Context, history catalog.History, from int64, visit func(catalog.Delta)) error
	PutDelta(ctx context.Context, d catalog.Delta, path string) error
}

// Settings say where deltas go, and within what time each write must be there. Without a Bucket, none are stored.
type Settings struct {
	// Bucket must stay the same value for as long as the folder does.
	Bucket   Bucket
	Interval time.Duration
}

// Config is what a Stream needs from its agent.
type Config struct {
	Member   Member
	Settings func() Settings
	// Spool is a folder for the deltas that wait for their upload. The stream makes it and removes it.
	Spool string
	// Room fails if the disk has no room for one more delta beside those that wait.
	Room func() error
}

// Status is the state of the stream, as this member sees it.
type Status struct {
	agentapi.Stream
	// Resumed is the revision after which the member went on when it last had to leave a gap. Later deltas are of no use
	// until there is a snapshot of that revision or a later one.
	Resumed int64
}

// Stream is the continuous backup of one agent.
type Stream struct {
	config  Config
	session atomic.Pointer[session]
}

// New returns a Stream that does nothing until Run.
func New(config Config) *Stream { return &Stream{config: config} }

// Status returns false if the tier stores no deltas, or the machine holds no voter that has answered lately.
func (s *Stream) Status() (Status, bool) {
	if current := s.session.Load(); current != nil {
		return current.status()
	}
	return Status{}, false
}

// Run samples the member every second, until the context ends.
func (s *Stream) Run(ctx context.Context) {
	defer s.endSession()
	for {
		s.tick(ctx)
		// A sample just before each whole second tells which writes belong to that second.
		const early = 50 * time.Millisecond
		if !retry.Sleep(ctx, time.Until(time.Now().Add(early).Truncate(time.Second).Add(time.Second-early))) {
			return
		}
	}
}

func (s *Stream) tick(ctx context.Context) {
	settings, current := s.config.Settings(), s.session.Load()
	if current != nil && current.bucket != settings.Bucket {
		s.endSession()
	}
	if settings.Bucket == nil {
		return
	}
	asking, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	asked := time.Now()
	sample, err := s.config.Member.Sample(asking)
	// A member that does not answer keeps its role. If it has stopped, its watch ends and what it has recorded is uploaded.
	if err != nil || !sample.Votes {
		return
	}
	if current = s.session.Load(); current == nil || current.history != sample.History {
		s.endSession()
		current = newSession(s.config, settings.Bucket, sample.History)
		current.observe(sample, asked, settings.Interval)
		current.start(ctx)
		s.session.Store(current)
		return
	}
	current.observe(sample, asked, settings.Interval)
}

func (s *Stream) endSession() {
	if old := s.session.Swap(nil); old != nil {
		old.stop()
	}
}
