package etcd_test

import (
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestEtcdGrowsShrinksAndUpgrades(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a").Set("etcd.version", "3.5.33"))
		tier.StartLoad(6)

		_, err := tier.Configure(tier.Config.Set("etcd.version", "3.7.4")).TryPreview()
		tier.CheckError(err, `version: "3.7.4" skips a minor release after the 3.5.33`)

		image := l.RegisterImage(labtest.Image{Name: "hardened", Arch: "amd64"})
		old := tier.Machine(harness.Etcd, "a")
		roll := tier.Change("roll one member", tier.Config.Set("etcd.image", image))
		if tier.Machine(harness.Etcd, "a").ID == old.ID {
			t.Errorf("a new image replaced nothing: %v", roll.Changes)
		}
		tier.Change("grow to 3", etcdtier.WithMembers(tier.Config, "a", "b", "c"))
		for _, version := range harness.Cases("3.6.14", "3.7.4") {
			tier.Change("upgrade to "+version, tier.Config.Set("etcd.version", version))
			checkVersion(tier, version)
		}
		_, err = tier.Configure(tier.Config.Set("etcd.version", "3.5.33")).TryPreview()
		tier.CheckError(err, `version: "3.5.33" is older than the 3.`)

		if harness.Thorough {
			tier.Change("grow to 5", etcdtier.WithMembers(tier.Config, "a", "b", "c", "d", "e"))
			// c is renamed to f, and b moves to another zone.
			result := tier.Change("shrink to 3, rename and move", etcdtier.WithMembers(tier.Config, "a", "b", "f").Set("etcd.nodes.b.zone", "eu-west-1a"))
			if !result.Said("2 of 3 members are in eu-west-1a") {
				t.Errorf("no warning about a quorum in one zone: %v", result.Messages)
			}
		}
		// If an election has already moved the leadership, one change skips that step.
		if shrink := tier.Change("shrink to 1, with a new key", etcdtier.WithMembers(tier.Config, "x")); !shrink.Said("moved the lead") && !roll.Said("moved the lead") {
			t.Error("no leader handed over before it left")
		}
		tier.StopLoad()
	})
}

func checkVersion(tier *etcdtier.Tier, want string) {
	tier.T.Helper()
	for _, m := range tier.Machines(harness.Etcd) {
		if status, err := tier.Client.Status(tier.T.Context(), harness.Endpoint(m)); err != nil || status.Version != want {
			tier.T.Fatalf("%s reports %v, %v; want version %s", m.ID, status, err, want)
		}
	}
}
