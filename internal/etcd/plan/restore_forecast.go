package plan

import (
	"cmp"
	"fmt"
	"slices"
)

// Forecast says what restoring a snapshot will leave out of the data on the disks, or "" if it leaves out nothing.
// Without a quorum, the logs must have been read. Snapshots must be those of the tier's own folder, or none.
func (v RestoreView) Forecast() string {
	disks := v.withData()
	if len(disks) == 0 {
		return ""
	}
	newest := slices.MaxFunc(disks, func(a, b Disk) int { return cmp.Or(a.Log.End.Compare(b.Log.End), cmp.Compare(a.Revision, b.Revision)) })
	source, known := v.NewestSnapshot()
	if v.Source != Latest {
		i := slices.IndexFunc(v.Snapshots, func(s Snapshot) bool { return s.Name == v.Source })
		if known = i >= 0; known {
			source = v.Snapshots[i]
		}
	}
	text := fmt.Sprintf("%s holds data that may be newer than the snapshot, and the restore leaves that out", newest.Name)
	switch leftOut := LeftOut(newest.Revision, source.Revision); {
	case newest.Revision == 0:
	case !known:
		text = fmt.Sprintf("%s holds data up to revision %d, and the restore leaves out all of it that the snapshot lacks", newest.Name, newest.Revision)
	case leftOut != "":
		text = fmt.Sprintf("%s is newer than %s, so the restore leaves out %s", newest.Name, source.Name, leftOut)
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

// restoreGap is the least by which a restore raises the revision. No number of writes explains a gap of that size.
const restoreGap = 1_000_000_000

// LeftOut says how much newer data at one revision is than a source at another. It returns "" if it is not newer.
func LeftOut(revision, sourceRevision int64) string {
	switch gap := revision - sourceRevision; {
	case gap <= 0:
		return ""
	case gap >= restoreGap:
		return "all that was written since an earlier restore"
	case gap == 1:
		return "1 revision"
	default:
		return fmt.Sprintf("%d revisions", gap)
	}
}
