package plan

import (
	"fmt"
	"slices"
)

// restoreRules are tried in order, and the first that returns a step decides. All that is likely to fail comes before
// stopMembers, while the old cluster may still serve, and all that can fail at all comes before fence.
var restoreRules = []func(RestoreView) *RestoreStep{
	finishRestore,
	adoptUnrecorded,
	refuseInMove,
	awaitEveryMachine,
	foundFenced,
	stageSource,
	refuseStranded,
	refuseOverQuota,
	snapshotRunning,
	stopMembers,
	saveAndFence,
}

// NextRestore returns the next step in replacing a tier's cluster with a new cluster of one member.
// The machines record how far a restore got, so a run that starts again never restores twice.
func NextRestore(v RestoreView) RestoreStep {
	// Once every machine has been reset, the data that was staged for it is the only choice.
	if d, found := v.fenced(); found && d.Fenced == v.ID {
		v.Staged = Staged{Machine: d.Name}
	}
	for _, rule := range restoreRules {
		if step := rule(v); step != nil {
			return *step
		}
	}
	return RestoreStep{Action: RestoreRefuse, Reason: "no rule applies"} // saveAndFence always returns a step.
}

// fenced returns the machine that a restore has reset last, and that was about to found the new cluster.
func (v RestoreView) fenced() (Disk, bool) {
	return v.disk(func(d Disk) bool { return d.Fenced != "" && !d.HasData })
}

func finishRestore(v RestoreView) *RestoreStep {
	restored := where(v.withData(), func(d Disk) bool { return d.Restored == v.ID })
	if len(restored) == 0 {
		return nil
	}
	if d := prefer(restored, func(d Disk) bool { return d.Answers }); d.Answers {
		return &RestoreStep{Action: RestoreDone, Disk: d}
	}
	if d := prefer(restored, func(d Disk) bool { return !d.Active }); !d.Active {
		return &RestoreStep{Action: RestartRestored, Disk: d}
	}
	// The cluster may have grown since, and then lost its quorum, so the cause can be on any of its machines.
	var machines []Machine
	for _, d := range restored {
		machines = append(machines, d.Machine)
	}
	return &RestoreStep{Action: RestoreWait, Reason: "the restored member to start: " + describe(machines) +
		". If it cannot, set restoreFrom to last-write, with #2 after it if it has been used"}
}

// adoptUnrecorded finds the cluster of a killed restore that had another ID. That cluster now holds the tier's data.
func adoptUnrecorded(v RestoreView) *RestoreStep {
	if d, found := v.disk(func(d Disk) bool { return d.Restored != "" && d.Healthy }); found && !v.AnyHealthy {
		return &RestoreStep{Action: Adopt, Disk: d}
	}
	return nil
}

// RestoreInMove is the reason to refuse a restore during a move. Stacked members would go on serving the old data.
const RestoreInMove = "restoreFrom cannot be carried out during a move; finish the move and take it out, or restore into a new stack"

func refuseInMove(v RestoreView) *RestoreStep {
	if v.InMove {
		return refuseRestore(RestoreInMove)
	}
	return nil
}

// awaitEveryMachine holds the restore back while a machine may have newer data, or may go on serving the old data.
func awaitEveryMachine(v RestoreView) *RestoreStep {
	if d, found := v.disk(func(d Disk) bool { return d.Silent || d.Wanted && d.State == Installing }); found {
		return &RestoreStep{Action: RestoreWait, Reason: fmt.Sprintf(
			"every machine to answer before the restore: %s. Terminate it if it is lost, and run `pulumi up --refresh`", d)}
	}
	return nil
}

func foundFenced(v RestoreView) *RestoreStep {
	switch d, found := v.fenced(); {
	case !found:
		return nil
	case d.Fenced != v.ID && d.FencedReadsDisks:
		return refuseRestore("the restore %q was interrupted, and %s holds its data; put that value back", d.Fenced, d.Name)
	case d.Fenced == v.ID && !slices.ContainsFunc(v.Disks, func(d Disk) bool { return d.HasData || d.Answers }):
		return &RestoreStep{Action: FoundRestored, Disk: d}
	}
	return nil
}

// refuseOverQuota keeps a cluster from being founded that would refuse every write.
func refuseOverQuota(v RestoreView) *RestoreStep {
	if size := v.Staged.Size; size > int64(v.QuotaMib)<<20 {
		return refuseRestore("its database of %d MiB is over the quota of %d MiB; raise quotaMib to at least %d", size>>20, v.QuotaMib, quotaFor(size))
	}
	return nil
}

const unsavedAdvice = "Mend that, or set backups.proceedOnFailure to restore without a copy of this data"

