package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// noPointAgent is the reason to refuse a source that only a newer agent can read.
const noPointAgent = "no machine has an agent that reads deltas. `pulumi up` updates every agent but that of 0.1.0; " +
	"to replace such machines, take this value out and give the tier's generation a new value, such as 2. Or use latest or a snapshot's name"

func (v RestoreView) readsDeltas() bool {
	return slices.ContainsFunc(v.Disks, func(d Disk) bool { return d.RestoresPoints })
}

// listFolder returns the step that adds what the view still lacks of the source's folder, or nil.
func (v RestoreView) listFolder() *RestoreStep {
	switch {
	case !v.Listed:
		return &RestoreStep{Action: ListSnapshots}
	case !v.RangesListed && v.readsDeltas():
		return &RestoreStep{Action: ListRanges}
	}
	return nil
}

// newestRange returns the usable range with the highest revision, or the zero value.
func (v RestoreView) newestRange() (newest catalog.Range) {
	if usable := v.Ranges.Usable(); len(usable) > 0 {
		newest = usable[len(usable)-1]
	}
	return newest
}

// afterLiveRange returns the newest range of the members' own history, if the source is a past time after its end.
func (v RestoreView) afterLiveRange() (catalog.Range, bool) {
	for _, r := range slices.Backward(v.Ranges) {
		if slices.ContainsFunc(v.withData(), func(d Disk) bool { return d.Log.Cluster == uint64(r.History) }) {
			return r, v.OwnFolder && !r.Stranded && r.Until < v.Point.Time && v.Point.Time <= v.Now
		}
	}
	return catalog.Range{}, false
}

// locate finds the source's point in the ranges. The error continues a sentence that starts with the point.
func (v RestoreView) locate() (catalog.Point, error) {
	point, err := v.Ranges.Locate(v.Point)
	live, after := v.afterLiveRange()
	switch {
	case err == nil:
		return point, nil
	case v.Point.Time > v.Now:
		return point, fmt.Errorf("is in the future, and so %w", err)
	case !after:
		return point, err
	case !v.Quorum:
		return point, fmt.Errorf("%w. For the newest data, use last-write", err)
	}
	// An idle tier stores no deltas. Only a quorum shows that no member has gone beyond the range.
	var revision int64
	for _, d := range where(v.Disks, func(d Disk) bool { return d.Log.Cluster == uint64(live.History) }) {
		revision = max(revision, d.Revision)
	}
	if revision != live.Last {
		return point, fmt.Errorf("%w. The members are at revision %d; try again once their deltas have reached the bucket", err, revision)
	}
	return live.End(), nil
}

// CheckPoint is the verdict of a preview on the source's point, once the ranges have been listed. With a quorum, it passes a
// past time after the end of the members' history, because the deltas may reach that before the restore begins.
// The error continues a sentence that starts with the point.
func (v RestoreView) CheckPoint() error {
	if _, after := v.afterLiveRange(); after && v.Quorum {
		return nil
	}
	_, err := v.locate()
	return err
}

// stageWantedPoint stages the time or the revision that the user has given.
func (v RestoreView) stageWantedPoint() *RestoreStep {
	switch {
	case !v.readsDeltas():
		return refuseRestore(noPointAgent)
	case v.RangesError != "":
		return refuseRestore("%s", v.RangesError)
	}
	point, err := v.locate()
	if err != nil {
		return refuseRestore("%s %v", v.Point, err)
	}
	step, err := v.stagePoint(point)
	if err != nil {
		return refuseRestore("%v", err)
	}
	return step
}

// stagePoint never gives a point to an agent that does not know of points, which would stage its own log instead.
func (v RestoreView) stagePoint(point catalog.Point) (*RestoreStep, error) {
	founders := where(v.Disks, func(d Disk) bool { return d.Wanted && d.RestoresPoints })
	if len(founders) == 0 {
		return nil, errors.New(noPointAgent)
	}
	step, failure := v.tryEach(Stage, Data{Point: point}, founders)
	if step == nil {
		return nil, errors.New(failure)
	}
	return step, nil
}

// refuseStranded keeps a source that promises the last write from settling for less than the folder's deltas show.
// It follows stageSource, because only staging tells how far a log goes.
func refuseStranded(v RestoreView) *RestoreStep {
	if d, found := v.fenced(); found && d.Fenced == v.ID || v.Source != LastStored && (v.Source != LastWrite || !v.Backups) {
		return nil
	}
	if step := v.listFolder(); step != nil {
		return step
	}
	stored, reachable := v.fullestStored()
	value := stored.String()
	if longest := v.longestLogs(); v.Source == LastWrite && len(longest) > 0 {
		if revision, _ := v.logRevision(longest[0]); revision >= reachable {
			value, reachable = Survivor, revision
		}
	}
	if len(v.Ranges) == 0 || v.Ranges[len(v.Ranges)-1].Last <= reachable {
		return nil
	}
	stranded := v.Ranges[len(v.Ranges)-1]
	cause := "no snapshot leads to them"
	if stranded.First > reachable {
		cause = fmt.Sprintf("revisions %d to %d are missing or damaged", reachable+1, stranded.First)
	}
	return refuseRestore("the folder holds deltas up to revision %d that cannot be applied, because %s. "+
		"To restore what can be reached, and lose revisions %d to %d, put `%s` in place of last-write", stranded.Last, cause, reachable+1, stranded.Last, value)
}

// doubtOfLog returns a warning if LastWrite has chosen a log for entries that its member did not know to be committed,
// over a backup that is. Those of a leader that was cut off can differ from what the other members acknowledged.
func (v RestoreView) doubtOfLog() (warnings []string) {
	if v.Source != LastWrite || v.Staged.Data.Log == (Log{}) {
		return nil
	}
	stored, revision := v.fullestStored()
	if slices.ContainsFunc(v.withData(), func(d Disk) bool { return d.Revision >= revision || d.Version1 }) {
		return nil
	}
	return []string{fmt.Sprintf("the log of %s has more writes than the bucket, but it did not know the last of them to be committed. "+
		"If it was a leader that had been cut off, the bucket has writes that it lacks; to get those instead, set restoreFrom to `%s`", v.Staged.Machine, stored)}
}

// DeltasLeftOut says how much of the folder's deltas Latest leaves out, or "" if that is nothing or the source is another.
func (v RestoreView) DeltasLeftOut() string {
	snapshot, found := v.NewestSnapshot()
	switch {
	case v.Source != Latest || !found:
		return ""
	case v.RangesError != "":
		return "latest is the newest snapshot, and the folder may hold later writes in deltas, which cannot be listed: " + v.RangesError
	}
	end := v.newestRange().End()
	leftOut := LeftOut(end.Revision, v.revisionOf(snapshot))
	if leftOut == "" {
		return ""
	}
	advice := fmt.Sprintf("put last-write or `%s` in place of latest", end)
	if v.OwnFolder && v.Quorum {
		advice = fmt.Sprintf("put `%s` in place of latest; last-write is for a tier that has lost its quorum", end)
	}
	return fmt.Sprintf("latest is the newest snapshot, and leaves out %s that the folder holds in deltas. To restore those too, %s", leftOut, advice)
}
