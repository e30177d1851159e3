package kubetiertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
)

// fakeCLI records Pulumi commands and fails the chosen ones. The scenarios use this package on the real CLI.
type fakeCLI struct {
	fail, calls []string
}

func (*fakeCLI) Version() semver.Version { return semver.MustParse("3.280.0") }

func (f *fakeCLI) Run(_ context.Context, _ string, _ io.Reader, _, _ []io.Writer, _ []string, args ...string) (string, string, int, error) {
	f.calls = append(f.calls, args[0])
	switch {
	case slices.Contains(f.fail, args[0]):
		return "", "DependencyViolation", 1, errors.New("exit status 1")
	case slices.Contains(args, "history"):
		return "[]", "", 0, nil
	default:
		return `{"blue": {"endpoints": ["a", "b"]}}`, "", 0, nil
	}
}

// recorder stands for a user's test, so that its failures can be examined.
type recorder struct {
	testing.TB
	failures []string
	cleanups []func()
}

func (r *recorder) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }
func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}
func (r *recorder) Fatalf(format string, args ...any) { r.Errorf(format, args...); runtime.Goexit() }
func (r *recorder) Fatal(args ...any)                 { r.Fatalf("%s", fmt.Sprint(args...)) }

// failuresOf runs a test to its end, cleanups included.
func failuresOf(t *testing.T, test func(testing.TB)) string {
	r := &recorder{TB: t}
	done := make(chan struct{})
	go func() {
		defer close(done)
		test(r)
	}()
	<-done
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return strings.Join(r.failures, "\n")
}

func TestCleanup(t *testing.T) {
	for _, tc := range []struct {
		name, fail string
		body       func(*Stack)
		destroys   int
		failure    string
	}{
		{"destroys after an update", "", func(s *Stack) { s.Up() }, 1, ""},
		{"destroys after a failed update", "up", func(s *Stack) { s.Up() }, 1, "DependencyViolation"},
		{"reports a failed destroy", "destroy", func(s *Stack) { s.Up() }, 1, "still holds resources"},
		{"does not destroy twice", "", func(s *Stack) { s.Up(); s.Destroy() }, 1, ""},
		{"leaves a kept stack", "", func(s *Stack) { s.Keep(); s.Up() }, 0, ""},
		{"leaves a stack that was only read", "", func(s *Stack) { s.Output("blue") }, 0, ""},
		{"names a missing output", "", func(s *Stack) { s.Under("blue").Kubernetes() }, 0, `no output blue.kubeconfig, only ["endpoints"]`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cli := &fakeCLI{fail: []string{tc.fail}}
			got := failuresOf(t, func(t testing.TB) { tc.body(Open(t, t.TempDir(), "test", auto.Pulumi(cli))) })
			if !strings.Contains(got, tc.failure) || tc.failure == "" && got != "" {
				t.Errorf("the test's failures are %q, want %q", got, tc.failure)
			}
			if got := strings.Count(strings.Join(cli.calls, " "), "destroy"); got != tc.destroys {
				t.Errorf("ran %q, want %d destroys", cli.calls, tc.destroys)
			}
		})
	}
}

func TestEventuallyGivesUpWithTheLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got := failuresOf(t, func(t testing.TB) {
			Eventually(t, "an answer", func(ctx context.Context) error { <-ctx.Done(); return errors.New("silence") })
		})
		if got != "waited 5m0s for an answer: silence" || time.Since(start) < patience {
			t.Errorf("got %q after %s", got, time.Since(start))
		}
	})
}
