package reconcile

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
)

// slowLink takes half a minute to send an agent.
type slowLink struct{ Dialer }

func (l slowLink) InstallAgent(ctx context.Context, address string, programs client.Programs) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(30 * time.Second):
		return l.Dialer.InstallAgent(ctx, address, programs)
	}
}

func TestAShortDeadlineDoesNotCutOffTheSendingOfAnAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		tier := f.world.tier("a1")
		tier.Dialer, tier.Spec.Deadline = slowLink{tier.Dialer}, 10*time.Second
		state := f.apply(tier, State{}, "gave up after 10s waiting for machines to boot")
		f.apply(tier, state, "")
	})
}

func TestAgentsAreUpdatedOneAtATime(t *testing.T) {
	onThreeMembers(t, func(t *testing.T, f *fake, state State) {
		for _, m := range f.machines {
			m.build = "an older build"
		}
		f.machine("b1").protocol = 1
		tier := f.tier("a1", "b1", "c1")
		if _, needsApply := tier.Inspect(t.Context(), state); !needsApply {
			t.Error("an outdated agent gives Apply nothing to do")
		}
		f.failOn("update a1")
		f.apply(tier, state, "could not be updated")
		f.expectCalls("write")
		f.before = nil
		f.apply(tier, state, "")
		f.expectCalls("update a1, update c1, write")
	})
}

func TestAChangeWaitsForADefragmentation(t *testing.T) {
	onThreeMembers(t, func(_ *testing.T, f *fake, state State) {
		// The world reports any change of members before then.
		f.clusters[0].defragmentingUntil = f.now.Add(30 * time.Second)
		f.apply(f.tier("a1", "b2", "c1"), state, "")
		f.expectCalls(replaceB)
	})
}
