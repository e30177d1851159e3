package reconcile

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

func TestTroubleCountsOnlyIfItLasts(t *testing.T) {
	for name, test := range map[string]struct {
		lasts, probing time.Duration
		want           bool
	}{
		"an election":     {2 * time.Second, 0, false},
		"one slow answer": {probeTimeout, probeTimeout, false},
		"an outage":       {time.Hour, probeTimeout, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, troubled := time.Now(), map[*observation]bool{}
			got := confirmTrouble(t.Context(), func() *observation {
				o := &observation{}
				troubled[o] = time.Since(start) < test.lasts
				time.Sleep(test.probing) // On synctest's clock.
				return o
			}, func(o *observation) bool { return troubled[o] })
			if troubled[got] != test.want {
				t.Errorf("%s: trouble is %t after %d observations", name, troubled[got], len(troubled))
			}
		})
	}
}

func TestARefusalKeepsItsAdviceAtTheDeadline(t *testing.T) {
	timer := &plan.RefusalTimer{Grace: plan.Grace(time.Hour)}
	err := retry.Policy{}.Until(t.Context(), func() error { return refuseIfLasting(timer, "quorum is lost. Set restoreFrom") })
	if !errors.Is(err, retry.ErrDeadline) || !strings.Contains(err.Error(), "Set restoreFrom") {
		t.Errorf("got %v", err)
	}
}
