package catalog

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// The subfolders of a tier's folder. Snapshots lie beside them.
const (
	DeltaFolder = "deltas/"
	BaseFolder  = "bases/"
)

// DamagedSuffix follows a delta's name in that of an empty object, which says that the delta fails its checksum.
const DamagedSuffix = ".damaged"

const stamp = "20060102T150405.000Z"

// History identifies one line of revisions, and is etcd's cluster ID. Each restore begins a new one.
type History uint64

func (h History) String() string { return fmt.Sprintf("%016x", uint64(h)) }

// RestoreGap is the least by which a restore raises the revision. No number of writes explains a gap of that size.
const RestoreGap = 1_000_000_000

// Instant is a time in milliseconds since 1970.
type Instant int64

// InstantOf rounds a time down.
func InstantOf(t time.Time) Instant { return Instant(t.UnixMilli()) }

// Time returns the instant in UTC.
func (i Instant) Time() time.Time { return time.UnixMilli(int64(i)).UTC() }

// String returns the instant as restoreFrom takes it.
func (i Instant) String() string { return i.Time().Format(time.RFC3339Nano) }

// Delta is an object that holds every revision from First to Last.
type Delta struct {
	History     History
	First, Last int64
	// Until is the time of the revision Last.
	Until Instant
	// Recorder is a random number, by which an agent tells its own deltas from those of others.
	Recorder uint32
}

// Name begins with the last revision, so that a listing can start at the first delta that goes beyond a revision.
func (d Delta) Name() string {
	return fmt.Sprintf("%s-%019d-%s-%08x.delta", DeltasFrom(d.History, d.Last), d.First, d.Until.Time().Format(stamp), d.Recorder)
}

// DeltasOf is the folder of a history's deltas.
func DeltasOf(history History) string { return DeltaFolder + history.String() + "/" }

// DeltasFrom sorts just before the names of the deltas that end at a revision or later.
func DeltasFrom(history History, revision int64) string {
	return fmt.Sprintf("%s%019d", DeltasOf(history), revision)
}

// Base is an empty object that says of which history a snapshot is, since neither its name nor its content does.
type Base struct {
	History  History
	Snapshot string
	// Revision is the one in the snapshot's name. The member that took the snapshot read it from the file.
	Revision int64
	// Time is when the member was at that revision, by the clock that also dates the revisions in deltas.
	Time Instant
}

// Name ends in .base, so that nothing takes the object for a snapshot.
func (b Base) Name() string {
	return fmt.Sprintf("%s%s-%s-%s.base", BaseFolder, b.History, b.Time.Time().Format(stamp), b.Snapshot)
}

var (
	deltaForm    = regexp.MustCompile(`^deltas/([0-9a-f]{16})/(\d{19})-(\d{19})-([\dT.]{19}Z)-([0-9a-f]{8})\.delta$`)
	baseForm     = regexp.MustCompile(`^bases/([0-9a-f]{16})-([\dT.]{19}Z)-(.+)\.base$`)
	snapshotForm = regexp.MustCompile(`^(\d{8}T\d{6}Z)-r(\d+)-([a-z-]+)\.db$`)
)

const snapshotStamp = "20060102T150405Z"

// SnapshotName is what the name of a snapshot says.
type SnapshotName struct {
	Time     time.Time
	Revision int64
	Reason   string
}

func (n SnapshotName) String() string {
	return fmt.Sprintf("%s-r%d-%s.db", n.Time.UTC().Format(snapshotStamp), n.Revision, n.Reason)
}

// ParseSnapshot returns false if the name is not one that an agent gives to a snapshot.
func ParseSnapshot(name string) (SnapshotName, bool) {
	parts := snapshotForm.FindStringSubmatch(name)
	if parts == nil {
		return SnapshotName{}, false
	}
	named, badTime := time.Parse(snapshotStamp, parts[1])
	revision, badRevision := strconv.ParseInt(parts[2], 10, 64)
	return SnapshotName{named, revision, parts[3]}, badTime == nil && badRevision == nil
}

// ParseDelta returns false if the name is not a delta's.
func ParseDelta(name string) (Delta, bool) {
	parts := deltaForm.FindStringSubmatch(name)
	if parts == nil {
		return Delta{}, false
	}
	last, badLast := strconv.ParseInt(parts[2], 10, 64)
	first, badFirst := strconv.ParseInt(parts[3], 10, 64)
	until, badTime := time.Parse(stamp, parts[4])
	d := Delta{History(parseHex(parts[1])), first, last, InstantOf(until), uint32(parseHex(parts[5]))}
	return d, badLast == nil && badFirst == nil && badTime == nil && 0 < first && first <= last
}

func parseBase(name string) (Base, bool) {
	parts := baseForm.FindStringSubmatch(name)
	if parts == nil {
		return Base{}, false
	}
	saved, badTime := time.Parse(stamp, parts[2])
	snapshot, ok := ParseSnapshot(parts[3])
	return Base{History(parseHex(parts[1])), parts[3], snapshot.Revision, InstantOf(saved)}, ok && badTime == nil
}

func parseHex(digits string) uint64 {
	n, _ := strconv.ParseUint(digits, 16, 64) // The pattern has matched.
	return n
}
