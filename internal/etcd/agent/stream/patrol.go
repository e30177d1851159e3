package stream

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

const (
	// takeoverAfter is how much longer than the interval a write may be missing before a follower stands in.
	takeoverAfter = 5 * time.Second
	// snapshotWait is how long the leader has for the snapshot that begins a history or mends a gap, which may be large.
	snapshotWait = 5 * time.Minute
)

// patrol keeps up with the bucket, which is the only place where a follower can see whether the leader does its work.
func (s *session) patrol(ctx context.Context) {
	for {
		if read(s, (*state).needsSurvey) {
			err := s.survey(ctx)
			if ctx.Err() != nil {
				return
			}
			s.report(&s.surveyErr, err)
		}
		if !retry.Sleep(ctx, read(s, (*state).patrolPause)) {
			return
		}
	}
}

// needsSurvey is false on an idle tier, and on a leader whose uploads keep up.
func (s *state) needsSurvey() bool {
	return s.stored == 0 || s.surveyErr != nil || s.late() || !s.sample.Leads && s.sample.Revision > s.listed
}

// late says that a write cannot be restored although its time is up.
func (s *state) late() bool { return s.lag() > s.interval+takeoverAfter }

// overdue says that the leader has failed to store a delta, or the snapshot that deltas need.
func (s *state) overdue() bool {
	return s.lag() > s.interval+snapshotWait || s.stored > 0 && s.late() && s.timeline.age(s.stored+1) > s.interval+takeoverAfter
}

// patrolPause is short while a new history waits for its first snapshot. Otherwise it is random, so that one follower
// mostly stands in before the others look.
func (s *state) patrolPause() time.Duration {
	switch {
	case s.stored > 0 || s.lag() > time.Minute:
		return 8*time.Second + rand.N(4*time.Second)
	case s.sample.Leads:
		return 500 * time.Millisecond
	}
	return 2 * time.Second
}

// survey learns how far the bucket goes, and decides whether this member stands in for the leader.
func (s *session) survey(ctx context.Context) (err error) {
	var others bool
	if read(s, func(state *state) bool { return state.stored == 0 }) {
		err = s.findStart(ctx)
	} else if others, err = s.listDeltas(ctx); err == nil && read(s, (*state).late) {
		// A snapshot may have mended a gap.
		_, err = s.listBases(ctx)
	}
	if err != nil {
		return err
	}
	s.change(func(state *state) {
		// Another member's deltas relieve this one only if they are of recent writes.
		standsIn := !state.sample.Leads && (state.overdue() || state.standsIn && !others)
		if standsIn != state.standsIn {
			state.standsIn = standsIn
			slog.Info("backing up continuously", "inPlaceOfTheLeader", standsIn)
		}
	})
	return nil
}

// findStart looks for the history's first snapshot, since deltas are of no use without one.
func (s *session) findStart(ctx context.Context) error {
	bases, err := s.listBases(ctx)
	if err != nil || len(bases) == 0 {
		return err
	}
	// The deltas may end just before the newest snapshot, and must then go on from there.
	start := bases[max(0, len(bases)-2)].Revision
	s.change(func(state *state) { state.listed = start })
	_, err = s.listDeltas(ctx)
	return err
}

func (s *session) listBases(ctx context.Context) ([]catalog.Base, error) {
	content, err := s.bucket.RecentCatalog(ctx, s.history)
	if err != nil {
		return nil, err
	}
	for _, r := range content.Ranges().Usable() {
		s.change(func(state *state) { state.restorable = max(state.restorable, r.Last) })
	}
	return content.UsableBases(s.history), nil
}

// listDeltas reports whether another member has stored a delta since the last listing.
func (s *session) listDeltas(ctx context.Context) (others bool, err error) {
	last := read(s, func(state *state) int64 { return state.listed })
	err = s.bucket.Deltas(ctx, s.history, last+1, func(d catalog.Delta) {
		others, last = others || d.Recorder != s.id, d.Last
		s.change(func(state *state) { state.note(d) })
	})
	if err != nil {
		return false, err
	}
	s.change(func(state *state) { state.listed, state.stored = max(state.listed, last), max(state.stored, last) })
	return others, nil
}
