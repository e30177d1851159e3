package quorum

import "time"

// Health is what a series of observations says about one member.
type Health int

const (
	// Unhealthy members failed the latest observation, but may only be slow, restarting or in an election.
	// They do not count towards a quorum, and they must not be removed as dead. It is the zero value because
	// it permits the least.
	Unhealthy Health = iota
	// Healthy members showed in the latest observation that they are in touch with a leader. The observer uses the
	// strongest proof that it can get: a linearizable read where it reaches etcd itself, and a status that names a
	// leader where it asks through Talos's API. An alarm belongs to the whole cluster, and makes no member unhealthy.
	Healthy
	// Dead members have been unhealthy for so long that a planner may remove them before a replacement votes.
	Dead
)

func (h Health) String() string {
	return [...]string{Unhealthy: "unhealthy", Healthy: "healthy", Dead: "dead"}[h]
}

// MissesUntilDead is how many observations in a row a member must fail before it can be dead.
const MissesUntilDead = 3

// Assess returns the health of a member that has failed the latest misses observations in a row,
// with unhealthyFor between the first of them and the last.
//
// A dead member has to meet two conditions. The count protects it when observations are slow or far apart, since
// the grace could then pass between two unlucky ones. The grace protects it when they are quick, since several
// then fit into one election. A caller with a deadline keeps the grace to half of it at most, which leaves time to
// act on the result. With a grace of zero the count alone decides.
func Assess(misses int, unhealthyFor, grace time.Duration) Health {
	switch {
	case misses == 0:
		return Healthy
	case misses >= MissesUntilDead && unhealthyFor >= grace:
		return Dead
	}
	return Unhealthy
}

// Tracker remembers how long each member has been unhealthy. A loop calls Record between observing and planning,
// so that neither of those keeps any state. K identifies a member. The zero value is ready to use.
//
// A Tracker is never stored: a run that starts again gives every member its whole grace again.
type Tracker[K comparable] struct {
	// Grace is how long a member must have been unhealthy before it can be dead.
	Grace   time.Duration
	streaks map[K]streak
}

// streak is an unbroken series of failed observations.
type streak struct {
	misses int
	since  time.Time
}

// Record notes one observation of a member, made at the given time, and returns the member's health.
// It must be called at most once for each member and observation.
func (t *Tracker[K]) Record(member K, healthy bool, at time.Time) Health {
	if healthy {
		delete(t.streaks, member)
		return Healthy
	}
	if t.streaks == nil {
		t.streaks = map[K]streak{}
	}
	s, known := t.streaks[member]
	if !known {
		s.since = at
	}
	s.misses++
	t.streaks[member] = s
	return Assess(s.misses, at.Sub(s.since), t.Grace)
}

// Reset forgets every failed observation.
func (t *Tracker[K]) Reset() { t.streaks = nil }
