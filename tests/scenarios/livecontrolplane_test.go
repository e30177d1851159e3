package scenarios_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// breakAPIServer passes every check in preview, and stops kube-apiserver from starting.
const breakAPIServer = `["cluster: {apiServer: {extraArgs: {no-such-flag: x}}}"]`

const linkImage = "mirror.test/hub/haproxy:3.2.99-alpine"

// TestLiveLinked replaces and upgrades a control plane that is linked to a tier, under load.
func TestLiveLinked(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		config := harness.ExampleConfig(t).Set("kubernetesVersion", "1.33.4").Delete("etcd.nodes.b", "etcd.nodes.c", "workerGroups.general.nodes.b").
			SetYAML("network.zones", "[eu-west-1a, eu-west-1b]")
		s := harness.Example(t, l, config)
		s.Up()

		step(t, s, "adding a zone moves nothing", func(t *testing.T, s *harness.Stack) {
			// The new zone comes first, so that anything tied to a position would move.
			preview := s.Configure(config.SetYAML("network.zones", "[eu-west-1c, eu-west-1a, eu-west-1b]")).Preview()
			if got := len(preview.Of("aws:ec2/subnet:Subnet")); got != 2 {
				t.Errorf("%d subnets change, want 2 new ones", got)
			}
			for _, change := range preview.Changes {
				// The plan records the zones, so that it can refuse to lose one.
				widened := change.Op == apitype.OpUpdate && (change.Type() == "aws:lb/loadBalancer:LoadBalancer" || change.Type() == "kubetier:internal:ControlPlanePlan")
				if !widened && (change.Op != apitype.OpCreate || !strings.Contains(change.Name(), "eu-west-1c")) {
					t.Errorf("unexpected change: %s", change)
				}
			}
		})

		step(t, s, "a new instance type or an older Talos replaces the machines and nothing else", func(t *testing.T, s *harness.Stack) {
			etcd := s.Etcd()
			member, credentials := s.Members(etcd).Members[0].ID, s.Text("kubeconfig")+s.Text("secrets")
			// The lab cannot boot the older Talos, so that is only previewed.
			older := config.Set("workerGroups.general.talosVersion", "v1.12.6").Set("talosVersion", "v1.11.6")
			config = config.Set("controlPlane.instanceType", "m7i.xlarge").Set("controlPlane.etcdLinkImage", linkImage)
			for _, changed := range []harness.Config{older, config} {
				preview := s.Configure(changed).Preview()
				for _, change := range preview.Changes {
					if !strings.Contains(string(change.URN), "kubetier:index:ControlPlane$") {
						t.Errorf("the preview shows %s", change)
					}
				}
				if len(preview.Of(harness.InstanceType)) == 0 {
					t.Error("the preview replaces no machine")
				}
			}
			underAPILoad(t, s, func() { s.Up() })
			wantControlPlane(t, s, "m7i.xlarge", 2, 1)
			if got := s.Kubectl("-n", "kube-system", "get", "pods", "-o", "jsonpath={..image}"); !strings.Contains(got, linkImage) {
				t.Errorf("no pod runs the link's image from the mirror: %s", got)
			}
			if members := s.Members(etcd).Members; len(members) != 1 || members[0].ID != member || s.Text("kubeconfig")+s.Text("secrets") != credentials {
				t.Errorf("the etcd members (%v), the kubeconfig or the secrets changed", members)
			}
		})

		step(t, s, "unlinking the tier is refused", func(t *testing.T, s *harness.Stack) {
			wantRefusal(t, s, config.Delete("etcd"), "empty etcd")
		})

		step(t, s, "an upgrade moves API servers before kubelets", func(t *testing.T, s *harness.Stack) {
			wantRefusal(t, s, config.Set("kubernetesVersion", "1.35.0"), "upgrade to 1.34 first")
			config = config.Set("kubernetesVersion", "1.34.3")
			var result kubetiertest.Result
			underAPILoad(t, s, func() { result = s.Apply(config) })
			if !result.Said("to finish its requests and stop") {
				t.Error("a kubelet was restarted under an API server that still served")
			}
			position := func(steps []kubetiertest.Step, kind string) int {
				return slices.IndexFunc(steps, func(s kubetiertest.Step) bool { return s.Type() == kind })
			}
			if servers := position(result.Done, "kubetier:internal:ControlPlaneMachines"); servers < 0 || servers > position(result.Done, harness.InstanceType) {
				t.Errorf("a worker was made before the API servers were upgraded: %v", result.Done)
			}
			wantUpgraded(t, s)
			wantRefusal(t, s, config.Set("kubernetesVersion", "1.33.4"), "cannot be downgraded")
		})
	})
}

