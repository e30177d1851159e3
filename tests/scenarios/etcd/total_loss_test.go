//go:build chaos

package etcd_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
)

// TestEtcdLosesEveryMember terminates a tier with the default backups under load, and restores the last write, ten times.
func TestEtcdLosesEveryMember(t *testing.T) {
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a", "b", "c").Delete("controlPlane"))
		var losses []time.Duration
		for run := range 10 {
			writer := tier.StartWriter()
			// The spans differ, so that the members are lost at different times between two uploads.
			writer.AwaitSpan(mostLoss + time.Duration(1+run%5)*time.Second)
			losses = append(losses, loseEveryMember(tier, writer, fmt.Sprint("last-write #", run+1)))
		}
		t.Logf("RESULT loss of every member: at most %s of writes were lost in %d runs: %v", slices.Max(losses), len(losses), losses)
		expect.NothingDenied(t, l)
	})
}
