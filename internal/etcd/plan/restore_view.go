package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/quorum"
)

// The sources of a restore that are not the name of a snapshot.
const (
	// Latest is the newest snapshot, apart from those that were taken before a restore.
	Latest = "latest"
	// Survivor is the longest log on any disk.
	Survivor = "survivor"
	// LastWrite is the longest log, a snapshot or the end of the deltas, whichever holds most.
	LastWrite = "last-write"
	// LastStored is the most that a folder holds in snapshots and deltas. The user writes last-write after the folder.
	LastStored = "last-stored"
)

// ReadsDisks reports whether a source may be the data on a disk, of which there is then no other copy.
func ReadsDisks(source string) bool { return source == Survivor || source == LastWrite }

// Position is the place of an entry in a Raft log.
type Position struct{ Term, Index uint64 }

// Compare orders two logs of one cluster by their last entries, as an election does.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index))
}

func (p Position) String() string { return fmt.Sprintf("entry %d of term %d", p.Index, p.Term) }

// Log identifies the content of a member's log. Two logs of one cluster that end at the same position are the same.
type Log struct {
	// Cluster is 0 if the agent cannot tell.
	Cluster uint64
	End     Position
}

// Disk is a machine as a restore sees it.
type Disk struct {
	Machine
	// Silent machines may hold data and run etcd, but their agent does not answer.
	// Blank ones have never been a member, and take no orders yet.
	Silent, Blank bool
	// Version1 agents are those of 0.1.0. They cannot stop etcd and keep its data, list snapshots or save a log.
	Version1 bool
	// RestoresPoints says that the agent can list ranges and stage a point.
	RestoresPoints bool
	// HasData says that the disk holds a member's data, and Active that etcd runs or is being started again.
	HasData, Active bool
	// Answers says that etcd has reported its status, and Healthy that it has served a linearizable read.
	Answers, Healthy bool
	// Restored is the ID of the restore that the data comes from.
	Restored string
	// Fenced is the ID of a restore that has reset every machine, and whose staged data is on this one.
	// FencedReadsDisks is ReadsDisks for that restore's source.
	Fenced           string
	FencedReadsDisks bool

	// Log is set once the logs have been read, unless LogError says why this one could not be.
	Log      Log
	LogError string
	// Revision is one that the member is known to have reached. Its log may hold later writes.
	Revision int64
}

// Snapshot is a snapshot in the bucket.
type Snapshot struct {
	Name string
	// Revision is the one in the name.
	Revision int64
	// BeforeRestore snapshots hold data that a restore discarded. Of a Misdated one, the age is unknown.
	BeforeRestore, Misdated bool
}

// Data is something to restore: a snapshot by its name, a point that has been located, or else a log.
type Data struct {
	Snapshot string
	Point    catalog.Point
	Log      Log
}

// String names a snapshot or a point as restoreFrom does. It returns "" for a log.
func (d Data) String() string {
	if d.Point != (catalog.Point{}) {
		return d.Point.String()
	}
	return d.Snapshot
}

// Staged is the data of the new cluster, verified and ready on the machine that will found it.
type Staged struct {
	// Machine is "" until something has been staged.
	Machine string
	Data    Data
	// Size is that of the database in bytes, or 0 if the agent does not report it.
	Size int64
}

// RestoreProgress is what one run has learnt from its own steps. None of it is stored: a run that starts again takes
// those steps again, which is safe because they only make copies.
type RestoreProgress struct {
	Staged Staged
	// Revisions holds the true revision of all that has been staged, if the agent reported it.
	Revisions map[Data]int64
	// SnapshotTaken says that a running member has been saved, or that the user has chosen to go on without that.
	SnapshotTaken bool
	// Voters are those of the cluster when the run last found it with a quorum.
	Voters []Member
	// Saved holds the logs that are in the bucket.
	Saved map[Log]bool
	// Failures holds the error of each step that has failed since the last refusal.
	Failures map[Attempt]string
}

// Attempt identifies a step that can fail.
type Attempt struct {
	Action            RestoreAction
	Machine, Snapshot string
	Point             catalog.Point
}

