package plan

import (
	"cmp"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// stageSource chooses what to restore, and has one machine verify it. The choice is made again before every later
// step, because a quorum can come back for a while and acknowledge more writes.
func stageSource(v RestoreView) *RestoreStep {
	if d, found := v.fenced(); found && d.Fenced == v.ID {
		return nil
	}
	_, staged := v.disk(func(d Disk) bool { return d.Name == v.Staged.Machine })
	var step *RestoreStep
	switch {
	case ReadsDisks(v.Source) && staged && !v.Quorum && len(v.stoppable()) > 0:
		// A log may never stop growing until the members are stopped, so the choice waits for that.
		return nil
	case ReadsDisks(v.Source):
		step = v.stageNewestData()
	case staged && (v.Source != LastStored || v.OwnFolder && len(v.stoppable()) > 0):
		// The tier's own folder grows until the members are stopped, so LastStored waits for that too.
		return nil
	case !v.LogsRead && !staged:
		// The new cluster must start above HighestRevision, which an earlier restore may have put ahead of the clock.
		return &RestoreStep{Action: ReadLogs}
	case v.listFolder() != nil:
		return v.listFolder()
	case v.Source == "":
		step = v.stageWantedPoint()
	case v.Source == LastStored:
		step = v.stageLastStored()
	case v.Source == Latest:
		step = v.stageLatest()
	default:
		step = v.stageSnapshot(v.Source)
	}
	switch {
	case step.Action != Stage:
	case staged && step.Data == v.Staged.Data:
		return nil
	case !v.LogsRead:
		// A choice that stands must not read the logs. Fence would hold members to them that may still be serving.
		return &RestoreStep{Action: ReadLogs}
	}
	return step
}

func (v RestoreView) stageLatest() *RestoreStep {
	switch {
	case v.onlyVersion1():
		return v.stageSnapshot(Latest)
	case v.ListError != "":
		return refuseRestore("%s", v.ListError)
	}
	if newest, found := v.NewestSnapshot(); found {
		step := v.stageSnapshot(newest.Name)
		if warning := v.DeltasLeftOut(); warning != "" {
			step.Warnings = append(step.Warnings, warning)
		}
		return step
	}
	return refuseRestore("there is no snapshot to choose from%s", v.onlyByName())
}

// onlyVersion1 says that no agent can list snapshots. Such an agent chooses the latest one itself, by its name.
func (v RestoreView) onlyVersion1() bool {
	return !slices.ContainsFunc(v.Disks, func(d Disk) bool { return !d.Blank && !d.Version1 })
}

// NewestSnapshot returns the snapshot that Latest stands for.
func (v RestoreView) NewestSnapshot() (Snapshot, bool) {
	regular := where(v.Snapshots, func(s Snapshot) bool { return !s.BeforeRestore && !s.Misdated })
	if len(regular) == 0 {
		return Snapshot{}, false
	}
	return regular[len(regular)-1], true
}

func (v RestoreView) onlyByName() string {
	if len(v.Snapshots) == 0 {
		return ""
	}
	return ", though " + v.Snapshots[len(v.Snapshots)-1].Name + " can be restored by its name"
}

func (v RestoreView) stageSnapshot(name string) *RestoreStep {
	founders := where(v.Disks, func(d Disk) bool { return d.Wanted })
	slices.SortStableFunc(founders, byAgent)
	if name != Latest && len(founders) > 0 && !founders[0].Version1 {
		// An older agent would only repeat a failure, or pass a snapshot that a newer one has found too large.
		founders = where(founders, func(d Disk) bool { return !d.Version1 })
	}
	step, failure := v.tryEach(Stage, Data{Snapshot: name}, founders)
	if step == nil {
		return refuseRestore("%s", failure)
	}
	for _, s := range where(v.Snapshots, func(s Snapshot) bool { return s.Misdated && name != v.Source }) {
		step.Warnings = append(step.Warnings, s.Name+" is passed over, because its name has a later time than the one at which it was stored")
	}
	return step
}

// keepAdvice follows every refusal that protects a disk. Restoring a snapshot instead would lose the writes on it.
const keepAdvice = "Keep the machine, mend the cause and run `pulumi up` again. Terminate it only if you can do without the writes that it alone holds"

// stageNewestData stages the longest log or, for LastWrite, a backup that holds more.
func (v RestoreView) stageNewestData() *RestoreStep {
	switch {
	case v.Quorum && v.Staged.Machine != "":
		return refuseRestore("the tier has regained its quorum, so nothing was restored; take restoreFrom out")
	case v.Quorum:
		return refuseRestore("the tier has a quorum, so it heals without a restore; take restoreFrom out")
	case !v.LogsRead:
		return &RestoreStep{Action: ReadLogs}
	case len(v.unreadable()) > 0:
		d := v.unreadable()[0]
		return refuseRestore("%s may hold the newest writes, and its log cannot be read: %s. %s", d.Name, d.LogError, keepAdvice)
	}
	var survivors []Disk
	switch longest := v.longestLogs(); len(longest) {
	case 0:
	case 1:
		survivors = longest[0]
	default:
		return refuseRestore("%s and %s hold the data of different clusters, %x and %x; terminate the machines of the one that you do not want",
			namesOf(longest[0]), namesOf(longest[1]), longest[0][0].Log.Cluster, longest[1][0].Log.Cluster)
	}
	if v.Source == LastWrite && v.Backups {
		if step := v.stageFullerBackup(survivors); step != nil {
			return step
		}
	}
	switch {
	case len(survivors) > 0:
		return v.stageLog(survivors)
	case v.Source == Survivor:
		return refuseRestore("no machine holds a member's data; use last-write, which also looks in the bucket")
	}
	return refuseRestore("no machine holds a member's data, and there is no snapshot to choose from%s", v.onlyByName())
}

func (v RestoreView) stageLog(survivors []Disk) *RestoreStep {
	log := survivors[0].Log
	step, failure := v.tryEach(Stage, Data{Log: log}, survivors)
	if step == nil {
		return refuseRestore("%s has the longest log, up to %s, and it cannot be copied: %s. %s", survivors[0].Name, log.End, failure, keepAdvice)
	}
	return step
}

// stageLastStored stages the most that the folder holds.
func (v RestoreView) stageLastStored() *RestoreStep {
	if !v.readsDeltas() {
		return refuseRestore(noPointAgent)
	}
	if step := v.stageFullerBackup(nil); step != nil {
		return step
	}
	return refuseRestore("there is no snapshot to choose from%s", v.onlyByName())
}

// stageFullerBackup returns nil if the survivors' log is the better source, or has to be staged to find that out.
// A log, a snapshot and deltas are compared by their revisions, which rise through restores too.
func (v RestoreView) stageFullerBackup(survivors []Disk) *RestoreStep {
	if step := v.listFolder(); step != nil {
		return step
	}
	switch listError := cmp.Or(v.ListError, v.RangesError); {
	case v.onlyVersion1() && len(survivors) == 0:
		return v.stageSnapshot(Latest)
	case listError != "" && len(survivors) > 0:
		return refuseRestore("the bucket may hold more than %s does, and cannot be listed: %s. To restore from the disks alone, use survivor", survivors[0].Name, listError)
	case listError != "":
		return refuseRestore("%s", listError)
	case !v.onlyVersion1() && !v.readsDeltas():
		return refuseRestore("the bucket may hold the last writes in deltas, and no machine has an agent that reads those. " +
			"Run `pulumi up` again, which updates the agents. To do without the deltas, use survivor or latest")
	}
	stored, storedRevision := v.fullestStored()
	if stored == (Data{}) {
		return nil
	}
	if len(survivors) > 0 {
		switch revision, exact := v.logRevision(survivors); {
		case revision >= storedRevision:
			return nil
		case survivors[0].Version1:
			other := "that snapshot's name"
			if stored.Snapshot == "" {
				other = "`" + stored.String() + "`"
			}
			return refuseRestore("%s has the agent of 0.1.0, which cannot tell whether its log holds more than %s. It is known to have reached revision %d. Use survivor, or %s",
				survivors[0].Name, stored, revision, other)
		case !exact:
			return nil
		}
	}
	if stored.Snapshot != "" {
		return v.stageSnapshot(stored.Snapshot)
	}
	step, err := v.stagePoint(stored.Point)
	if err != nil {
		return refuseRestore("the deltas go up to %s, and cannot be restored: %v. To restore less, put an earlier revision or latest in place of last-write", stored, err)
	}
	return step
}

// logRevision returns the revision that the survivors' log is known to reach, and whether it is known to end there.
func (v RestoreView) logRevision(survivors []Disk) (revision int64, exact bool) {
	revision, exact = v.Revisions[Data{Log: survivors[0].Log}]
	for _, d := range survivors {
		revision = max(revision, d.Revision)
	}
	return revision, exact
}

// fullestStored returns the fullest snapshot or the end of the newest range, whichever has the higher revision.
// It returns the zero value if the folder has neither.
func (v RestoreView) fullestStored() (stored Data, revision int64) {
	snapshot, found := v.fullestSnapshot()
	newest := v.newestRange()
	// Deltas lead from an earlier snapshot to the same revision as one that cannot be restored.
	instead := v.revisionOf(snapshot) == newest.Last && newest.Last > 0 && (v.failedToStage(snapshot) || v.Staged.Data.Point == newest.End())
	if found && v.revisionOf(snapshot) >= newest.Last && !instead {
		return Data{Snapshot: snapshot.Name}, v.revisionOf(snapshot)
	}
	// A snapshot from after the range's end is no base of it, and so may come from 0.1.0, whose names can say too little.
	// It counts as much as the range until it has been read.
	if last, found := v.NewestSnapshot(); found {
		name, _ := catalog.ParseSnapshot(last.Name)
		if _, read := v.Revisions[Data{Snapshot: last.Name}]; !read && !instead && catalog.InstantOf(name.Time) > newest.Until {
			return Data{Snapshot: last.Name}, newest.Last
		}
	}
	return Data{Point: newest.End()}, newest.Last
}

// failedToStage reports whether a snapshot has failed on a machine that could try the deltas instead.
func (v RestoreView) failedToStage(s Snapshot) bool {
	return slices.ContainsFunc(v.Disks, func(d Disk) bool {
		_, failed := v.Failures[Attempt{Action: Stage, Machine: d.Name, Snapshot: s.Name}]
		return failed && d.RestoresPoints
	})
}

// fullestSnapshot returns the snapshot with the highest revision, and of several the newest.
func (v RestoreView) fullestSnapshot() (Snapshot, bool) {
	dated := where(v.Snapshots, func(s Snapshot) bool { return !s.Misdated })
	if len(dated) == 0 {
		return Snapshot{}, false
	}
	slices.Reverse(dated)
	fullest := slices.MaxFunc(dated, func(a, b Snapshot) int { return cmp.Compare(v.revisionOf(a), v.revisionOf(b)) })
	// 0.1.0 names a snapshot by its newest key, so the first ones after a restore seem to hold less than those before it.
	// The newest snapshot is therefore read before an older one is preferred.
	newest, found := v.NewestSnapshot()
	if _, read := v.Revisions[Data{Snapshot: newest.Name}]; found && !read && slices.Index(dated, newest) < slices.Index(dated, fullest) {
		return newest, true
	}
	return fullest, true
}
