package reconcile

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// onStreamingMembers is onThreeMembers for a tier whose bucket has a base and the deltas of one write after it.
func onStreamingMembers(t *testing.T, test func(t *testing.T, f *fake, state State)) {
	onThreeMembers(t, func(t *testing.T, f *fake, state State) {
		f.bucket.streams = true
		f.store(f.clusters[0].committed, agentapi.Scheduled, f.now)
		f.pass(tick)
		f.acknowledge()
		f.pass(time.Minute)
		test(t, f, state)
	})
}

func (f *fake) ago(d time.Duration) string { return catalog.InstantOf(f.now.Add(-d)).String() }

func TestATimeIsRestoredWithItsRevision(t *testing.T) {
	onStreamingMembers(t, func(t *testing.T, f *fake, state State) {
		before, from := f.clusters[0].committed, f.ago(tick)
		mistake := f.acknowledge()
		f.bucket.passedOver = []string{"a corrupt delta was passed over"}
		// The delta that covers the time is not in the bucket yet.
		f.bucket.streams = false
		f.before = func(call string) error {
			f.bucket.streams = f.bucket.streams || strings.HasPrefix(call, "list-ranges")
			return nil
		}
		f.apply(f.restoring(from, "a1", "b1", "c1"), state, "")
		if restored := f.clusters[1].committed; !restored.holds(before) || restored.holds(mistake) {
			t.Error("the restored cluster is not the one of that time")
		}
		f.expectWarning(fmt.Sprintf("restoring from %s, which is revision %d", from, before.revision))
		f.expectWarning("the restore leaves out 600 revisions. To get that back")
		f.expectWarning("a corrupt delta was passed over")
	})
}

func TestAPointThatIsNotCoveredStopsNothing(t *testing.T) {
	onStreamingMembers(t, func(_ *testing.T, f *fake, state State) {
		f.apply(f.restoring("r9999", "a1", "b1", "c1"), state, "revision 9999 is not covered by the backups; what can be restored is")
		f.expectCalls("")
	})
}

func TestTheLastWriteOfAFolderThatKeepsGrowingIsChosenOnce(t *testing.T) {
	onStreamingMembers(t, func(t *testing.T, f *fake, state State) {
		// The world has one bucket, so this tier's own writes stand for those of the other.
		written := f.clusters[0].committed
		f.writeChance = 1
		f.apply(f.restoring("s3://other/last-write", "a1", "b1", "c1"), state, "")
		if stages := strings.Count(f.transcript(), "  stage "); stages != 1 || !f.clusters[1].committed.holds(written) {
			t.Errorf("the restore has staged %d times, or lacks the write", stages)
		}
	})
}

func TestPreviewChecksAPoint(t *testing.T) {
	onStreamingMembers(t, func(t *testing.T, f *fake, state State) {
		expect := func(from string, wantChecked bool, wantProblem string) {
			t.Helper()
			checked, problem := f.restoring(from, "a1", "b1", "c1").CheckPoint(t.Context(), state)
			if f.expectError(problem, wantProblem); checked != wantChecked {
				t.Errorf("%s: checked is %t", from, checked)
			}
		}
		expect(fmt.Sprint(f.clusters[0].committed.revision), true, "")
		expect(f.ago(tick), true, "")
		expect(f.ago(-time.Hour), true, "is in the future")
		expect(f.ago(time.Hour), true, "is not covered by the backups; what can be restored is")
		expect("latest", false, "")
		f.failOn("list-ranges")
		expect("r1", false, "")
		f.before = nil
		for _, m := range f.machines {
			m.build = earlierBuild
		}
		expect("r1", false, "")
		f.expectCalls("")
	})
}

func TestLatestSaysWhatTheDeltasHold(t *testing.T) {
	onStreamingMembers(t, func(t *testing.T, f *fake, state State) {
		want := fmt.Sprintf("leaves out 600 revisions that the folder holds in deltas. To restore those too, put `revision %d`", f.clusters[0].committed.revision)
		tier := f.restoring("latest", "a1", "b1", "c1")
		tier.WarnOfRestore(t.Context(), state)
		f.expectWarning(want)
		f.warnings = nil
		f.apply(tier, state, "")
		f.expectWarning(want)
	})
}
