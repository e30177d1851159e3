package backup

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

const (
	stamp = "20060102T150405Z"
	// maxSkew is how far a client's clock may be from S3's before S3 refuses its requests. The agents of 0.1.0 name
	// snapshots by their own clock, so their names can be this far ahead, and no further.
	maxSkew = 15 * time.Minute
)

var nameForm = regexp.MustCompile(`^(\d{8}T\d{6}Z)-r(\d+)-([a-z-]+)\.db$`)

func snapshotName(at time.Time, revision int64, reason agentapi.Reason) string {
	return fmt.Sprintf("%s-r%d-%s.db", at.UTC().Format(stamp), revision, reason)
}

// describe returns the snapshot that S3 stored under a name at a given time. It returns false if the name is not a snapshot's.
func describe(name string, stored time.Time) (agentapi.Snapshot, bool) {
	parts := nameForm.FindStringSubmatch(name)
	if parts == nil {
		return agentapi.Snapshot{}, false
	}
	named, badTime := time.Parse(stamp, parts[1])
	revision, badRevision := strconv.ParseInt(parts[2], 10, 64)
	if badTime != nil || badRevision != nil {
		return agentapi.Snapshot{}, false
	}
	// Names and HTTP dates have whole seconds, so a finer time from a listing would order snapshots by chance.
	stored = stored.UTC().Truncate(time.Second)
	snapshot := agentapi.Snapshot{
		Name: name, Reason: agentapi.Reason(parts[3]), Revision: revision,
		Taken: stored, Misdated: named.After(stored.Add(maxSkew)),
	}
	if named.Before(stored) {
		snapshot.Taken = named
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
