package stream

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

const (
	// tolerance is how much longer than the interval a write may take before the stream counts as behind.
	tolerance = 30 * time.Second
	// silence is how long a member's view counts after it was last in touch with a leader.
	silence = 10 * time.Second
	// retryPause follows each failure.
	retryPause = time.Second
)

// session is the stream of one history into one folder. Its three loops record, upload and survey the bucket.
type session struct {
	config  Config
	bucket  Bucket
	history catalog.History
	// id is the Recorder in the names of the deltas.
	id     uint32
	spool  *spool
	cancel context.CancelFunc
	loops  sync.WaitGroup

	mu sync.Mutex
	state
}

// state is what a session's loops share.
type state struct {
	interval time.Duration
	sample   Sample
	// inTouch is when the member last had a leader.
	inTouch  time.Time
	timeline timeline
	// stored is the revision up to which the bucket is known to have deltas, or from which the first one must lead.
	// It is 0 until the history has a snapshot.
	stored int64
	// restorable is the newest revision that the bucket is known to restore. It is less than stored after a gap, and may
	// be more after a snapshot.
	restorable int64
	// standsIn says that this follower records, because the bucket had fallen behind.
	standsIn bool
	// listed is the revision after which the next listing begins, and resumed is Status.Resumed.
	listed, resumed int64

	recordErr, uploadErr, surveyErr error
}

func newSession(config Config, bucket Bucket, history catalog.History) *session {
	return &session{config: config, bucket: bucket, history: history, id: rand.Uint32(), spool: newSpool(config.Spool, config.Room)}
}

func (s *session) start(ctx context.Context) {
	ctx, s.cancel = context.WithCancel(ctx)
	s.loops.Go(func() { s.record(ctx) })
	s.loops.Go(func() { s.upload(ctx) })
	s.loops.Go(func() { s.patrol(ctx) })
}

// stop discards what has not been uploaded. A new folder begins with a snapshot, and a restore has saved the old log.
func (s *session) stop() {
	s.cancel()
	s.loops.Wait()
	s.spool.remove()
}

func (s *session) change(change func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// read returns something of a session's state.
func read[T any](s *session, get func(*state) T) (value T) {
	s.change(func(state *state) { value = get(state) })
	return value
}

// report records the outcome of one of the loops, and logs a failure that is new.
func (s *session) report(slot *error, err error) {
	s.change(func(*state) {
		if err != nil && (*slot == nil || (*slot).Error() != err.Error()) {
			slog.Error("backing up continuously", "error", err)
		}
		*slot = err
	})
}

func (s *session) observe(sample Sample, asked time.Time, interval time.Duration) {
	s.change(func(state *state) {
		state.sample, state.interval = sample, interval
		state.standsIn = state.standsIn && !sample.Leads
		// A member without a leader may be missing writes, so its revision says nothing of when later ones were made.
		if sample.HasLeader {
			state.inTouch = asked
			state.timeline.add(sample, asked, time.Now())
		}
		state.timeline.forget(min(state.stored, state.restorable))
	})
}

func (s *session) status() (status Status, current bool) {
	s.change(func(state *state) {
		lag := state.lag()
		status = Status{agentapi.Stream{Recording: state.inCharge(), Lag: lag.Seconds(), Behind: lag > state.interval+tolerance}, state.resumed}
		if err := cmp.Or(state.uploadErr, state.surveyErr, state.recordErr); err != nil {
			status.Error = err.Error()
		}
		current = time.Since(state.inTouch) < silence
	})
	return status, current
}

func (s *state) inCharge() bool { return s.sample.Leads || s.standsIn }

func (s *state) mustRecord() bool { return s.inCharge() && s.stored > 0 }

func (s *state) lag() time.Duration { return s.timeline.age(s.restorable + 1) }

// note takes in a delta that is in the bucket.
func (s *state) note(d catalog.Delta) {
	if d.First <= s.restorable+1 {
		s.restorable = max(s.restorable, d.Last)
	}
}

// upload stores the spooled deltas in order, also after the member has lost its role.
func (s *session) upload(ctx context.Context) {
	for {
		next, ok := s.spool.await(ctx)
		if !ok {
			return
		}
		// A request that hangs is soon tried again. The time allows for a speed of one megabyte a second.
		sending, cancel := context.WithTimeout(ctx, 10*time.Second+time.Duration(next.size>>20)*time.Second)
		err := s.bucket.PutDelta(sending, next.Delta, next.path)
		cancel()
		if ctx.Err() != nil {
			return
		}
		if s.report(&s.uploadErr, err); err != nil {
			retry.Sleep(ctx, retryPause)
			continue
		}
		s.change(func(state *state) {
			state.note(next.Delta)
			state.stored, state.surveyErr = max(state.stored, next.Last), nil
			// A follower that stands in must still list these revisions, to see whether the leader has stored them too.
			if !state.standsIn {
				state.listed = state.stored
			}
		})
		s.spool.drop()
	}
}
