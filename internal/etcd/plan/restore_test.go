package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// restoreSim carries out a restore's steps on its own view. Package reconcile has the simulation that injects faults
// and checks the invariants; this one only makes transcripts.
type restoreSim struct {
	RestoreView
	// failing holds the error of each step that fails, by its action and machine.
	failing map[string]string
	// logRevisions holds the revision of all that each machine's log holds.
	logRevisions map[string]int64
	// folder holds the ranges that a listing adds to the view.
	folder catalog.Ranges
}

// A file in testdata/restore holds commands, each followed by its transcript, which is indented:
//
//	tier [FLAG...]                 a new tier: quorum, no-backups, optional, other-folder
//	disk a1 TERM INDEX [FLAG...]   a machine whose log ends there, at the revision INDEX: healthy, crashing, growing, damaged, uncommitted, v1, earlier
//	empty a1 [FLAG]                a machine without data: silent, v1, earlier
//	snapshot NAME REVISION [FLAG]  a snapshot, after the earlier ones: before-restore, misdated
//	range FIRST LAST [FLAG]        deltas, with one revision in each second since 1970: stranded, old-history
//	fail ACTION a1 ERROR...        that step fails, on a machine or for a snapshot
//	restore SOURCE                 take steps until done or stuck; rN is a revision, and tN a second, of which 1000 is now
//	preview SOURCE                 what a preview says
func TestRestoreScenarios(t *testing.T) {
	checkTranscripts(t, "testdata/restore/*.txt", func() *restoreSim { return &restoreSim{} }, restoreCommand)
}

