package reconcile

import (
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

func (f *fake) restoring(from string, labels ...string) Tier {
	tier := f.tier(labels...)
	tier.Spec.RestoreFrom = from
	return tier
}

// acknowledge has a client write, and returns the log that ends with that write.
func (f *fake) acknowledge() *entry {
	f.t.Helper()
	if !f.write(f.clusters[0]) {
		f.t.Fatal("the write was not acknowledged")
	}
	return f.clusters[0].committed
}

func (f *fake) expectWarning(text string) {
	f.t.Helper()
	if !f.warned(text) {
		f.t.Errorf("no warning says %q: %q", text, f.warnings)
	}
}

func TestSurvivorReadsTheDiskOfAMemberThatCrashes(t *testing.T) {
	onThreeMembers(t, func(t *testing.T, f *fake, state State) {
		a, c := f.machine("a1"), f.machine("c1")
		f.inject(reboot, c, time.Minute)
		written := f.acknowledge()
		f.inject(diskFull, a, 0)
		f.inject(terminated, f.machine("b1"), 0)
		f.pass(2 * time.Minute)

		// c1 runs and a1 does not, but only a1 has the write.
		state = f.apply(f.restoring("survivor", "a1", "b2", "c1"), state, a.name+" has the longest log")
		f.expectCalls("")

		// With room, a1 and c1 would have a quorum again.
		f.terminate(c)
		a.full = false
		f.apply(f.restoring("survivor", "a1", "b2", "c2"), state, "")
		if !f.clusters[1].committed.holds(written) {
			t.Error("the restored cluster lacks the write")
		}
	})
}

func TestLatestSavesASurvivorsNewerWritesFirst(t *testing.T) {
	onThreeMembers(t, func(t *testing.T, f *fake, state State) {
		written := f.acknowledge()
		f.inject(terminated, f.machine("b1"), 0)
		f.inject(terminated, f.machine("c1"), 0)
		f.pass(time.Minute)
		tier := f.restoring("latest", "a1", "b2", "c2")
		tier.WarnOfRestore(t.Context(), state)
		f.expectWarning("so the restore leaves out 600 revisions. It saves that data to the bucket first")

		var saved object
		f.onReset = func(*machine) { saved = f.bucket.newest(func(o object) bool { return o.data.holds(written) }) }
		f.apply(tier, state, "")
		if saved.Reason != agentapi.BeforeRestore {
			t.Fatal("a1 was reset before its write was in the bucket")
		}
		f.expectWarning("To get that back, set restoreFrom to " + saved.Name)
	})
}

func TestARefusedRestoreNamesTheMembersThatStayStopped(t *testing.T) {
	onThreeMembers(t, func(_ *testing.T, f *fake, state State) {
		old := f.machine("c1")
		start := time.Now()
		f.before = func(call string) error {
			if strings.HasPrefix(call, "save-log") {
				// c1 stops answering with the last try.
				if time.Since(start) > 15*time.Second {
					old.hiddenUntil = f.now.Add(time.Hour)
				}
				return errS3
			}
			return nil
		}
		if _, err := f.restoring("latest", "a1", "b1").Apply(f.t.Context(), state); err == nil {
			f.t.Fatal("the restore went on without saving the log")
		}
		f.expectWarning("etcd is still stopped on " + old.name)
		if !f.machine("a1").enabled || !f.machine("b1").enabled {
			f.t.Error("a member that answers was left stopped")
		}
	})
}

func TestARefusalNamesTheMembersThatAKilledRestoreStopped(t *testing.T) {
	onThreeMembers(t, func(_ *testing.T, f *fake, state State) {
		for _, m := range f.machines {
			m.stopEtcd()
			m.enabled = false
		}
		f.failOn("save-log")
		f.apply(f.restoring("latest", "a1", "b1", "c1"), state, "etcd was already stopped on "+f.machine("a1").name)
	})
}

func TestPreviewWarnsOfASurvivorThatSeemsNoNewer(t *testing.T) {
	onThreeMembers(t, func(t *testing.T, f *fake, state State) {
		f.restoring("latest", "a1", "b1", "c1").WarnOfRestore(t.Context(), state)
		if f.warnings != nil {
			t.Errorf("a tier with a quorum and no newer write is warned of: %q", f.warnings)
		}
		f.terminate(f.machine("b1"))
		f.terminate(f.machine("c1"))
		f.pass(time.Minute)
		f.restoring("latest", "a1", "b2", "c2").WarnOfRestore(t.Context(), state)
		f.expectWarning("holds data that may be newer than the snapshot")
	})
}
