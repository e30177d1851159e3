package cluster_test

import (
	"slices"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

// TestWithoutACNI brings up a cluster that waits for the user's own CNI, behind a sticky load balancer.
func TestWithoutACNI(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		s := harness.Example(t, l, harness.ExampleConfig(t).Delete("etcd", "workerGroups.general.nodes.b").
			Set("controlPlane.cni", "none").Set("controlPlane.kubeProxy", false).Set("controlPlane.stickiness", true))
		s.Up()

		nodes := harness.NodesByAddress(t, s)
		if len(nodes) != 3 {
			t.Errorf("%d nodes have registered, want 3", len(nodes))
		}
		for _, node := range nodes {
			if harness.IsReady(node) {
				t.Errorf("%s is Ready with no CNI", node.Name)
			}
		}
		if got := s.Kubectl("get", "daemonsets", "--all-namespaces", "-o", "name"); got != "" {
			t.Errorf("want neither flannel nor kube-proxy, got %s", got)
		}
		var sticky []uint16
		for _, group := range l.Cloud().TargetGroups {
			if group.Attributes["stickiness.enabled"] == "true" {
				sticky = append(sticky, group.Targets[0].Port)
			}
		}
		if !slices.Equal(sticky, []uint16{6443}) {
			t.Errorf("the sticky ports are %v, want the Kubernetes API's", sticky)
		}
	})
}
