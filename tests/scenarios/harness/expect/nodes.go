package expect

import (
	"slices"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// EveryNodeReady checks that there are count Nodes, all Ready. It does not wait, because `up` returns only when they are.
func EveryNodeReady(count int) func(*testing.T, *harness.Stack) {
	return func(t *testing.T, s *harness.Stack) {
		nodes, machines := harness.NodesByAddress(t, s), harness.TalosMachines(s)
		if len(nodes) != count || len(machines) != count {
			t.Errorf("there are %d nodes on %d machines, want %d", len(nodes), len(machines), count)
		}
		for _, m := range machines {
			if node := nodes[m.PrivateIP]; !harness.IsReady(node) {
				t.Errorf("%s is not Ready: %v", m.Tags["Name"], node.Status.Conditions)
			}
		}
	}
}

// ControlPlane checks the number and type of the control-plane machines, and that no Node of an earlier machine remains.
func ControlPlane(t *testing.T, s *harness.Stack, instanceType string, servers, workers int) {
	t.Helper()
	machines := s.Machines(harness.ControlPlane)
	if len(machines) != servers || slices.ContainsFunc(machines, func(m labtest.Machine) bool { return m.Type != instanceType }) {
		t.Errorf("got %d machines, want %d of type %s", len(machines), servers, instanceType)
	}
	s.WaitForNodes(servers + workers)
}