func restoreCommand(t *testing.T, s *restoreSim, words []string) string {
	has := func(flag string) bool { return slices.Contains(words, flag) }
	number := func(i int) uint64 {
		n, err := strconv.ParseUint(words[i], 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	switch append(words, "#")[0] {
	case "#":
	case "tier":
		*s = restoreSim{failing: map[string]string{}, logRevisions: map[string]int64{}, RestoreView: RestoreView{
			Quorum: has("quorum"), AnyHealthy: has("quorum"), Backups: !has("no-backups"), SnapshotOptional: has("optional"), QuotaMib: 64,
			OwnFolder: !has("other-folder"), Now: 1000_000,
		}}
	case "disk":
		d := Disk{
			Machine: Machine{Name: words[1], State: Running, Wanted: true}, HasData: true, Active: true, Version1: has("v1"),
			Answers: has("healthy"), Healthy: has("healthy"), Log: Log{Cluster: 1, End: Position{number(2), number(3)}},
			RestoresPoints: !has("v1") && !has("earlier"),
		}
		if has("crashing") {
			d.State = Crashing
		}
		if has("growing") {
			d.Detail = "growing"
		}
		if has("damaged") {
			d.LogError = "crc mismatch"
		} else if !d.Version1 {
			d.Revision = int64(number(3))
		}
		if s.logRevisions[d.Name] = d.Revision; has("uncommitted") {
			d.Revision -= 30
		}
		s.Disks = append(s.Disks, d)
	case "empty":
		d := Disk{Machine: Machine{Name: words[1], State: Empty, Wanted: true}, Silent: has("silent"), Version1: has("v1"), RestoresPoints: len(words) == 2}
		if d.Silent {
			d.State = Unreachable
		}
		s.Disks = append(s.Disks, d)
	case "snapshot":
		s.Snapshots = append(s.Snapshots, Snapshot{Name: words[1], Revision: int64(number(2)), BeforeRestore: has("before-restore"), Misdated: has("misdated")})
	case "range":
		r := catalog.Range{History: 1, First: int64(number(1)), Last: int64(number(2)), Stranded: has("stranded")}
		if r.From, r.Until = catalog.Instant(r.First*1000), catalog.Instant(r.Last*1000); has("old-history") {
			r.History = 2
		}
		s.folder = append(s.folder, r)
	case "preview":
		s.setSource(words[1])
		s.Ranges = s.folder
		if err := s.CheckPoint(); s.Source == "" && err != nil {
			return "  error: " + err.Error() + "\n"
		}
		return "  " + strings.TrimSpace(s.Forecast()+"\n  "+s.DeltasLeftOut()) + "\n"
	case "fail":
		s.failing[words[1]+" "+words[2]] = strings.Join(words[3:], " ")
	case "restore":
		return s.restore(t, words[1])
	default:
		t.Fatalf("cannot %q", words)
	}
	return ""
}

func (s *restoreSim) failure(step RestoreStep) (failure string, fails bool) {
	failure = cmp.Or(s.failing[string(step.Action)+" "+step.Disk.Name], s.failing[string(step.Action)+" "+step.Data.Snapshot])
	return failure, failure != ""
}

func (s *restoreSim) setSource(source string) {
	s.ID, s.Source, s.Point = source, source, catalog.Point{}
	if n, err := strconv.ParseInt(source[1:], 10, 64); err == nil && source[0] == 'r' {
		s.Source, s.Point.Revision = "", n
	} else if err == nil {
		s.Source, s.Point.Time = "", catalog.Instant(n*1000)
	}
}

func (s *restoreSim) restore(t *testing.T, source string) string {
	s.setSource(source)
	s.LogsRead, s.Listed, s.RangesListed, s.Ranges = false, false, false, nil
	s.RestoreProgress = RestoreProgress{Revisions: map[Data]int64{}, Saved: map[Log]bool{}, Failures: map[Attempt]string{}}
	for _, d := range s.Disks {
		if s.Quorum && d.HasData {
			s.Voters = append(s.Voters, Member{Machine: d.Name})
		}
	}
	var transcript strings.Builder
	for range 50 {
		for i, d := range s.Disks {
			if d.Detail == "growing" && d.Active {
				s.Disks[i].Log.End.Index++
			}
		}
		step := NextRestore(s.RestoreView)
		for _, warning := range step.Warnings {
			transcript.WriteString("  warning: " + warning + "\n")
		}
		if failure, fails := s.failure(step); fails {
			transcript.WriteString("  " + step.String() + " fails\n")
			s.Failures[step.Attempt()] = failure
			continue
		}
		if transcript.WriteString("  " + step.String() + "\n"); !s.take(step) {
			return transcript.String()
		}
	}
	t.Fatalf("the restore does not end:\n%s", transcript.String())
	return ""
}

// take reports whether another step follows.
func (s *restoreSim) take(step RestoreStep) bool {
	change := func(d Disk, do func(*Disk)) {
		do(&s.Disks[slices.IndexFunc(s.Disks, func(other Disk) bool { return other.Name == d.Name })])
	}
	switch step.Action {
	case ReadLogs:
		s.LogsRead = true
	case ListSnapshots:
		s.Listed = true
	case ListRanges:
		if s.RangesListed, s.RangesError = true, s.failing["list-ranges all"]; s.RangesError == "" {
			s.Ranges = s.folder
		}
	case Stage:
		s.Staged, s.Revisions[step.Data] = Staged{Machine: step.Disk.Name, Data: step.Data}, s.logRevisions[step.Disk.Name]
		if i := slices.IndexFunc(s.Snapshots, func(snapshot Snapshot) bool { return snapshot.Name == step.Data.Snapshot }); i >= 0 {
			s.Revisions[step.Data] = s.Snapshots[i].Revision
		} else if point := step.Data.Point; point.Revision > 0 {
			s.Revisions[step.Data] = point.Revision
		}
	case TakeSnapshot:
		s.SnapshotTaken = true
	case SaveLog:
		s.Saved[step.Data.Log] = true
	case StopMembers, Fence:
		s.Quorum, s.AnyHealthy = false, false
		for i, d := range step.Disks {
			change(d, func(d *Disk) {
				d.Active, d.Answers, d.Healthy, d.HasData = false, false, false, step.Action == StopMembers
				if step.Action == Fence && i == len(step.Disks)-1 {
					d.Fenced = s.ID
				}
			})
		}
	case FoundRestored:
		change(step.Disk, func(d *Disk) { d.Fenced, d.Restored, d.HasData, d.Active, d.Answers = "", s.ID, true, true, true })
	default:
		return false
	}
	return true
}
