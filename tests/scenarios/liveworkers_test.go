package scenarios_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// TestLiveWorkers replaces a worker whose pod has a disruption budget.
func TestLiveWorkers(t *testing.T) {
	t.Parallel()
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		config := harness.ExampleConfig(t).Delete("etcd", "controlPlane.nodes.b", "workerGroups.general.nodes.b").
			Set("workerGroups.general.drain.deadline", "10s")
		s := harness.Example(t, l, config)
		s.Up()
		old := s.Machine(harness.Worker, "a")
		s.Create("deployment", "db", "--image=example.test/db:1")
		budget := func(s *harness.Stack) {
			s.Kubectl("rollout", "status", "deployment/db")
			s.Create("poddisruptionbudget", "db", "--selector=app=db", "--min-available=1")
		}
		budget(s)

		step(t, s, "a blocked drain keeps the worker and names the pod", func(t *testing.T, s *harness.Stack) {
			pod := kubectlJSON[corev1.PodList](t, s, "get", "pods").Items[0]
			config = config.Set("workerGroups.general.instanceType", "m7i.xlarge")
			result, err := s.Configure(config).TryUp()
			if err == nil || !result.Said("default/"+pod.Name) || !result.Said("disruption budget") {
				t.Fatalf("got %v", err)
			}
			if machines := s.Machines(harness.Worker); len(machines) != 2 {
				t.Errorf("got %d workers, want the old one and the new one", len(machines))
			}
			if got := kubectlJSON[corev1.Pod](t, s, "get", "pod", pod.Name); got.DeletionTimestamp != nil || nodesByAddress(t, s)[old.PrivateIP].Spec.Unschedulable {
				t.Error("the pod was evicted, or its node was left cordoned")
			}
		})

		step(t, s, "the next update finishes it, and leaves a foreign Node alone", func(t *testing.T, s *harness.Stack) {
			s.Create("-f", "testdata/foreign-node.yaml")
			s.Kubectl("delete", "poddisruptionbudget", "db")
			if steps := s.Apply(config.Set("workerGroups.general.drain.deadline", "2m")).Of(harness.InstanceType); len(steps) != 1 {
				t.Errorf("got %v, want only the old instance's deletion", steps)
			}
			nodes, now := nodesByAddress(t, s), s.Machine(harness.Worker, "a")
			if _, left := nodes[old.PrivateIP]; left || now.ID == old.ID {
				t.Error("the old worker or its Node is still there")
			}
			s.Kubectl("get", "node", "by-hand")
			s.Eventually("the pod to move", func(context.Context) error {
				if on := s.Kubectl("get", "pods", "-o", "jsonpath={.items[*].spec.nodeName}"); strings.TrimSpace(on) != nodes[now.PrivateIP].Name {
					return errors.New("it is on " + on)
				}
				return nil
			})
		})

		step(t, s, "a budget does not hold up a destroy", func(t *testing.T, s *harness.Stack) {
			budget(s)
			if s.Destroy().Said("drain") {
				t.Error("a worker was drained")
			}
			wantNoLeftovers(t, l)
		})
	})
}
