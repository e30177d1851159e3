package workers

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestDrainsRunInBatchesOfTheLatestSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := &DrainQueue{}
		queue.Override(Drain{BatchSize: 2})
		queue.enter(Drain{BatchSize: 5})
		var started atomic.Int32
		var all sync.WaitGroup
		release := make(chan struct{})
		for range 5 {
			all.Go(func() {
				if err := queue.inTurn(t.Context(), "a", func() error { started.Add(1); <-release; return nil }); err != nil {
					t.Error(err)
				}
			})
		}
		for _, want := range []int32{2, 3, 4, 5, 5} {
			if synctest.Wait(); started.Load() != want {
				t.Errorf("%d drains have started, want %d", started.Load(), want)
			}
			release <- struct{}{}
		}
		all.Wait()
	})
}

func TestAWorkerThatIsKeptLosesOnlyOurCordon(t *testing.T) {
	for _, by := range []string{"nobody", "a killed deployment", "an operator"} {
		c := newCluster(t)
		out, err := c.join(t, "ours", "n", "True", "")
		if by == "a killed deployment" {
			err = errors.Join(err, c.api.Cordon(t.Context(), "n", true))
		}
		if err != nil {
			t.Fatal(err)
		}
		c.budgeted, c.nodes["n"].Spec.Unschedulable = "n", by != "nobody"
		err = c.worker("n").Retire(t.Context(), out.Name)
		if cordoned := c.nodes["n"].Spec.Unschedulable; err == nil || cordoned != (by == "an operator") {
			t.Errorf("cordoned by %s: got %v, and cordoned is %t", by, err, cordoned)
		}
	}
}

func TestForceLetsABlockedWorkerGo(t *testing.T) {
	for _, force := range []bool{false, true} {
		c := newCluster(t)
		out, err := c.join(t, "ours", "n", "True", "")
		if err != nil {
			t.Fatal(err)
		}
		c.budgeted = "n"
		worker := c.worker("n")
		worker.Drain.Force = force
		err = worker.Retire(t.Context(), out.Name)
		if _, kept := c.nodes["n"]; kept == force || (err == nil) != force {
			t.Errorf("with force %t: got %v, and kept is %t", force, err, kept)
		}
	}
}

func TestNoDrainStartsAfterOneFailed(t *testing.T) {
	queue := &DrainQueue{}
	queue.enter(Drain{BatchSize: 1})
	blocked := errors.New("blocked")
	if err := queue.inTurn(t.Context(), "a", func() error { return blocked }); !errors.Is(err, blocked) {
		t.Fatal(err)
	}
	err := queue.inTurn(t.Context(), "b", func() error { t.Error("b was drained"); return nil })
	if err == nil || !strings.Contains(err.Error(), "worker a failed") {
		t.Errorf("got %v", err)
	}
}
