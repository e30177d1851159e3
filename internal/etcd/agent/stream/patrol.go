package stream

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

const (
	// takeoverAfter is how much longer than the interval a write may be missing before a follower stands in.
	takeoverAfter = 5 * time.Second
	// firstSnapshotWait is how long the leader has for a history's first snapshot, which may be large.
	firstSnapshotWait = 5 * time.Minute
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
		if !pause(ctx, read(s, (*state).patrolPause)) {
			return
		}
	}
}

// needsSurvey is false on an idle tier, and on a leader whose uploads keep up.
func (s *state) needsSurvey() bool {
	if s.stored == 0 || s.surveyErr != nil {
		return true
	}
	if s.sample.Leads {
		return s.overdue()
	}
	return s.sample.Revision > s.listed
}

func (s *state) overdue() bool {
	if s.stored == 0 {
		return s.timeline.age(1) > firstSnapshotWait
	}
	return s.timeline.age(s.stored+1) > s.interval+takeoverAfter
}

// patrolPause is random, so that one follower mostly stands in before the others look.
func (s *state) patrolPause() time.Duration {
	switch {
	case s.stored > 0:
		return 8*time.Second + rand.N(4*time.Second)
	case s.sample.Leads:
		return 500 * time.Millisecond
	}
	return 2 * time.Second
}

// survey learns how far the bucket goes, and decides whether this member stands in for the leader.
func (s *session) survey(ctx context.Context) error {
	if read(s, func(state *state) bool { return state.stored == 0 }) {
		return s.findStart(ctx)
	}
	others, err := s.listDeltas(ctx)
	if err != nil {
		return err
	}
	overdue := read(s, (*state).overdue)
	s.standIn(func(now bool) bool { return !others && (now || overdue) })
	if !overdue {
		return nil
	}
	// After a gap, a snapshot may hold the writes that no delta has.
	_, err = s.listBases(ctx)
	return err
}

// findStart looks for the history's first snapshot, since deltas are of no use without one.
func (s *session) findStart(ctx context.Context) error {
	bases, err := s.listBases(ctx)
	if err != nil {
		return err
	}
	if len(bases) == 0 {
		overdue := read(s, (*state).overdue)
		s.standIn(func(bool) bool { return overdue })
		return nil
	}
	// The deltas may end just before the newest snapshot, and must then go on from there.
	start := bases[max(0, len(bases)-2)].Revision
	s.change(func(state *state) { state.listed = start })
	_, err = s.listDeltas(ctx)
	return err
}

func (s *session) standIn(decide func(now bool) bool) {
	s.change(func(state *state) {
		if standsIn := !state.sample.Leads && decide(state.standsIn); standsIn != state.standsIn {
			state.standsIn = standsIn
			slog.Info("backing up continuously", "inPlaceOfTheLeader", standsIn)
		}
	})
}

func (s *session) listBases(ctx context.Context) ([]catalog.Base, error) {
	content, err := s.bucket.RecentCatalog(ctx, s.history)
	if err != nil {
		return nil, err
	}
	bases := content.UsableBases(s.history)
	if len(bases) > 0 {
		s.change(func(state *state) { state.based = bases[len(bases)-1].Revision })
	}
	return bases, nil
}

// listDeltas reports whether another member has stored a delta since the last listing.
func (s *session) listDeltas(ctx context.Context) (others bool, err error) {
	last := read(s, func(state *state) int64 { return state.listed })
	err = s.bucket.Deltas(ctx, s.history, last+1, func(d catalog.Delta) { others, last = others || d.Recorder != s.id, d.Last })
	if err != nil {
		return false, err
	}
	s.change(func(state *state) { state.listed, state.stored = max(state.listed, last), max(state.stored, last) })
	return others, nil
}
