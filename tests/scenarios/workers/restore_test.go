package workers_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

// The lab serves the same kube-proxy under both names, so the first can stand for that of an earlier release.
const earlierProxy, currentProxy = "mirror.test/kube-proxy:v1.34.3", "registry.k8s.io/kube-proxy:v1.34.3"

// TestRestoreOfAChangedCluster restores the second before a namespace was deleted, the workers were replaced and the add-ons
// changed. If harness.Thorough is set, the cluster runs the AWS controllers, its control plane is replaced too, the
// restore is killed once, and a second one follows.
func TestRestoreOfAChangedCluster(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		config := harness.LoadConfig(t, "testdata/restore.yaml")
		if harness.Thorough {
			config = config.SetYAML("controlPlane.aws", "{cloudController: true, volumes: true}")
		}
		tier := etcdtier.Start(t, l, config)
		s := tier.Stack
		s.Create("-f", "testdata/by-hand-node.yaml")
		s.Create("namespace", "shop")
		s.Create("-n", "shop", "-f", "testdata/web.yaml")
		s.Create("-f", "testdata/volume-class.yaml")
		// This is how earlier releases upgraded kube-proxy. Under kubectl's own name it would be a change by hand, which stays.
		s.Kubectl("-n", "kube-system", "set", "image", "--field-manager=kubetier", "daemonset/kube-proxy", "kube-proxy="+earlierProxy)
		podsRunOnEveryWorker(t, s, "shop")
		point := tier.AwaitWholeSecond()

		deleteNamespace(s, "shop")
		// These pods make the new workers set up their pod ranges, which the restore then takes from them.
		s.Create("-n", "default", "-f", "testdata/web.yaml")
		s.Kubectl("-n", "kube-system", "set", "image", "--field-manager=kubetier", "daemonset/kube-proxy", "kube-proxy="+currentProxy)
		s.Kubectl("delete", "storageclass", "gp3")
		config = config.Set("workerGroups.general.labels.age", "new").Set("workerGroups.batch.labels.age", "new")
		if harness.Thorough {
			config = config.Set("controlPlane.aws.volumes", false).Set("controlPlane.instanceType", "m7i.xlarge")
		}
		s.Apply(config)
		podsRunOnEveryWorker(t, s, "default")
		server := s.Machine(harness.ControlPlane, "a")

		preview := s.Configure(config.Set("etcd.restoreFrom", point.Format(time.RFC3339))).Preview()
		if !preview.Said("are rebooted") || len(preview.Of(harness.InstanceType)) > 0 {
			t.Errorf("the preview must warn of reboots and change no instance: %v", preview.Changes)
		}
		if harness.Thorough {
			s.Interrupt("to register again", optup.Refresh())
		}
		t.Logf("restore: %s", s.Up(optup.Refresh()).Duration)
		// Nothing here waits, because all of it must hold when `up` returns.
		nodes := harness.KubectlJSON[corev1.NodeList](t, s, "get", "nodes").Items
		checkNodes(t, s, nodes)
		checkAddons(t, s)
		if boots := harness.BootsOf(l, server); !harness.Thorough && boots != 1 {
			t.Errorf("the control-plane machine has booted %d times, although the restored data has its Node", boots)
		}
		if later := s.Kubectl("-n", "default", "get", "daemonsets", "-o", "name"); later != "" {
			t.Errorf("the restore has kept %s, which was made after %s", later, point)
		}
		if t.Failed() {
			return
		}
		podsRunOnEveryWorker(t, s, "shop")
		expect.NoChanges(t, s.Up())
		if harness.Thorough {
			restoreAnothersNode(t, tier, config)
		}
	})
}

// restoreAnothersNode restores data in which a worker's Node is that of another instance. The pods stay bound to its name
// while the machine reboots without a Node, so the DaemonSet controller does not see that they have finished.
func restoreAnothersNode(t *testing.T, tier *etcdtier.Tier, config harness.Config) {
	s := tier.Stack
	m := s.Machine(harness.Worker, "a")
	node := harness.NodesByAddress(t, s)[m.PrivateIP].Name
	s.Kubectl("annotate", "node", node, "--overwrite", "kubetier/instance-id=i-0123456789abcdef0")
	point, boots := tier.AwaitWholeSecond(), harness.BootsOf(s.Lab, m)
	s.Kubectl("annotate", "node", node, "--overwrite", "kubetier/instance-id="+m.ID)
	s.Apply(config.Set("etcd.restoreFrom", point.Format(time.RFC3339)))
	if now := harness.BootsOf(s.Lab, m); now != boots+1 {
		t.Errorf("the worker has booted %d times, and %d before the restore", now, boots)
	}
	podsRunOnEveryWorker(t, s, "shop")
}

