package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

const (
	// These bound what the recorder reads from the past. For each thousand revisions that etcd sends, it reads all that
	// remain and holds up writes meanwhile, so beyond them a new snapshot costs the cluster less.
	maxCatchUp, maxCatchUpBytes = 50_000, 128 << 20
	// roleCheck is how often the recorder looks whether it should run.
	roleCheck = 250 * time.Millisecond
)

// recorder turns the member's events into spooled deltas.
type recorder struct {
	*session
	writer *delta.Writer
	leases *leases
	// recorded is the last revision that is in the spool or in the bucket, or that has been given up.
	recorded int64
	// open is the delta that is being written, or nil.
	open *draft
	// head is the member's revision when it sent the last response, and midway says that this was a fragment.
	head   int64
	midway bool
	// skipping says that the watch begins at the present, and leaves a gap.
	skipping bool
}

func (s *session) record(ctx context.Context) {
	r := &recorder{session: s}
	for wait := roleCheck; retry.Sleep(ctx, wait); {
		var err error
		if read(s, (*state).mustRecord) {
			err = r.watch(ctx)
		}
		if wait = roleCheck; err != nil {
			wait = retryPause
		}
		if ctx.Err() == nil {
			s.report(&s.recordErr, err)
		}
	}
}

// watch records until the member loses its role, a gap cannot be avoided, or something fails.
func (r *recorder) watch(ctx context.Context) (err error) {
	if err := r.spool.checkRoom(); err != nil {
		return err
	}
	from, err := r.findPlace(ctx)
	if err != nil {
		return err
	}
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	receive, err := r.config.Member.Watch(watching, from)
	if err != nil {
		return fmt.Errorf("cannot watch etcd: %w", err)
	}
	r.writer, r.leases, r.midway, r.skipping = delta.NewWriter(), newLeases(r.config.Member), false, from == 0
	defer func() { err = errors.Join(err, r.finish(ctx)) }()
	r.report(&r.recordErr, nil)
	return r.follow(ctx, pump(watching, receive))
}

// findPlace returns the revision to watch from, which follows what the bucket has. If that cannot be listed now, a little
// is recorded twice.
func (r *recorder) findPlace(ctx context.Context) (from int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	sample, err := r.config.Member.Sample(ctx)
	if err != nil {
		return 0, fmt.Errorf("cannot watch etcd: %w", err)
	} else if sample.History != r.history {
		return 0, errors.New("the member now belongs to another cluster")
	}
	// etcd sends at most 10,000 past revisions a second, so on a busier cluster only a watch from the present keeps up.
	if r.skipStored(ctx); r.tooFarBehind(sample.Revision) {
		return 0, nil
	}
	// The revision that a compaction names may have lost events, and etcd would still send the rest. Starting one early
	// turns that into an error.
	return r.recorded, nil
}

// skipStored passes over the revisions that the bucket is known to have.
func (r *recorder) skipStored(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, _ = r.listDeltas(ctx)
	r.recorded = max(r.recorded, read(r.session, func(state *state) int64 { return state.stored }))
}

type received struct {
	*etcdserverpb.WatchResponse
	err error
}

// pump holds one response at a time. While the recorder is busy, flow control leaves the rest with etcd, which never
// waits for a watcher.
func pump(ctx context.Context, receive func() (*etcdserverpb.WatchResponse, error)) <-chan received {
	responses := make(chan received)
	go func() {
		for err := error(nil); err == nil; {
			var response *etcdserverpb.WatchResponse
			response, err = receive()
			select {
			case responses <- received{response, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return responses
}

func (r *recorder) follow(ctx context.Context, responses <-chan received) error {
	role := time.NewTicker(roleCheck)
	defer role.Stop()
	for {
		// A delta ends only between two revisions.
		var due, check <-chan time.Time
		if !r.midway {
			if check = role.C; r.open != nil {
				due = r.open.due.C
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-check:
			if !read(r.session, (*state).mustRecord) {
				return nil
			}
		case <-due:
			if err := r.cut(ctx); err != nil {
				return err
			}
		case response := <-responses:
			if more, err := r.take(ctx, response); !more {
				return err
			}
		}
	}
}

// take records a response, and reports whether the watch can go on.
func (r *recorder) take(ctx context.Context, response received) (more bool, err error) {
	switch {
	case response.err != nil:
		return false, fmt.Errorf("the watch of etcd has ended: %w", response.err)
	case response.GetHeader().GetClusterId() != uint64(r.history):
		return false, errors.New("the member now belongs to another cluster")
	case response.CompactRevision != 0:
		err := r.finish(ctx)
		// After an election, the last leader may have stored these revisions since this watch began.
		r.skipStored(ctx)
		r.skipTo(response.CompactRevision, "etcd has compacted them")
		return false, err
	case response.Canceled:
		return false, fmt.Errorf("etcd has canceled the watch: %s", response.CancelReason)
	case response.Created && r.skipping:
		r.skipTo(response.Header.Revision, "to read them would slow etcd")
		return true, nil
	case len(response.Events) == 0:
		return true, nil
	}
	r.head, r.midway = response.Header.Revision, true
	for _, event := range response.Events {
		if err := r.add(ctx, event); err != nil {
			return false, err
		}
	}
	r.midway = response.Fragment
	return r.midway || !r.tooFarBehind(r.head), nil
}

func (r *recorder) tooFarBehind(head int64) bool {
	last := r.last()
	return head-last > maxCatchUp || head > last && read(r.session, func(state *state) int64 { return state.timeline.bytesAfter(last) }) > maxCatchUpBytes
}

// finish spools the open delta, unless its last revision may lack events. That delta is then recorded again.
func (r *recorder) finish(ctx context.Context) error {
	if r.open == nil {
		return nil
	}
	if r.midway {
		r.discard()
		return nil
	}
	return r.cut(ctx)
}

func (r *recorder) skipTo(revision int64, why string) {
	if revision <= r.recorded {
		return
	}
	slog.Warn("leaving revisions out of the deltas, and asking for a snapshot", "from", r.recorded+1, "to", revision, "because", why)
	r.recorded = revision
	r.change(func(state *state) { state.resumed = revision })
}
