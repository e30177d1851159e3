package plan

import (
	"cmp"
	"slices"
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
	case staged:
		return nil
	case !v.LogsRead:
		// The new cluster must start above HighestRevision, which an earlier restore may have put ahead of the clock.
		return &RestoreStep{Action: ReadLogs}
	case !v.Listed:
		return &RestoreStep{Action: ListSnapshots}
	case v.Source == Latest:
		step = v.stageLatest()
	default:
		step = v.stageSnapshot(v.Source)
	}
	if staged && step.Action == Stage && step.Data == v.Staged.Data {
		return nil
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
		return v.stageSnapshot(newest.Name)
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

// stageNewestData stages the longest log or, for LastWrite, a snapshot that holds more.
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
		if step := v.stageFullerSnapshot(survivors); step != nil {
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

// stageFullerSnapshot returns nil if the survivors' log is the better source, or has to be staged to find that out.
// A log and a snapshot are compared by their revisions, which rise through restores too.
func (v RestoreView) stageFullerSnapshot(survivors []Disk) *RestoreStep {
	switch {
	case !v.Listed:
		return &RestoreStep{Action: ListSnapshots}
	case v.onlyVersion1() && len(survivors) == 0:
		return v.stageSnapshot(Latest)
	case v.ListError != "" && len(survivors) > 0:
		return refuseRestore("the bucket may hold more than %s does, and cannot be listed: %s. To restore from the disks alone, use survivor", survivors[0].Name, v.ListError)
	case v.ListError != "":
		return refuseRestore("%s", v.ListError)
	}
	snapshot, found := v.fullestSnapshot()
	if !found {
		return nil
	}
	if len(survivors) > 0 {
		revision, exact := v.Revisions[Data{Log: survivors[0].Log}]
		for _, d := range survivors {
			revision = max(revision, d.Revision)
		}
		switch {
		case revision >= v.revisionOf(snapshot):
			return nil
		case survivors[0].Version1:
			return refuseRestore("%s has the agent of 0.1.0, which cannot tell whether its log holds more than %s. It is known to have reached revision %d. Use survivor, or that snapshot's name",
				survivors[0].Name, snapshot.Name, revision)
		case !exact:
			return nil
		}
	}
	return v.stageSnapshot(snapshot.Name)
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
