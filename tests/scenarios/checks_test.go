package scenarios_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gopkg.in/yaml.v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// must ends the test on an error, and otherwise gives the value: must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// step runs one check of a stack as a subtest.
func step(t *testing.T, s *harness.Stack, name string, check func(*testing.T, *harness.Stack)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { check(t, s.With(t)) })
}

func kubectlJSON[T any](t *testing.T, s *harness.Stack, args ...string) (object T) {
	t.Helper()
	if err := json.Unmarshal([]byte(s.Kubectl(append(args, "-o", "json")...)), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

// nodesByAddress returns the cluster's nodes, as kubectl sees them, by private address.
func nodesByAddress(t *testing.T, s *harness.Stack) map[string]corev1.Node {
	t.Helper()
	nodes := map[string]corev1.Node{}
	for _, node := range kubectlJSON[corev1.NodeList](t, s, "get", "nodes").Items {
		for _, address := range node.Status.Addresses {
			if address.Type == corev1.NodeInternalIP {
				nodes[address.Address] = node
			}
		}
	}
	return nodes
}

func talosMachines(s *harness.Stack) []labtest.Machine {
	return append(s.Machines(harness.ControlPlane), s.Machines(harness.Worker)...)
}

// everyNodeIsReady does not wait, because `up` has promised it.
func everyNodeIsReady(count int) func(*testing.T, *harness.Stack) {
	return func(t *testing.T, s *harness.Stack) {
		nodes, machines := nodesByAddress(t, s), talosMachines(s)
		if len(nodes) != count || len(machines) != count {
			t.Errorf("there are %d nodes on %d machines, want %d", len(nodes), len(machines), count)
		}
		for _, m := range machines {
			if node := nodes[m.PrivateIP]; !isReady(node) {
				t.Errorf("%s is not Ready: %v", m.Tags["Name"], node.Status.Conditions)
			}
		}
	}
}

func isReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// awaitServiceAccount waits until the controller manager has made a namespace fit for pods.
func awaitServiceAccount(s *harness.Stack, namespace string) {
	s.Eventually("the service account of "+namespace, func(context.Context) error {
		_, err := s.TryKubectl("-n", namespace, "get", "serviceaccount", "default")
		return err
	})
}

// admittedPod returns a pod as the API server would store it.
func admittedPod(t *testing.T, s *harness.Stack, namespace string) corev1.Pod {
	t.Helper()
	awaitServiceAccount(s, namespace)
	return kubectlJSON[corev1.Pod](t, s, "-n", namespace, "run", "probe", "--image=example.test/app:1",
		"--image-pull-policy=IfNotPresent", "--dry-run=server")
}

// machineConfig reads the config that a Talos machine runs, through the output talosconfig.
func machineConfig(t *testing.T, s *harness.Stack, m labtest.Machine) string {
	t.Helper()
	var resource struct{ Spec string }
	if err := yaml.Unmarshal([]byte(s.Talosctl("-n", m.PrivateIP, "get", "machineconfig", "v1alpha1", "-o", "yaml")), &resource); err != nil {
		t.Fatal(err)
	}
	return resource.Spec
}

func machineConfigsAreValid(t *testing.T, s *harness.Stack) {
	for _, m := range talosMachines(s) {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(machineConfig(t, s, m)), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command("talosctl", "validate", "--mode", "cloud", "--strict", "--config", path).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "is valid for cloud mode") {
			t.Errorf("%s: %v\n%s", m.Tags["Name"], err, out)
		}
	}
}

func describeEC2[T any](t *testing.T, s *harness.Stack, region, action string, params map[string]string) (answer T) {
	t.Helper()
	if err := xml.Unmarshal([]byte(must(s.Lab.Query(region, "ec2", action, params))(t)), &answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

type ec2Tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type ec2Volume struct {
	Type       string   `xml:"volumeType"`
	Size       int      `xml:"size"`
	IOPS       int      `xml:"iops"`
	Throughput int      `xml:"throughput"`
	Encrypted  bool     `xml:"encrypted"`
	Tags       []ec2Tag `xml:"tagSet>item"`
}

func diskOf(t *testing.T, s *harness.Stack, m labtest.Machine) ec2Volume {
	t.Helper()
	volumes := describeEC2[struct {
		Items []ec2Volume `xml:"volumeSet>item"`
	}](t, s, m.Region, "DescribeVolumes", map[string]string{"Filter.1.Name": "attachment.instance-id", "Filter.1.Value.1": m.ID}).Items
	if len(volumes) != 1 {
		t.Fatalf("%s has %d disks, want 1", m.Tags["Name"], len(volumes))
	}
	return volumes[0]
}

// path is a connection that the security groups should allow or drop.
type path struct {
	name, from, address string
	open                bool
}

func checkPaths(t *testing.T, s *harness.Stack, paths []path) {
	t.Helper()
	var all sync.WaitGroup
	for _, p := range paths {
		patience := 3 * time.Second
		if p.open {
			patience = time.Minute
		}
		all.Go(func() {
			if got, err := s.Lab.Reaches(p.from, p.address, patience); err != nil || got != p.open {
				t.Errorf("%s (%s): reaches is %t, %v; want %t", p.name, p.address, got, err, p.open)
			}
		})
	}
	all.Wait()
}

// handshake opens a TLS connection and reads from it, which is when TLS 1.3 reports a refused client.
func handshake(ctx context.Context, address string, config *tls.Config) error {
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	// A server that has refused us may close first; the read below gives its reason.
	_, _ = conn.Write([]byte("GET /version HTTP/1.0\r\n\r\n"))
	_, err = conn.Read(make([]byte, 1))
	return err
}

func wantNoChanges(t *testing.T, result kubetiertest.Result) {
	t.Helper()
	for _, change := range result.Changes {
		t.Errorf("unexpected change: %s", change)
	}
}

func nothingChangesOnItsOwn(t *testing.T, s *harness.Stack) {
	wantNoChanges(t, s.Up())
	s.Refresh()
	wantNoChanges(t, s.Preview())
}

func wantNoLeftovers(t *testing.T, l *labtest.Lab) {
	t.Helper()
	if left := l.With(t).Leftovers(); len(left) > 0 {
		t.Errorf("destroy left:\n%s", strings.Join(left, "\n"))
	}
}

func destroyLeavesNothing(t *testing.T, s *harness.Stack) {
	if len(s.Lab.Leftovers()) == 0 {
		t.Fatal("the lab sees no resources before the destroy")
	}
	s.Destroy()
	wantNoLeftovers(t, s.Lab)
}
