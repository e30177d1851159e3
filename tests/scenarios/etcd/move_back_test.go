//go:build chaos

package etcd_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/load"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

// TestEtcdMovesBackHalfWay calls off a move in each direction at its worst moment, with one member on each side.
func TestEtcdMovesBackHalfWay(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		linked := etcdtier.Config(t, "a").Set("etcd.backups.disabled", true)
		stacked, in, out := linked.Delete("etcd"), linked.Set("etcd.move", "in"), linked.Set("etcd.move", "out")
		s := harness.Example(t, l, stacked)
		s.Up()
		traffic := s.LoadKubernetes(load.Options{Rate: 6})
		wantTierKept := func() {
			for range 2 {
				if _, err := s.Configure(stacked).TryUp(optup.ContinueOnError()); err == nil || len(s.Machines(harness.Etcd)) != 1 {
					t.Fatalf("removing the tier half way gave %v, and left %d of its machines", err, len(s.Machines(harness.Etcd)))
				}
			}
		}

		s.Configure(in).Interrupt("to finish its requests and stop")
		s.Configure(out).Interrupt("added the learner")
		wantTierKept()
		s.Apply(out)
		expect.StackedMembers(t, s)

		s.Apply(in)
		s.Configure(out).Interrupt("promoted")
		wantTierKept()
		s.Apply(in)
		s.Apply(linked)
		wantOnlyTheTier(t, s, 1)
		traffic.WaitForWrites(10)
		traffic.Stop()
	})
}