// deleteNamespace returns once a namespace and its pods are gone.
func deleteNamespace(s *harness.Stack, name string) {
	s.Eventually("the deletion of "+name, func(context.Context) error {
		_, err := s.TryKubectl("delete", "namespace", name, "--ignore-not-found", "--wait=false")
		return err
	})
	s.Eventually(name+" and its pods to be gone", func(context.Context) error {
		namespace, errNamespace := s.TryKubectl("get", "namespace", name, "--ignore-not-found", "-o", "name")
		pods, errPods := s.TryKubectl("-n", name, "get", "pods", "-o", "name")
		if left := namespace + pods; left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return errors.Join(errNamespace, errPods)
	})
}

func checkNodes(t *testing.T, s *harness.Stack, nodes []corev1.Node) {
	for _, m := range harness.TalosMachines(s) {
		i := slices.IndexFunc(nodes, func(node corev1.Node) bool {
			return slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: m.PrivateIP})
		})
		if i < 0 {
			t.Errorf("%s has no Node", m.Tags["Name"])
			continue
		}
		node := nodes[i]
		nodes = slices.Delete(nodes, i, i+1)
		if !harness.IsReady(node) || harness.Thorough && !strings.HasSuffix(node.Spec.ProviderID, m.ID) {
			t.Errorf("%s has the provider ID %q and the conditions %v", m.Tags["Name"], node.Spec.ProviderID, node.Status.Conditions)
		}
		group := m.Tags["kubetier:group"]
		_, hasRole := node.Labels["node-role.kubernetes.io/general"]
		tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "dedicated" })
		if node.Labels["kubetier/group"] != group || (node.Labels["age"] == "new") != (group != "") || hasRole != (group == "general") || tainted != (group == "batch") {
			t.Errorf("%s has the labels %v and the taints %v", m.Tags["Name"], node.Labels, node.Spec.Taints)
		}
		if claimed := node.Annotations["kubetier/instance-id"]; group != "batch" && claimed != m.ID {
			t.Errorf("the Node of %s (%s) is claimed for %q", m.Tags["Name"], m.ID, claimed)
		}
	}
	var others []string
	for _, node := range nodes {
		others = append(others, node.Name)
	}
	// The cloud controller itself deletes a Node that has no machine in EC2.
	if !slices.Equal(others, []string{"by-hand"}) && (!harness.Thorough || len(others) > 0) {
		t.Errorf("the Nodes without a machine are %q, want only by-hand", others)
	}
}

func checkAddons(t *testing.T, s *harness.Stack) {
	if got := s.Kubectl("-n", "kube-system", "get", "daemonset", "kube-proxy", "-o", "jsonpath={.spec.template.spec.containers[0].image}"); got != currentProxy {
		t.Errorf("kube-proxy has the image %s", got)
	}
	want := ""
	if harness.Thorough {
		want = "daemonset.apps/aws-cloud-controller-manager\n"
	}
	if got := s.Kubectl("get", "daemonsets,storageclasses", "-A", "-l", "app.kubernetes.io/managed-by=kubetier", "-o", "name"); got != want {
		t.Errorf("the add-ons are %q, want %q", got, want)
	}
}

// podsRunOnEveryWorker shows that the pod network works. A Node can be Ready although its machine is set up for another pod range.
// A restore brings back the status of a pod whether or not it runs, so the pod must also answer.
func podsRunOnEveryWorker(t *testing.T, s *harness.Stack, namespace string) {
	for _, m := range s.Machines(harness.Worker) {
		s.Eventually("a pod on "+m.Tags["Name"], func(ctx context.Context) error {
			node := harness.NodesByAddress(t, s)[m.PrivateIP]
			podRange, err := netip.ParsePrefix(node.Spec.PodCIDR)
			if err != nil {
				return fmt.Errorf("its Node has no pod range: %w", err)
			}
			pods := harness.KubectlJSON[corev1.PodList](t, s, "-n", namespace, "get", "pods", "--field-selector", "status.phase=Running,spec.nodeName="+node.Name).Items
			i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
				address, _ := netip.ParseAddr(pod.Status.PodIP)
				return podRange.Contains(address)
			})
			if i < 0 {
				all, err := s.TryKubectl("get", "pods", "-A", "-o", "wide", "--field-selector", "spec.nodeName="+node.Name)
				return errors.Join(err, fmt.Errorf("no running pod has an address in %s; the Node has the taints %v and these pods:\n%s", podRange, node.Spec.Taints, all))
			}
			return fetchPage(ctx, s, m, pods[i])
		})
	}
}

// fetchPage asks a pod for its page from its own machine. The page shows that no other pod has been given the address.
func fetchPage(ctx context.Context, s *harness.Stack, m labtest.Machine, pod corev1.Pod) error {
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(_ context.Context, _, address string) (net.Conn, error) { return s.Lab.Dial(ctx, m.ID, address) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(pod.Status.PodIP, "8080"), nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	page, err := io.ReadAll(response.Body)
	if err == nil && strings.TrimSpace(string(page)) != string(pod.UID) {
		err = fmt.Errorf("the page of %s is %q, want %s", pod.Name, page, pod.UID)
	}
	return err
}
