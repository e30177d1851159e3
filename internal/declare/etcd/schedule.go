package etcd

import (
	"errors"
	"fmt"
	"time"

	etcdboot "github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

const (
	// The times between snapshots for a user who has not chosen one.
	intervalWithDeltas    = time.Hour
	intervalWithoutDeltas = 5 * time.Minute
	// maxDeltas bounds what a restore window may hold, because the agents list every delta and keep its name in memory.
	maxDeltas = 650_000
)

// checkSchedule checks the lengths of time. They keep the user's spelling, so that a mistake quotes what was written.
func (b *BackupSpec) checkSchedule() {
	b.Interval = b.Interval.Check(atLeast("10s"))
	b.DrillInterval = b.DrillInterval.Check(atLeast("10s"))
	b.RestoreWindow = b.RestoreWindow.Check(atLeast("1m"))
	b.DeltaInterval = b.DeltaInterval.Check(func(text string) (string, error) {
		d, err := names.ParseDuration(text)
		if err == nil && (d < time.Second || d > 5*time.Minute) {
			err = errors.New("is out of range; use 1s to 5m")
		}
		return text, err
	})
	if b.Deltas && b.RestoreWindow.Known() && b.DeltaInterval.Known() {
		b.checkDeltaCount()
	}
}

func atLeast(shortest string) func(string) (string, error) {
	return func(text string) (string, error) {
		d, err := names.ParseDuration(text)
		if err == nil && d < duration(shortest) {
			err = fmt.Errorf("is too short; use %s or more", shortest)
		}
		return text, err
	}
}

func (b *BackupSpec) checkDeltaCount() {
	longest := catalog.LongestWindow(maxDeltas, duration(b.DeltaInterval.V))
	if duration(b.RestoreWindow.V) <= longest {
		return
	}
	fix := "shorten it"
	if !b.DeltaInterval.Secret {
		fix = fmt.Sprintf("with a delta every %s, use %dd or less", b.DeltaInterval.V, longest/names.Day)
	}
	b.RestoreWindow.Fail("would keep more than %d deltas; %s, or raise %s", maxDeltas, fix, b.DeltaInterval.Path)
}

// duration reads a length of time that has been checked. One that is unset or unknown gives 0.
func duration(text string) time.Duration {
	d, _ := names.ParseDuration(text)
	return d
}

// snapshotInterval is the longest time between the snapshots of a tier that is being written to.
func (b *BackupSpec) snapshotInterval() time.Duration {
	switch {
	case b.Interval.Set:
		return duration(b.Interval.V)
	case b.Deltas:
		return intervalWithDeltas
	}
	return intervalWithoutDeltas
}

// settingsOrigin is the origin of all that settings reads.
func (b *BackupSpec) settingsOrigin() inputs.Origin {
	return inputs.From(b.Interval, b.DeltaInterval, b.RestoreWindow, b.DrillInterval, b.KeepRecent, b.KeepHourly, b.KeepDaily)
}

// settings returns what the agents are told about backups, which is nil if there are none.
func (b *BackupSpec) settings(bucket, prefix string) *etcdboot.Backups {
	if !b.Enabled {
		return nil
	}
	s := &etcdboot.Backups{
		Bucket: bucket, Prefix: prefix, Recent: b.KeepRecent.V, Hourly: b.KeepHourly.V, Daily: b.KeepDaily.V,
		Seconds: int(b.snapshotInterval().Seconds()), WindowSeconds: int(duration(b.RestoreWindow.V).Seconds()),
	}
	if b.Deltas {
		s.DeltaMillis = int(duration(b.DeltaInterval.V).Milliseconds())
	}
	if b.Deltas && !b.Interval.Set {
		// The agent of 0.1.0 stores no deltas, so the longer interval goes into a field that it does not read.
		s.Seconds, s.SecondsWithDeltas = int(intervalWithoutDeltas.Seconds()), s.Seconds
	}
	if b.Drills {
		s.DrillSeconds = int(duration(b.DrillInterval.V).Seconds())
	}
	return s
}
