//go:build linux

package replay

import (
	"slices"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

func TestEachRevisionIsAppliedOnce(t *testing.T) {
	var many [][2]int64
	for revision := range int64(3 * prefetch) {
		many = append(many, [2]int64{revision + 4, revision + 4})
	}
	for name, spans := range map[string][][2]int64{
		"in a row":        {{4, 5}, {6, 9}},
		"before the base": {{2, 2}, {3, 6}, {7, 9}},
		"overlapping":     {{4, 6}, {5, 8}, {6, 6}, {8, 9}},
		"bridged":         {{4, 4}, {6, 7}, {5, 9}},
		"many":            many,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.addBase(3, puts(2, 3))
			f.addDeltaOf(history+1, begin(4), put(4, "of another history", 0))
			for _, span := range spans {
				f.addDelta(puts(span[0], span[1])...)
			}
			for point := int64(3); point <= spans[len(spans)-1][1]; point++ {
				run(t, f.job(point)).wantPuts(point)
			}
		})
	}
}

func TestARepeatedDeltaIsLeftOut(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	again := puts(3, 4)
	again[2].Written.By++
	if f.addDelta(puts(3, 4)...) == f.addDelta(again...) {
		t.Fatal("the two deltas have one name")
	}
	f.addDelta(puts(5, 5)...)
	run(t, f.job(5)).wantPuts(5)
}

func TestAMissingDeltaIsNamed(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	f.addDelta(puts(3, 4)...)
	f.addDeltaOf(history+1, puts(5, 6)...)
	f.addDelta(puts(7, 9)...)
	run(t, f.job(8)).wantError(false, "revisions 5 to 6", "`revision 4`")
	run(t, f.job(4)).wantPuts(4)
	run(t, f.job(1)).wantError(false, "revision 1 is not covered by the backups")
}

func TestADeltaThatCannotBeUsed(t *testing.T) {
	for name, fault := range map[string]struct {
		spoil   func(f folder, name string)
		corrupt bool
	}{
		"flipped":   {folder.flip, true},
		"truncated": {func(f folder, name string) { f.objects[name] = f.objects[name][:20] }, true},
		"misnamed":  {func(f folder, name string) { f.objects[name] = f.objects[f.addDeltaOf(history+1, puts(5, 7)...)] }, true},
		"refused":   {func(f folder, name string) { f.objects[name] = nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.addBase(2, puts(2, 2))
			f.addDelta(puts(3, 4)...)
			bad := f.addDelta(puts(5, 7)...)
			f.addDelta(puts(8, 9)...)
			fault.spoil(f, bad)
			run(t, f.job(4)).wantPuts(4)
			run(t, f.job(9)).wantError(fault.corrupt, bad, "`revision 4`")
			f.addDelta(puts(4, 6)...)
			run(t, f.job(9)).wantError(fault.corrupt, bad, "`revision 6`")
			f.addDelta(puts(7, 8)...)
			run(t, f.job(9)).wantPuts(9, bad)
		})
	}
}

func TestADeltaThatIsMarkedAsDamagedIsNamed(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	bad := f.addDelta(puts(3, 4)...)
	f.objects[bad+catalog.DamagedSuffix] = []byte{}
	run(t, f.job(4)).wantError(true, bad, "`revision 2`")
}

func TestNothingTakesOverFromADeltaThatIsPartlyApplied(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	bad := f.addDelta(slices.Concat(puts(3, 5), []delta.Record{put(6, "out of place", 0)})...)
	f.addDelta(puts(3, 6)...)
	run(t, f.job(6)).wantError(true, bad, "`revision 4`")
	run(t, f.job(4)).wantPuts(4)
}

func TestATimeStopsBeforeTheFirstLaterRevision(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	f.addBase(5, puts(2, 5))
	records := puts(3, 8)
	records[2*(6-3)].Written.After = timeOf(5)
	records[2*(7-3)].Written.After = 0
	f.addDelta(records[:4]...)
	f.addDelta(records[4:]...)
	beyond := f.addDelta(puts(9, 9)...)
	f.addDelta(puts(10, 10)...)
	at := func(time catalog.Instant) outcome {
		job := f.job(10)
		job.Point.Time = time
		return run(t, job)
	}
	at(timeOf(10)).wantPuts(10)
	f.flip(beyond)
	at(timeOf(3) - 1).wantPuts(2)
	at(timeOf(3)).wantPuts(3)
	at(timeOf(5) - 1).wantPuts(4)
	at(timeOf(5) + 2000).wantPuts(5)
	at(timeOf(5)+2001).wantPuts(5, "between "+timeOf(5).String()+" and "+timeOf(6).String())
	at(timeOf(6)).wantPuts(6, "revision 7 is left out")
	at(timeOf(8)).wantError(true, beyond, "`revision 8`")
	delete(f.objects, beyond)
	at(timeOf(7)).wantPuts(7)
	at(timeOf(8)).wantError(false, "revisions 9 to 9", "`revision 8`")
}

func TestARevisionThatAnotherMemberDatedLaterDoesNotStopATime(t *testing.T) {
	f := newFolder(t)
	f.addBase(2, puts(2, 2))
	f.addDelta(puts(3, 4)...)
	late := puts(3, 6)
	late[0].Written.By = timeOf(6)
	f.addDelta(late...)
	job := f.job(6)
	job.Point.Time = timeOf(6) - 1
	run(t, job).wantPuts(5)
}
