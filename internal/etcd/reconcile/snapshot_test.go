package reconcile

import (
	"testing"
	"testing/synctest"
)

func TestNewBackupsMustWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		f.failOn("snapshot")
		state := f.apply(f.tier("a1"), State{}, "no backup can be stored")
		f.expectCalls("start a1, write")

		optional := f.tier("a1")
		optional.Spec.SnapshotOptional = true
		state = f.apply(optional, state, "")
		f.expectCalls("write")
		f.expectWarning("no backup can be stored")

		// The check is owed until it has passed, and no longer.
		f.before = nil
		for _, calls := range []string{"write, snapshot a1", "write"} {
			if _, needsApply := f.tier("a1").Inspect(t.Context(), state); needsApply != (calls != "write") {
				t.Errorf("before the calls %q, needsApply is %t", calls, needsApply)
			}
			state = f.apply(f.tier("a1"), state, "")
			f.expectCalls(calls)
		}
	})
}