// Listing is what is known of the source's folder.
type Listing struct {
	Listed, RangesListed bool
	// Snapshots holds the folder's snapshots, oldest first, unless ListError says why they are not known.
	Snapshots []Snapshot
	ListError string
	// Ranges holds what its deltas cover, unless RangesError says why that is not known.
	Ranges      catalog.Ranges
	RangesError string
}

// RestoreView is what the restore's planner knows.
type RestoreView struct {
	// ID identifies the restore. Source is Latest, Survivor, LastWrite, LastStored, the name of a snapshot, or "" for Point.
	ID, Source string
	// Point is the time or the revision that the user has given.
	Point catalog.Point
	// OwnFolder says that the source's folder is the one that the tier stores its backups in.
	OwnFolder bool
	// Now is a time just before the machines were observed.
	Now catalog.Instant
	// Backups says that the tier has a bucket, and SnapshotOptional that the user goes on when nothing can be stored there.
	Backups, SnapshotOptional bool
	QuotaMib                  int

	// Quorum says that the cluster on record has one, and AnyHealthy that at least one of its members is healthy.
	Quorum, AnyHealthy bool
	// InMove says that stacked members run, which a restore cannot stop.
	InMove bool
	// Disks holds the wanted machines and all others that are up, in a fixed order.
	Disks []Disk

	// The logs and the listing cost more than the rest of an observation, so they are added when the planner asks.
	LogsRead bool
	Listing

	RestoreProgress
}

func (v RestoreView) disk(match func(Disk) bool) (Disk, bool) {
	if i := slices.IndexFunc(v.Disks, match); i >= 0 {
		return v.Disks[i], true
	}
	return Disk{}, false
}

func (v RestoreView) withData() []Disk { return where(v.Disks, func(d Disk) bool { return d.HasData }) }

func (v RestoreView) unreadable() []Disk {
	return where(v.withData(), func(d Disk) bool { return d.LogError != "" })
}

// quorumIsReadable reports whether the logs of a majority of the voters have been read.
// Every acknowledged write is then in one of them.
func (v RestoreView) quorumIsReadable() bool {
	return quorum.Count(v.Voters, func(m Member) bool {
		return slices.ContainsFunc(v.withData(), func(d Disk) bool { return d.Name == m.Machine && d.LogError == "" })
	}).HasQuorum()
}

// longestLogs returns, for each cluster that has data on a disk, the disks whose log is the longest.
// A learner's counts like a voter's. Agents that can do more come first.
func (v RestoreView) longestLogs() [][]Disk {
	disks := where(v.withData(), func(d Disk) bool { return d.LogError == "" })
	slices.SortStableFunc(disks, func(a, b Disk) int { return cmp.Or(b.Log.End.Compare(a.Log.End), byAgent(a, b)) })
	var longest [][]Disk
	for _, d := range disks {
		i := slices.IndexFunc(longest, func(same []Disk) bool { return same[0].Log.Cluster == d.Log.Cluster })
		if i < 0 {
			longest = append(longest, []Disk{d})
		} else if longest[i][0].Log == d.Log {
			longest[i] = append(longest[i], d)
		}
	}
	return longest
}

// byAgent puts the machines of 0.1.0 last.
func byAgent(a, b Disk) int {
	rank := map[bool]int{true: 1}
	return rank[a.Version1] - rank[b.Version1]
}

// HighestRevision returns the highest revision that any member, snapshot or delta is known to have reached.
func (v RestoreView) HighestRevision() (highest int64) {
	for _, d := range v.Disks {
		highest = max(highest, d.Revision)
	}
	for _, s := range where(v.Snapshots, func(s Snapshot) bool { return !s.Misdated }) {
		highest = max(highest, v.revisionOf(s))
	}
	for _, r := range v.Ranges {
		highest = max(highest, r.Last)
	}
	return highest
}

// revisionOf trusts a snapshot's name only until its file has been read.
func (v RestoreView) revisionOf(s Snapshot) int64 {
	return cmp.Or(v.Revisions[Data{Snapshot: s.Name}], s.Revision)
}
