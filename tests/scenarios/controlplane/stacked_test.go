package controlplane_test

import (
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

// TestLiveStacked takes stacked etcd through a failed swap, the loss of its founder, and a dead member.
func TestLiveStacked(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		config := harness.ExampleConfig(t).Set("kubernetesVersion", "1.33.4").Delete("etcd", "workerGroups", "controlPlane.nodes.b")
		s := harness.Example(t, l, config)
		s.Up()
		founder := s.Machine(harness.ControlPlane, "a")

		harness.Step(t, s, "a change of the network under it is refused", func(t *testing.T, s *harness.Stack) {
			expect.Refusal(t, s, config.Set("network.cidr", "10.1.0.0/16"), "would move the cluster out of")
			expect.Refusal(t, s, config.SetYAML("network.zones", "[eu-west-1a, eu-west-1b]"), "keep the zone")
		})

		harness.Step(t, s, "a failed swap terminates no voter", func(t *testing.T, s *harness.Stack) {
			s.Configure(config.Set("controlPlane.instanceType", "m7i.xlarge").SetYAML("controlPlane.configPatches", harness.BreakAPIServer).Set("controlPlane.deadline", "40s"))
			for range 2 {
				if _, err := s.TryUp(optup.ContinueOnError()); err == nil {
					t.Fatal("the update succeeded")
				}
			}
			if !slices.ContainsFunc(s.Machines(harness.ControlPlane), func(m labtest.Machine) bool { return m.ID == founder.ID && m.Power == "on" }) {
				t.Fatal("the only working machine is gone")
			}
		})

		harness.Step(t, s, "the founder is replaced, by an update that is killed and run again", func(t *testing.T, s *harness.Stack) {
			config = config.Set("controlPlane.instanceType", "m7i.xlarge").
				SetYAML("controlPlane.nodes", "{a: {zone: eu-west-1a}, b: {zone: eu-west-1b}, c: {zone: eu-west-1c}}")
			harness.UnderAPILoad(t, s, func() {
				s.Configure(config).Interrupt("to finish its requests and stop")
				s.Up()
			})
			expect.ControlPlane(t, s, "m7i.xlarge", 3, 0)
			expect.StackedMembers(t, s)
			expect.PromptJoins(t, s)
		})

		harness.Step(t, s, "a terminated member is replaced", func(t *testing.T, s *harness.Stack) {
			s.Create("configmap", "survivor")
			l.Terminate(s.Machine(harness.ControlPlane, "a").ID)
			s.Up(optup.Refresh())
			expect.ControlPlane(t, s, "m7i.xlarge", 3, 0)
			expect.StackedMembers(t, s)
			s.Kubectl("get", "configmap", "survivor")
		})

		if !harness.Thorough {
			return
		}

		harness.Step(t, s, "an upgrade keeps the members", func(t *testing.T, s *harness.Stack) {
			var result kubetiertest.Result
			config = config.Set("kubernetesVersion", "1.34.3")
			harness.UnderAPILoad(t, s, func() { result = s.Apply(config) })
			if replaced := result.Of(harness.InstanceType); len(replaced) > 0 {
				t.Errorf("the upgrade did %v", replaced)
			}
			wantUpgraded(t, s)
			expect.StackedMembers(t, s)
		})

		harness.Step(t, s, "a change that needs a reboot keeps the members", func(t *testing.T, s *harness.Stack) {
			harness.UnderAPILoad(t, s, func() { s.Apply(config.SetYAML("controlPlane.configPatches", needsReboot)) })
			for _, m := range s.Machines(harness.ControlPlane) {
				if got := harness.BootsOf(l, m); got != 2 {
					t.Errorf("%s booted %d times, want 2", m.Tags["Name"], got)
				}
			}
			expect.StackedMembers(t, s)
		})
	})
}