// TestLiveStacked takes stacked etcd through a failed swap, the loss of its founder, and a dead member.
func TestLiveStacked(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		config := harness.ExampleConfig(t).Set("kubernetesVersion", "1.33.4").Delete("etcd", "workerGroups", "controlPlane.nodes.b")
		s := harness.Example(t, l, config)
		s.Up()
		founder := s.Machine(harness.ControlPlane, "a")

		step(t, s, "a change of the network under it is refused", func(t *testing.T, s *harness.Stack) {
			wantRefusal(t, s, config.Set("network.cidr", "10.1.0.0/16"), "would move the cluster out of")
			wantRefusal(t, s, config.SetYAML("network.zones", "[eu-west-1a, eu-west-1b]"), "keep the zone")
		})

		step(t, s, "a failed swap terminates no voter", func(t *testing.T, s *harness.Stack) {
			s.Configure(config.Set("controlPlane.instanceType", "m7i.xlarge").SetYAML("controlPlane.configPatches", breakAPIServer).Set("controlPlane.deadline", "40s"))
			for range 2 {
				if _, err := s.TryUp(optup.ContinueOnError()); err == nil {
					t.Fatal("the update succeeded")
				}
			}
			if !slices.ContainsFunc(s.Machines(harness.ControlPlane), func(m labtest.Machine) bool { return m.ID == founder.ID && m.Power == "on" }) {
				t.Fatal("the only working machine is gone")
			}
		})

		step(t, s, "the founder is replaced, by an update that is killed and run again", func(t *testing.T, s *harness.Stack) {
			config = config.Set("controlPlane.instanceType", "m7i.xlarge").
				SetYAML("controlPlane.nodes", "{a: {zone: eu-west-1a}, b: {zone: eu-west-1b}, c: {zone: eu-west-1c}}")
			underAPILoad(t, s, func() {
				s.Configure(config).Interrupt("to finish its requests and stop")
				s.Up()
			})
			wantControlPlane(t, s, "m7i.xlarge", 3, 0)
			wantStackedMembers(t, s)
			wantPromptJoins(t, s)
		})

		step(t, s, "a terminated member is replaced", func(t *testing.T, s *harness.Stack) {
			s.Create("configmap", "survivor")
			l.Terminate(s.Machine(harness.ControlPlane, "a").ID)
			s.Up(optup.Refresh())
			wantControlPlane(t, s, "m7i.xlarge", 3, 0)
			wantStackedMembers(t, s)
			s.Kubectl("get", "configmap", "survivor")
		})

		if !thorough {
			return
		}

		step(t, s, "an upgrade keeps the members", func(t *testing.T, s *harness.Stack) {
			var result kubetiertest.Result
			config = config.Set("kubernetesVersion", "1.34.3")
			underAPILoad(t, s, func() { result = s.Apply(config) })
			if replaced := result.Of(harness.InstanceType); len(replaced) > 0 {
				t.Errorf("the upgrade did %v", replaced)
			}
			wantUpgraded(t, s)
			wantStackedMembers(t, s)
		})

		step(t, s, "a change that needs a reboot keeps the members", func(t *testing.T, s *harness.Stack) {
			underAPILoad(t, s, func() { s.Apply(config.SetYAML("controlPlane.configPatches", needsReboot)) })
			for _, m := range s.Machines(harness.ControlPlane) {
				if got := bootsOf(l, m); got != 2 {
					t.Errorf("%s booted %d times, want 2", m.Tags["Name"], got)
				}
			}
			wantStackedMembers(t, s)
		})
	})
}

func wantRefusal(t *testing.T, s *harness.Stack, config harness.Config, want string, opts ...optpreview.Option) {
	t.Helper()
	if result, err := s.Configure(config).TryPreview(opts...); err == nil || !result.Said(want) {
		t.Errorf("got %v, want a refusal that says %q", err, want)
	}
}

// wantControlPlane checks that neither a machine nor a Node is left over.
func wantControlPlane(t *testing.T, s *harness.Stack, instanceType string, servers, workers int) {
	t.Helper()
	machines := s.Machines(harness.ControlPlane)
	if len(machines) != servers || slices.ContainsFunc(machines, func(m labtest.Machine) bool { return m.Type != instanceType }) {
		t.Errorf("got %d machines, want %d of type %s", len(machines), servers, instanceType)
	}
	s.WaitForNodes(servers + workers)
}

// wantUpgraded checks every API server, kubelet and kube-proxy of a cluster of three nodes.
func wantUpgraded(t *testing.T, s *harness.Stack) {
	t.Helper()
	for _, m := range s.Machines(harness.ControlPlane) {
		got := kubectlJSON[struct{ ServerVersion version.Info }](t, s, "--server=https://"+m.PublicIP+":6443", "version")
		if got.ServerVersion.Minor != "34" {
			t.Errorf("%s runs %s", m.Tags["Name"], got.ServerVersion)
		}
	}
	for _, node := range s.WaitForNodes(3) {
		if got := node.Status.NodeInfo.KubeletVersion; got != "v1.34.3" {
			t.Errorf("the kubelet of %s is %s", node.Name, got)
		}
	}
	if got := s.Kubectl("-n", "kube-system", "get", "daemonset", "kube-proxy", "-o", "jsonpath={..image}"); !strings.HasSuffix(got, ":v1.34.3") {
		t.Errorf("kube-proxy's image is %s", got)
	}
}

func wantStackedMembers(t *testing.T, s *harness.Stack) {
	t.Helper()
	machines := s.Machines(harness.ControlPlane)
	s.Eventually("etcd's members to be the machines", func(context.Context) error {
		members := s.Talosctl("-e", machines[0].PublicIP, "-n", machines[0].PrivateIP, "etcd", "members")
		missing := slices.ContainsFunc(machines, func(m labtest.Machine) bool { return !strings.Contains(members, "//"+m.PrivateIP+":2380") })
		if missing || strings.Count(members, ":2380") != len(machines) {
			return fmt.Errorf("got:\n%s", members)
		}
		return nil
	})
}
