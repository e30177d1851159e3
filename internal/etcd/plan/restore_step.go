package plan

import (
	"fmt"
	"strings"
)

// RestoreAction is a kind of step in a restore.
type RestoreAction string

// The actions that change nothing on a machine.
const (
	// RestoreDone means that the restored member on Disk answers.
	RestoreDone RestoreAction = "done"
	// RestoreWait and RestoreRefuse are as Wait and Refuse.
	RestoreWait   RestoreAction = "wait"
	RestoreRefuse RestoreAction = "refuse"
	// ReadLogs, ListSnapshots and ListRanges ask for the same view again, with those added.
	ReadLogs      RestoreAction = "read-logs"
	ListSnapshots RestoreAction = "list-snapshots"
	ListRanges    RestoreAction = "list-ranges"
	// Adopt puts the cluster of Disk on record. A restore that was killed has founded it.
	Adopt RestoreAction = "adopt"
)

// The actions that leave every member's data in place, so that the restore can still be called off.
const (
	// Stage builds the new cluster's data from Data, on Disk.
	Stage RestoreAction = "stage"
	// TakeSnapshot stores a snapshot of the running member on Disk.
	TakeSnapshot RestoreAction = "snapshot"
	// StopMembers stops etcd on Disks, so that their logs no longer grow.
	StopMembers RestoreAction = "stop"
	// SaveLog stores the log on Disk in the bucket.
	SaveLog RestoreAction = "save-log"
)

// The actions from which there is no way back.
const (
	// Fence sets the data on Disks aside, in order. The founder is the last of them.
	Fence RestoreAction = "fence"
	// FoundRestored starts the new cluster on the data that is staged on Disk.
	FoundRestored RestoreAction = "found"
	// RestartRestored starts the new cluster's member on Disk again.
	RestartRestored RestoreAction = "restart"
)

// RestoreStep is the one thing to do next in a restore.
type RestoreStep struct {
	Action RestoreAction
	Disk   Disk
	Disks  []Disk
	Data   Data
	Reason string
	// Warnings tell the user what the step leaves out or passes over.
	Warnings []string
}

// Attempt is the key under which the step's failure is recorded. It leaves out where a log ends, because the log of a
// member that crashes again and again grows with each start. It leaves out a point's revision too, which can be the end
// of a range that grows.
func (s RestoreStep) Attempt() Attempt {
	point := s.Data.Point
	point.Revision = 0
	return Attempt{s.Action, s.Disk.Name, s.Data.Snapshot, point}
}

func (s RestoreStep) String() string {
	return strings.Join(strings.Fields(fmt.Sprintln(s.Action, s.Data, s.Disk.Name, namesOf(s.Disks), s.Reason)), " ")
}

func refuseRestore(format string, args ...any) *RestoreStep {
	return &RestoreStep{Action: RestoreRefuse, Reason: fmt.Sprintf(format, args...)}
}

func namesOf(disks []Disk) string {
	names := make([]string, len(disks))
	for i, d := range disks {
		names[i] = d.Name
	}
	return strings.Join(names, ", ")
}

// tryEach returns the step on the first of the disks where it has not failed.
// If it has failed on all of them, it returns nil and the first error.
func (v RestoreView) tryEach(action RestoreAction, data Data, disks []Disk) (step *RestoreStep, failure string) {
	for _, d := range disks {
		step := &RestoreStep{Action: action, Disk: d, Data: data}
		reason, failed := v.Failures[step.Attempt()]
		if !failed {
			return step, ""
		}
		if failure == "" {
			failure = reason
		}
	}
	return nil, failure
}
