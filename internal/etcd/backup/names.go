package backup

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// maxSkew is how far a client's clock may be from S3's before S3 refuses its requests. The agents of 0.1.0 name
// snapshots by their own clock, so their names can be this far ahead, and no further.
const maxSkew = 15 * time.Minute

func snapshotName(at time.Time, revision int64, reason agentapi.Reason) string {
	return catalog.SnapshotName{Time: at, Revision: revision, Reason: string(reason)}.String()
}

// describe returns the snapshot that S3 stored under a name at a given time. It returns false if the name is not a snapshot's.
func describe(name string, stored time.Time) (agentapi.Snapshot, bool) {
	named, ok := catalog.ParseSnapshot(name)
	if !ok {
		return agentapi.Snapshot{}, false
	}
	// Names and HTTP dates have whole seconds, so a finer time from a listing would order snapshots by chance.
	stored = stored.UTC().Truncate(time.Second)
	snapshot := agentapi.Snapshot{
		Name: name, Reason: agentapi.Reason(named.Reason), Revision: named.Revision,
		Taken: stored, Misdated: named.Time.After(stored.Add(maxSkew)),
	}
	if named.Time.Before(stored) {
		snapshot.Taken = named.Time
	}
	return snapshot, true
}

func sortOldestFirst(snapshots []agentapi.Snapshot) {
	slices.SortFunc(snapshots, func(a, b agentapi.Snapshot) int {
		return cmp.Or(a.Taken.Compare(b.Taken), cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Name, b.Name))
	})
}

// Listing is the content of a folder at one moment.
type Listing struct {
	// Snapshots are ordered oldest first. Objects with other names are left out.
	Snapshots []agentapi.Snapshot
	// Now is the time on S3's clock.
	Now time.Time
}

// Newest returns the snapshot that the schedule counts from, if there is one.
func (l Listing) Newest() (agentapi.Snapshot, bool) {
	for _, snapshot := range slices.Backward(l.Snapshots) {
		if !snapshot.Misdated && snapshot.Reason != agentapi.BeforeRestore {
			return snapshot, true
		}
	}
	return agentapi.Snapshot{}, false
}

func (l Listing) misdated() (names []string) {
	for _, snapshot := range l.Snapshots {
		if snapshot.Misdated {
			names = append(names, snapshot.Name)
		}
	}
	return names
}
