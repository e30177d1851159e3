package plan

import (
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/quorum"
)

// maxGrace is well above the length of an election or of a member's restart.
const maxGrace = 20 * time.Second

// Grace returns how long trouble must last before it is acted on, whether by removing a member or by refusing.
// It leaves at least half of the caller's deadline for what follows.
func Grace(deadline time.Duration) time.Duration { return min(maxGrace, deadline/2) }

// Planner is Next for a loop. It times the removal grace of the one voter that removeDead is waiting for.
// Nothing of it is stored, so a run that starts again gives that voter its whole grace again.
type Planner struct {
	health quorum.Tracker[uint64]
	// waitingFor is the ID of the voter whose grace is running, or 0.
	waitingFor uint64
}

// NewPlanner returns a Planner that removes an unhealthy voter no sooner than after removalGrace.
func NewPlanner(removalGrace time.Duration) *Planner {
	return &Planner{health: quorum.Tracker[uint64]{Grace: removalGrace}}
}

// Next returns the step for a view that was observed at the given time. It is called once for each observation.
//
// The grace runs only while the voter's removal is the next step. Time without a quorum, for example, does not count:
// every member is unhealthy then, and the last to recover would be left with no grace at all.
func (p *Planner) Next(v View, now time.Time) Step {
	step := Next(v)
	if !step.InRemovalGrace() {
		p.waitingFor = 0
		return step
	}
	if p.waitingFor != step.Member.ID {
		p.waitingFor = step.Member.ID
		p.health.Reset()
	}
	v.Members = slices.Clone(v.Members)
	v.Members[slices.Index(v.Members, step.Member)].Health = p.health.Record(step.Member.ID, false, now)
	return Next(v)
}

// RefusalTimer tells a refusal that lasts from one that an election or a restart caused.
type RefusalTimer struct {
	// Grace is how long refusals must follow each other before one is final.
	Grace time.Duration
	since time.Time
}

// Record notes a refusal at the given time, and reports whether it is final.
func (t *RefusalTimer) Record(now time.Time) (final bool) {
	if t.since.IsZero() {
		t.since = now
	}
	return now.Sub(t.since) >= t.Grace
}

// Reset notes that there is no reason to refuse any more.
func (t *RefusalTimer) Reset() { t.since = time.Time{} }
