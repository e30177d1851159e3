// Package harness holds what scenarios share: the example program as a stack in a lab, edits to its config,
// load on it, and a way to kill Pulumi in the middle of an update.
package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

// InstanceType is the Pulumi type of a machine, for Result.Of.
const InstanceType = "aws:ec2/instance:Instance"

// The values of a machine's kubetier:tier tag.
const (
	Etcd         = "etcd"
	ControlPlane = "control-plane"
	Worker       = "worker"
)

// Stack is a stack in a lab.
type Stack struct {
	*kubetiertest.Stack
	Lab *labtest.Lab

	t testing.TB
}

// Example opens the example program with a config, and does not bring it up. The stack is not destroyed when the
// test ends, since the whole lab goes then.
func Example(t testing.TB, l *labtest.Lab, config Config) *Stack {
	t.Helper()
	stack := kubetiertest.Open(t, l.With(t).Project(config.YAML()), labtest.Stack)
	stack.Keep()
	return Wrap(t, l, stack)
}

// Wrap makes a Stack for any program whose outputs have the same names as the example's.
func Wrap(t testing.TB, l *labtest.Lab, stack *kubetiertest.Stack) *Stack {
	return &Stack{Stack: stack.With(t), Lab: l.With(t), t: t}
}

// With returns the same stack, reporting failures to a subtest.
func (s *Stack) With(t testing.TB) *Stack { return Wrap(t, s.Lab, s.Stack) }

// Configure replaces the example's config for the operations that follow.
func (s *Stack) Configure(config Config) *Stack {
	s.t.Helper()
	s.Lab.Project(config.YAML())
	return s
}

// Apply is Configure, then Up.
func (s *Stack) Apply(config Config, opts ...optup.Option) kubetiertest.Result {
	s.t.Helper()
	return s.Configure(config).Up(opts...)
}

// Machines returns a tier's machines that are not terminated.
func (s *Stack) Machines(tier string) []labtest.Machine {
	s.t.Helper()
	return s.Lab.Machines("kubetier:tier", tier)
}

// Machine returns the one machine of a tier that has a node key.
func (s *Stack) Machine(tier, key string) labtest.Machine {
	s.t.Helper()
	return s.Lab.Machine("kubetier:tier", tier, "kubetier:node", key)
}

// Kubectl runs kubectl with the output kubeconfig, and returns what it printed.
func (s *Stack) Kubectl(args ...string) string {
	s.t.Helper()
	return s.must(s.TryKubectl(args...))
}

// Create is `kubectl create` for a test's own objects. It tries until they exist, since an election can fail any one write.
func (s *Stack) Create(args ...string) {
	s.t.Helper()
	s.Eventually(fmt.Sprint("kubectl create ", args), func(context.Context) error {
		_, err := s.TryKubectl(append([]string{"create"}, args...)...)
		if err != nil && strings.Contains(err.Error(), "already exists") {
			return nil
		}
		return err
	})
}

// TryKubectl is Kubectl for a command that may fail. The error holds kubectl's message.
func (s *Stack) TryKubectl(args ...string) (string, error) {
	s.t.Helper()
	return s.try("kubectl", append([]string{"--kubeconfig", s.File("kubeconfig")}, args...))
}

// Talosctl runs a talosctl command that only reads, with the output talosconfig, and returns what it printed. It waits
// for an answer: a worker's Talos API may start after its Node has registered, which is all that `up` promises.
func (s *Stack) Talosctl(args ...string) (out string) {
	s.t.Helper()
	s.Eventually("the Talos API", func(context.Context) (err error) {
		out, err = s.TryTalosctl(args...)
		return err
	})
	return out
}

// TryTalosctl runs talosctl once, with the output talosconfig. The error holds its message.
func (s *Stack) TryTalosctl(args ...string) (string, error) {
	s.t.Helper()
	return s.try("talosctl", append([]string{"--talosconfig", s.File("talosconfig")}, args...))
}

// File writes an output to a file, and returns its path.
func (s *Stack) File(output string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), output)
	if err := os.WriteFile(path, []byte(s.Text(output)), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s *Stack) try(name string, args []string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, out, stderr.String())
	}
	return string(out), err
}

func (s *Stack) must(out string, err error) string {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
	return out
}

// Eventually is kubetiertest.Eventually for this stack's test.
func (s *Stack) Eventually(what string, check func(ctx context.Context) error) {
	s.t.Helper()
	kubetiertest.Eventually(s.t, what, check)
}
