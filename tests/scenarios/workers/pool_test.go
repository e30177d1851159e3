package workers_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

const groupNameTag = "aws:autoscaling:groupName"

// poolScenario follows a pool that the cluster autoscaler has grown from no machines.
type poolScenario struct {
	config harness.Config
	size   int
}

// TestPoolsDrain upgrades a pool under a Service's load, after an attempt whose machines never join, and then removes it.
func TestPoolsDrain(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		l.LimitDeployer(labtest.Policies(t, "cluster", "network", "roles", "pools", "kms")...)
		p := &poolScenario{size: 1, config: harness.ExampleConfig(t).Delete("etcd", "controlPlane.nodes.b").SetYAML("network.zones", "[eu-west-1a]").
			SetYAML("workerGroups", "{web: {kubernetesVersion: 1.33.4, tags: {owner: shop}, pool: {minSize: 0, maxSize: 3}}}")}
		if harness.Thorough {
			p.size, p.config = 2, p.config.Set("controlPlane.aws.cloudController", true)
		}
		s := harness.Example(t, l, p.config)
		s.Up()
		harness.Must(l.Query("eu-west-1", "autoscaling", "SetDesiredCapacity",
			map[string]string{"AutoScalingGroupName": autoScalingGroups(t, s)[0], "DesiredCapacity": strconv.Itoa(p.size)}))(t)
		s.Create("-f", "testdata/budgeted-service.yaml")
		s.WaitForNodes(1 + p.size)
		s.Kubectl("rollout", "status", "--timeout=5m", "deployment/web")
		awaitRequests(s)

		harness.Step(t, s, "a pool whose new machines never join keeps its old ones", p.newMachinesNeverJoin)
		harness.Step(t, s, "a mended upgrade fails no request and leaves nothing behind", p.upgrade)
		harness.Step(t, s, "nothing else replaces the machines", p.staysPut)
		if harness.Thorough {
			harness.Step(t, s, "turning the cloud controller off leaves no diff", func(t *testing.T, s *harness.Stack) {
				p.config = p.config.Delete("controlPlane.aws")
				s.Apply(p.config)
				expect.EveryNodeReady(1+p.size)(t, s)
				expect.NoChanges(t, s.Preview())
			})
		}
		harness.Step(t, s, "a pool that is removed is drained", p.remove)
	})
}

func autoScalingGroups(t *testing.T, s *harness.Stack) (names []string) {
	t.Helper()
	answer := harness.Must(s.Lab.Query("eu-west-1", "autoscaling", "DescribeAutoScalingGroups", nil))(t)
	for _, rest := range strings.Split(answer, "<AutoScalingGroupName>")[1:] {
		name, _, _ := strings.Cut(rest, "<")
		names = append(names, name)
	}
	return names
}

// awaitRequests waits until the client has made more requests, and returns the outcome of all so far.
func awaitRequests(s *harness.Stack) (outcomes []string) {
	seen := -1
	s.Eventually("the client's requests", func(context.Context) error {
		log, err := s.TryKubectl("logs", "client")
		if err != nil {
			return err
		}
		if outcomes = strings.FieldsFunc(log, func(r rune) bool { return r == '\n' }); seen < 0 {
			seen = len(outcomes)
		}
		if len(outcomes) < seen+10 {
			return fmt.Errorf("it has made %d", len(outcomes))
		}
		return nil
	})
	return outcomes
}

func webPods(s *harness.Stack) string {
	return s.Kubectl("get", "pods", "-l", "app=web", "-o", "jsonpath={range .items[*]}{.metadata.name} {.status.phase} {.metadata.deletionTimestamp},{end}")
}

func (p *poolScenario) newMachinesNeverJoin(t *testing.T, s *harness.Stack) {
	old, pods := s.Machines(harness.Worker), webPods(s)
	broken := p.config.SetYAML("workerGroups.web.configPatches", harness.BreakKubelet)
	result, err := s.Configure(broken.Set("workerGroups.web.deadline", "75s")).TryUp()
	if err == nil || !result.Said("the pool keeps its old machines") || !result.Said(harness.BrokenValue) {
		t.Errorf("got %v, want a failure that quotes the kubelet", err)
	}
	// The old group is now marked for deletion, and a retry fails before it reaches the new one.
	s.Lab.FailDeployer("ec2:CreateLaunchTemplateVersion", func() {
		if _, err := s.Configure(p.config).TryUp(optup.ContinueOnError()); err == nil || !strings.Contains(err.Error(), "stops here") {
			t.Errorf("got %v, want the deployment to be halted", err)
		}
	})
	nodes := harness.NodesByAddress(t, s)
	for _, m := range old {
		if node := nodes[m.PrivateIP]; !harness.IsReady(node) || node.Spec.Unschedulable {
			t.Errorf("the old machine %s is out of service", m.ID)
		}
	}
	if now, machines := webPods(s), s.Machines(harness.Worker); now != pods || len(machines) != 2*p.size {
		t.Errorf("the pods went from %s to %s, and there are %d machines", pods, now, len(machines))
	}
}

