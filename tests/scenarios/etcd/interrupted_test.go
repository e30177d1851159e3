package etcd_test

import (
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestEtcdSurvivesInterruptedChanges(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.LeanConfig(t, "a", "b", "c").Set("etcd.backups.deleteOnDestroy", true))
		tier.StartLoad(6)

		// One roll has three swaps, and is killed at every kind of step.
		roll := tier.Config.Set("etcd.extraArgs.snapshot-count", "5000")
		for _, step := range []string{"machine made", "added the learner", "promoted", "removed", "moved the lead"} {
			tier.KillAt(roll, step)
		}
		tier.Change("finish the killed roll", roll)

		failSwap(tier)

		voters, _ := tier.Voters()
		target := "urn:pulumi:lab::kubetier-example::kubetier:index:EtcdTier$aws:ec2/instance:Instance::demo.a"
		tier.ExpectRefusal(tier.Config.Set("etcd.instanceType", "m7i.xlarge"), []string{"leaves out the tier's safety checks"}, optup.Target([]string{target}))

		// a is to be replaced while b is unhealthy.
		a, b, c := tier.Machine(harness.Etcd, "a"), tier.Machine(harness.Etcd, "b"), tier.Machine(harness.Etcd, "c")
		change := tier.Config.Set("etcd.nodes.a.instanceType", "m7i.xlarge").Set("etcd.deadline", "10s")
		l.Freeze(b.ID)
		tier.ExpectRefusal(change, []string{"nothing was changed", "meant to stay is unhealthy: b-" + b.ID, "pulumi up --refresh"})
		l.Freeze(c.ID)
		tier.ExpectRefusal(change, []string{"nothing was changed", "quorum is lost", "b-" + b.ID, "c-" + c.ID, "restoreFrom"})
		askWithoutAQuorum(tier)
		l.Thaw(b.ID)
		l.Thaw(c.ID)
		if now, _ := tier.Voters(); !slices.Equal(now, voters) || len(tier.Machines(harness.Etcd)) != 3 {
			t.Errorf("refused changes left the voters %q, and %d machines", now, len(tier.Machines(harness.Etcd)))
		}
		tier.StopLoad()

		for _, m := range []labtest.Machine{a, b, c} {
			l.PowerOff(m.ID)
		}
		tier.Destroy()
		if left := l.Leftovers(); len(left) > 0 {
			t.Errorf("destroy left %q", left)
		}
	})
}

// failSwap rolls to a setting that passes preview and that etcd will not start with, tries all that an operator might, and goes back.
func failSwap(tier *etcdtier.Tier) {
	voters, _ := tier.Voters()
	broken := tier.Config.Set("etcd.extraArgs.auth-token", "jwt,sign-method=RS256,priv-key=/no-such-key").Set("etcd.deadline", "10s")
	tier.Lab.FailDeployer("ec2:RunInstances", func() { tier.ExpectRefusal(broken, []string{"stops here"}, optup.ContinueOnError()) })
	attempt := func(opts ...optup.Option) bool {
		result := tier.ExpectRefusal(broken, []string{"gave up after 10s"}, opts...)
		if now, learners := tier.Voters(); !slices.Equal(now, voters) || learners > 0 {
			tier.T.Fatalf("a failed swap left the voters %q and %d learners; want %q", now, learners, voters)
		}
		return result.Said("was removed. The voters are") && result.Said("invalid auth options")
	}
	// On a busy host, the deadline can pass before the machines have booted.
	for tries := 1; !attempt(); tries++ {
		if tries == 5 {
			tier.T.Fatal("no attempt removed the learner and gave etcd's complaint")
		}
	}
	attempt()
	attempt(optup.ContinueOnError())
	attempt(optup.ContinueOnError())
	tier.Change("revert the failed swap", tier.Config)
}
