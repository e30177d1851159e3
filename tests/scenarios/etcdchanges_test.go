package scenarios_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

func TestEtcdGrowsShrinksAndUpgrades(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, tierConfig(t, "a").Set("etcd.version", "3.5.33"))
		e.startLoad(6)

		_, err := e.Configure(e.config.Set("etcd.version", "3.7.4")).TryPreview()
		e.checkError(err, `version: "3.7.4" skips a minor release after the 3.5.33`)

		image := l.RegisterImage(labtest.Image{Name: "hardened", Arch: "amd64"})
		old := e.Machine(harness.Etcd, "a")
		roll := e.apply("roll one member", e.config.Set("etcd.image", image))
		if e.Machine(harness.Etcd, "a").ID == old.ID {
			t.Errorf("a new image replaced nothing: %v", roll.Changes)
		}
		e.apply("grow to 3", withMembers(e.config, "a", "b", "c"))
		for _, version := range cases("3.6.14", "3.7.4") {
			e.apply("upgrade to "+version, e.config.Set("etcd.version", version))
			e.checkVersion(version)
		}
		_, err = e.Configure(e.config.Set("etcd.version", "3.5.33")).TryPreview()
		e.checkError(err, `version: "3.5.33" is older than the 3.`)

		if thorough {
			e.apply("grow to 5", withMembers(e.config, "a", "b", "c", "d", "e"))
			// c is renamed to f, and b moves to another zone.
			result := e.apply("shrink to 3, rename and move", withMembers(e.config, "a", "b", "f").Set("etcd.nodes.b.zone", "eu-west-1a"))
			if !result.Said("2 of 3 members are in eu-west-1a") {
				t.Errorf("no warning about a quorum in one zone: %v", result.Messages)
			}
		}
		// An election can spare one change the move of the lead.
		if shrink := e.apply("shrink to 1, with a new key", withMembers(e.config, "x")); !shrink.Said("moved the lead") && !roll.Said("moved the lead") {
			t.Error("no leader handed over before it left")
		}
		e.stopLoad()
	})
}

func (e *liveTier) checkVersion(want string) {
	e.t.Helper()
	for _, m := range e.Machines(harness.Etcd) {
		if status, err := e.client.Status(e.t.Context(), harness.Endpoint(m)); err != nil || status.Version != want {
			e.t.Fatalf("%s reports %v, %v; want version %s", m.ID, status, err, want)
		}
	}
}

func TestEtcdHeals(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, leanConfig(t, "a", "b", "c"))
		e.startLoad(6)
		for _, kind := range slices.Sorted(maps.Keys(outages)) {
			e.outage(kind, e.pick(true))
		}

		l.RegisterImage(labtest.Image{Name: "al2023-ami-2023.99.20270101.0-kernel-6.1-x86_64", Owner: "137112412989", Arch: "amd64"})
		if changes := e.Preview().Changes; len(changes) > 0 {
			t.Errorf("a newer image changes %v", changes)
		}

		founder := e.Machine(harness.Etcd, "a")
		l.Terminate(founder.ID)
		if result := e.Refresh(); !result.Said("member a-" + founder.ID + " is dead") {
			t.Errorf("refresh does not show the dead member: %v", result.Messages)
		}
		e.heal("replace the founder")

		for i, kind := range cases(slices.Sorted(maps.Keys(damages))...) {
			e.shell(e.Machine(harness.Etcd, e.keys[i]), damages[kind])
			if launched := e.heal("a disk " + kind).Of(harness.InstanceType); len(launched) > 0 {
				t.Errorf("a disk %s cost a machine: %v", kind, launched)
			}
		}

		e.addLearner("https://10.0.0.9:2380")
		if result := e.heal("remove a stranger"); !result.Said("member https://10.0.0.9:2380 is unknown") {
			t.Errorf("refresh does not show the unknown member: %v", result.Messages)
		}

		if thorough {
			e.renewCertificates(100)
		}
		e.stopLoad()
		e.expireCertificates()
		e.renewCertificates(200)
	})
}

func TestEtcdSurvivesInterruptedChanges(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, leanConfig(t, "a", "b", "c").Set("etcd.backups.deleteOnDestroy", true))
		e.startLoad(6)

		// One roll has three swaps, and is killed at every kind of step.
		roll := e.config.Set("etcd.extraArgs.snapshot-count", "5000")
		for _, step := range []string{"machine made", "added the learner", "promoted", "removed", "moved the lead"} {
			e.killAt(roll, step)
		}
		e.apply("finish the killed roll", roll)

		e.failSwap()

		voters, _ := e.standing()
		target := "urn:pulumi:lab::kubetier-example::kubetier:index:EtcdTier$aws:ec2/instance:Instance::demo.a"
		e.refused(e.config.Set("etcd.instanceType", "m7i.xlarge"), []string{"leaves out the tier's safety checks"}, optup.Target([]string{target}))

		// a is to be replaced while b is unhealthy.
		a, b, c := e.Machine(harness.Etcd, "a"), e.Machine(harness.Etcd, "b"), e.Machine(harness.Etcd, "c")
		change := e.config.Set("etcd.nodes.a.instanceType", "m7i.xlarge").Set("etcd.deadline", "10s")
		l.Freeze(b.ID)
		e.refused(change, []string{"nothing was changed", "meant to stay is unhealthy: b-" + b.ID, "pulumi up --refresh"})
		l.Freeze(c.ID)
		e.refused(change, []string{"nothing was changed", "quorum is lost", "b-" + b.ID, "c-" + c.ID, "restoreFrom"})
		l.Thaw(b.ID)
		l.Thaw(c.ID)
		if now, _ := e.standing(); !slices.Equal(now, voters) || len(e.Machines(harness.Etcd)) != 3 {
			t.Errorf("refused changes left the voters %q, and %d machines", now, len(e.Machines(harness.Etcd)))
		}
		e.stopLoad()

		for _, m := range []labtest.Machine{a, b, c} {
			l.PowerOff(m.ID)
		}
		e.Destroy()
		if left := l.Leftovers(); len(left) > 0 {
			t.Errorf("destroy left %q", left)
		}
	})
}

// failSwap rolls to a setting that etcd will not start with, tries all that an operator might, and goes back.
func (e *liveTier) failSwap() {
	voters, _ := e.standing()
	broken := e.config.Set("etcd.extraArgs.cipher-suites", "NO_SUCH_SUITE").Set("etcd.deadline", "10s")
	attempt := func(opts ...optup.Option) bool {
		result := e.refused(broken, []string{"gave up after 10s"}, opts...)
		if now, learners := e.standing(); !slices.Equal(now, voters) || learners > 0 {
			e.t.Fatalf("a failed swap left the voters %q and %d learners; want %q", now, learners, voters)
		}
		return result.Said("was removed. The voters are") && result.Said("NO_SUCH_SUITE")
	}
	// On a busy host, the deadline can pass before the machines have booted.
	for tries := 1; !attempt(); tries++ {
		if tries == 5 {
			e.t.Fatal("no attempt removed the learner and gave etcd's complaint")
		}
	}
	attempt()
	attempt(optup.ContinueOnError())
	attempt(optup.ContinueOnError())
	e.apply("revert the failed swap", e.config)
}