// snapshotRunning shows that the bucket takes snapshots before any member is stopped. It also saves a member that runs
// on a disk that has been wiped, and that therefore has no log to save later.
func snapshotRunning(v RestoreView) *RestoreStep {
	members := where(v.Disks, func(d Disk) bool { return v.Quorum && d.Healthy || !v.Quorum && d.Answers && !d.HasData && !d.Blank })
	if !v.Backups || v.SnapshotTaken || len(members) == 0 {
		return nil
	}
	step, failure := v.tryEach(TakeSnapshot, Data{}, members)
	if step == nil && !v.SnapshotOptional {
		return refuseRestore("the snapshot that comes before a change failed: %s. %s", failure, unsavedAdvice)
	}
	return step
}

// stopMembers makes the logs final, so that what is staged or saved of them is all that they hold.
// If the logs go nowhere, the members serve until they are reset.
func stopMembers(v RestoreView) *RestoreStep {
	active := v.stoppable()
	if len(active) == 0 || !v.Backups && !ReadsDisks(v.Source) {
		return nil
	}
	return &RestoreStep{Action: StopMembers, Disks: active}
}

func (v RestoreView) stoppable() []Disk {
	return where(v.withData(), func(d Disk) bool { return d.Active && !d.Version1 })
}

// saveAndFence stores the longest log of each cluster in the bucket, and only then resets the machines.
// Every other log of a cluster holds no acknowledged write that the longest one lacks.
func saveAndFence(v RestoreView) *RestoreStep {
	var warnings []string
	switch {
	case len(v.withData()) == 0:
	case !v.Backups && v.Staged.Data.Log == (Log{}):
		warnings = append(warnings, fmt.Sprintf("backups are off, so the data that this restore replaces stays only in %s on %s", previous, namesOf(v.withData())))
	case !v.Backups:
	case !v.LogsRead:
		return &RestoreStep{Action: ReadLogs}
	default:
		var step *RestoreStep
		if step, warnings = v.saveLogs(); step != nil {
			return step
		}
	}
	// Such members may still have a quorum among themselves, or regain it before the last of them is reset.
	if running := where(v.withData(), func(d Disk) bool { return d.Active && d.Version1 }); len(running) > 0 {
		warnings = append(warnings, fmt.Sprintf("the agent of 0.1.0 cannot stop etcd ahead of a reset, so any write that still reaches %s stays only in %s there", namesOf(running), previous))
	}
	founder := where(v.Disks, func(d Disk) bool { return d.Name == v.Staged.Machine })
	others := where(v.Disks, func(d Disk) bool { return !d.Blank && d.Name != v.Staged.Machine })
	// A run that is killed here leaves the longest logs for the next one to find.
	slices.SortStableFunc(others, func(a, b Disk) int { return a.Log.End.Compare(b.Log.End) })
	return &RestoreStep{Action: Fence, Disks: append(others, founder...), Warnings: append(warnings, v.doubtOfLog()...)}
}

// previous is where an agent puts the data that it sets aside.
const previous = "/var/lib/kubetier/previous"

// saveLogs returns the next step in saving the logs. Once there is none, it returns what could not be saved.
func (v RestoreView) saveLogs() (step *RestoreStep, warnings []string) {
	unsaved := func(disks []Disk, failure string, tolerated bool) *RestoreStep {
		if !tolerated && !v.SnapshotOptional {
			return refuseRestore("the data on %s cannot be saved to the bucket: %s. %s", namesOf(disks), failure, unsavedAdvice)
		}
		warnings = append(warnings, fmt.Sprintf("the data on %s is not saved to the bucket (%s); it stays in %s there", namesOf(disks), failure, previous))
		return nil
	}
	for _, d := range v.unreadable() {
		if step := unsaved([]Disk{d}, d.LogError, v.quorumIsReadable()); step != nil {
			return step, nil
		}
	}
	for _, disks := range v.longestLogs() {
		log := disks[0].Log
		if v.Saved[log] {
			continue
		}
		// The new cluster starts from a staged log. Its copy in the bucket only guards against losing the founder.
		staged := v.Staged.Data == Data{Log: log}
		step, failure := v.tryEach(SaveLog, Data{Log: log}, where(disks, func(d Disk) bool { return !d.Version1 }))
		if step == nil && disks[0].Version1 {
			if staged || v.SnapshotTaken {
				if !staged {
					warnings = append(warnings, fmt.Sprintf("%s has the agent of 0.1.0, so its writes since the snapshot stay only in %s there", disks[0].Name, previous))
				}
				continue
			}
			if step, failure = v.tryEach(TakeSnapshot, Data{}, where(disks, func(d Disk) bool { return d.Answers })); failure == "" {
				failure = "the agent of 0.1.0 can save only a member that answers, though restoreFrom: survivor can keep its data"
			}
		}
		if step == nil {
			step = unsaved(disks, failure, staged)
		}
		if step != nil {
			return step, nil
		}
	}
	return nil, warnings
}