func (p *poolScenario) upgrade(t *testing.T, s *harness.Stack) {
	before := autoScalingGroups(t, s)
	// The tag goes as the cluster's does when the cloud controller is turned off.
	p.config = p.config.Delete("workerGroups.web.kubernetesVersion", "workerGroups.web.tags")
	expect.Announcement(t, s.Configure(p.config).Preview(), "WorkerGroup", "info", "room for twice the pool", "drain the old machines, 1 at a time")
	result := s.Up()

	outcomes := awaitRequests(s)
	failed := slices.DeleteFunc(slices.Clone(outcomes), func(line string) bool { return line == "hello" })
	t.Logf("RESULT %d of %d requests failed, and the upgrade took %s", len(failed), len(outcomes), result.Duration)
	if len(failed) > 0 {
		t.Errorf("requests failed: %q", failed)
	}
	deletion := func(resourceType string) int {
		return slices.IndexFunc(result.Done, func(step kubetiertest.Step) bool {
			return step.Op == apitype.OpDeleteReplaced && step.Type() == resourceType
		})
	}
	if untagged := deletion("aws:autoscaling/tag:Tag"); untagged < 0 || untagged > deletion("kubetier:internal:WorkerPool") {
		t.Errorf("the old group was not taken from the autoscaler before its drain: %v", result.Done)
	}
	groups, machines, nodes := autoScalingGroups(t, s), s.Machines(harness.Worker), harness.NodesByAddress(t, s)
	if len(groups) != 1 || slices.Contains(before, groups[0]) || len(machines) != p.size || len(nodes) != 1+p.size {
		t.Fatalf("the groups went from %v to %v, with %d machines and %d Nodes", before, groups, len(machines), len(nodes))
	}
	for _, m := range machines {
		node := nodes[m.PrivateIP]
		if version := node.Status.NodeInfo.KubeletVersion; !strings.HasPrefix(version, "v1.34.") || node.Spec.Unschedulable || m.Tags["owner"] != "" || m.Tags[groupNameTag] != groups[0] {
			t.Errorf("%s runs %s with the tags %v, and cordoned is %t", m.ID, version, m.Tags, node.Spec.Unschedulable)
		}
	}
}

func (p *poolScenario) staysPut(t *testing.T, s *harness.Stack) {
	expect.NoChanges(t, s.Preview())
	resized := p.config.Set("workerGroups.web.pool.maxSize", 5).Set("workerGroups.web.drain.batchSize", 2)
	if got := s.Configure(resized).Preview().Changes; len(got) != 1 || got[0].Op != apitype.OpUpdate || slices.Contains(got[0].Diffs, "desiredCapacity") {
		t.Errorf("new limits make these changes: %v", got)
	}
	if !harness.Thorough {
		return
	}
	before := fmt.Sprint(autoScalingGroups(t, s), webPods(s))
	result := s.Apply(p.config.Set("workerGroups.web.pool.instanceRefresh", false).Set("workerGroups.web.labels.age", "new"))
	if now := fmt.Sprint(autoScalingGroups(t, s), webPods(s)); now != before || !result.Said("Those that run stay as they are") {
		t.Errorf("without instanceRefresh, an edit went from %s to %s", before, now)
	}
}

func (p *poolScenario) remove(t *testing.T, s *harness.Stack) {
	s.Kubectl("rollout", "status", "--timeout=5m", "deployment/web")
	done := make(chan error, 1)
	s.Configure(p.config.Delete("workerGroups"))
	go func() {
		_, err := s.TryUp()
		done <- err
	}()
	// The first pod has nowhere to go, so the budget holds the second.
	s.Eventually("a drain that the budget holds up", func(context.Context) error {
		pods := harness.KubectlJSON[corev1.PodList](t, s, "get", "pods", "-l", "app=web").Items
		if len(pods) != 2 || (pods[0].Spec.NodeName == "") == (pods[1].Spec.NodeName == "") {
			return errors.New("the pods are " + webPods(s))
		}
		return nil
	})
	if machines := s.Machines(harness.Worker); len(machines) != p.size || len(done) > 0 {
		t.Errorf("the update did not wait for the budget, and %d machines are left", len(machines))
	}
	s.Kubectl("delete", "poddisruptionbudget", "web")
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	if groups, machines := autoScalingGroups(t, s), s.Machines(harness.Worker); len(groups)+len(machines) > 0 {
		t.Errorf("the groups %v and %d machines are left", groups, len(machines))
	}
	expect.EveryNodeReady(1)(t, s)
}
