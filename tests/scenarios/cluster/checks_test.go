package cluster_test

import (
	"context"
	"crypto/tls"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
)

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
	return harness.KubectlJSON[corev1.Pod](t, s, "-n", namespace, "run", "probe", "--image=example.test/app:1",
		"--image-pull-policy=IfNotPresent", "--dry-run=server")
}

func machineConfigsAreValid(t *testing.T, s *harness.Stack) {
	for _, m := range harness.TalosMachines(s) {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(harness.MachineConfig(t, s, m)), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command("talosctl", "validate", "--mode", "cloud", "--strict", "--config", path).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "is valid for cloud mode") {
			t.Errorf("%s: %v\n%s", m.Tags["Name"], err, out)
		}
	}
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

func nothingChangesOnItsOwn(t *testing.T, s *harness.Stack) {
	expect.NoChanges(t, s.Up())
	s.Refresh()
	expect.NoChanges(t, s.Preview())
}

func destroyLeavesNothing(t *testing.T, s *harness.Stack) {
	if len(s.Lab.Leftovers()) == 0 {
		t.Fatal("the lab sees no resources before the destroy")
	}
	s.Destroy()
	expect.NoLeftovers(t, s.Lab)
}
