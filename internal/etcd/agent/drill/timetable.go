//go:build linux

package drill

import (
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/backup"
)

// timetable works out from a listing of drills when the next one is due. All its times are on S3's clock.
type timetable struct {
	interval time.Duration
	drills   []backup.DrillEntry
	// failed says that the last result is a failure.
	failed bool
	// oldestSnapshot is looked up only while no drill has ended. It is zero if the folder has no snapshot.
	oldestSnapshot time.Time
}

// timeout is how long a drill may take, and so how long a claim lasts.
func (t timetable) timeout() time.Duration { return max(t.interval/4, 30*time.Minute) }

// lastEnded returns the newest drill that has a result, or the zero value.
func (t timetable) lastEnded() (last backup.DrillEntry) {
	for _, entry := range t.drills {
		if !entry.Ended.IsZero() {
			last = entry
		}
	}
	return last
}

// newest returns the drill with the highest number, or the zero value.
func (t timetable) newest() backup.DrillEntry {
	if len(t.drills) == 0 {
		return backup.DrillEntry{}
	}
	return t.drills[len(t.drills)-1]
}

// since returns the time that the schedule counts from, which is zero if there is nothing to drill yet.
func (t timetable) since() time.Time {
	if ended := t.lastEnded().Ended; !ended.IsZero() {
		return ended
	}
	return t.oldestSnapshot
}

func (t timetable) due(now time.Time) bool {
	wait := t.interval
	if t.failed || t.lastEnded().Ended.IsZero() {
		wait = min(wait, time.Hour)
	}
	return !t.since().IsZero() && now.Sub(t.since()) >= wait
}

func (t timetable) overdue(now time.Time) bool {
	return t.due(now) && now.Sub(t.since()) >= 2*t.interval+t.timeout()
}

// claimed says that the newest drill may still be running.
func (t timetable) claimed(now time.Time) bool {
	newest := t.newest()
	return len(t.drills) > 0 && newest.Ended.IsZero() && now.Sub(newest.Started) < t.timeout()
}
