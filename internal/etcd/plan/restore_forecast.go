package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// Forecast says what restoring a backup will leave out of the data on the disks, or "" if it leaves out nothing.
// Without a quorum, the logs must have been read.
func (v RestoreView) Forecast() string {
	disks := v.withData()
	if len(disks) == 0 {
		return ""
	}
	newest := slices.MaxFunc(disks, func(a, b Disk) int { return cmp.Or(a.Log.End.Compare(b.Log.End), cmp.Compare(a.Revision, b.Revision)) })
	source, revision := v.forecastSource()
	text := fmt.Sprintf("%s holds data that may be newer than %s, and the restore leaves that out", newest.Name, source)
	if v.Source == Latest && revision > 0 {
		snapshot, _ := v.NewestSnapshot()
		source = snapshot.Name
	}
	switch leftOut := LeftOut(newest.Revision, revision); {
	case newest.Revision == 0:
	case revision == 0 && v.Point.Time != 0:
		text = fmt.Sprintf("%s holds data up to revision %d, and the restore leaves out all of it that was written after that time", newest.Name, newest.Revision)
	case revision == 0:
		text = fmt.Sprintf("%s holds data up to revision %d, and the restore leaves out all of it that %s lacks", newest.Name, newest.Revision, source)
	case leftOut != "":
		text = fmt.Sprintf("%s is newer than %s, so the restore leaves out %s", newest.Name, source, leftOut)
	case v.Quorum:
		// Only with a quorum has a member applied all of its log.
		return ""
	}
	if v.Backups {
		text += ". It saves that data to the bucket first"
	} else {
		text += ". Backups are off, so that data is saved nowhere"
	}
	if !v.Quorum {
		text += ". To keep it in the cluster, use restoreFrom: last-write"
	}
	return text
}

// forecastSource returns words for the source that do not repeat restoreFrom, which may be a secret. It also returns
// the source's revision, or 0 if that is unknown or cannot be compared with the members'.
func (v RestoreView) forecastSource() (words string, revision int64) {
	words = "the snapshot"
	switch v.Source {
	case "":
		words = "that point"
		if point, err := v.locate(); err == nil && point.Time == 0 {
			revision = point.Revision
		}
	case LastStored:
		words = "the backup"
		_, revision = v.fullestStored()
	case Latest:
		snapshot, _ := v.NewestSnapshot()
		revision = snapshot.Revision
	default:
		if i := slices.IndexFunc(v.Snapshots, func(s Snapshot) bool { return s.Name == v.Source }); i >= 0 {
			revision = v.Snapshots[i].Revision
		}
	}
	if !v.OwnFolder {
		return words, 0
	}
	return words, revision
}

// LeftOut says how much newer data at one revision is than a source at another. It returns "" if it is not newer.
func LeftOut(revision, sourceRevision int64) string {
	switch gap := revision - sourceRevision; {
	case gap <= 0:
		return ""
	case gap >= catalog.RestoreGap:
		return "all that was written since an earlier restore"
	case gap == 1:
		return "1 revision"
	default:
		return fmt.Sprintf("%d revisions", gap)
	}
}
