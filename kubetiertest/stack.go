// Package kubetiertest drives a stack of kubetier components from a Go test, through Pulumi's Automation API.
//
//	stack := kubetiertest.Open(t, "../infra", "test")
//	stack.Up()
//	stack.WaitForNodes(3)
//	_, err := stack.Etcd().Put(t.Context(), "key", "value")
//
// The stack is destroyed when the test ends, and a destroy that fails fails the test. Methods that return no error
// end the test if they fail.
package kubetiertest

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
)

// Stack is a Pulumi stack under test.
type Stack struct {
	// Auto is the Automation API's own handle, for config and anything else that this package leaves out.
	Auto *auto.Stack

	t       testing.TB
	under   []string
	observe func(Result)
	state   *state
}

// state is shared by all views of a stack.
type state struct {
	sync.Mutex
	// outputs is nil until they have been read after the last operation.
	outputs map[string]any
	// made is set while the stack may hold resources because of this test.
	made, keep bool
}

// Open selects or creates a stack of the Pulumi project in dir, and passes it to New.
func Open(t testing.TB, dir, name string, opts ...auto.LocalWorkspaceOption) *Stack {
	t.Helper()
	stack, err := auto.UpsertStackLocalSource(t.Context(), name, dir, opts...)
	if err != nil {
		t.Fatalf("open the stack %s in %s: %v", name, dir, err)
	}
	return New(t, stack)
}

// New takes charge of a stack, such as one with an inline program. If the test calls Up or TryUp, everything in the
// stack is destroyed when the test ends, so never pass one that you need.
func New(t testing.TB, stack auto.Stack) *Stack {
	s := &Stack{Auto: &stack, t: t, state: &state{}}
	t.Cleanup(func() {
		if !s.state.made || s.state.keep {
			return
		}
		if _, err := s.TryDestroy(); err != nil {
			t.Errorf("the stack %s still holds resources; run `pulumi destroy` on it: %v", stack.Name(), err)
		}
	})
	return s
}

// Keep leaves the stack's resources in place when the test ends.
func (s *Stack) Keep() {
	s.state.Lock()
	defer s.state.Unlock()
	s.state.keep = true
}

// With returns the same stack, reporting failures to a subtest.
func (s *Stack) With(t testing.TB) *Stack {
	view := *s
	view.t = t
	return &view
}

// Observe returns the same stack, whose operations call f with their result so far whenever it grows.
func (s *Stack) Observe(f func(Result)) *Stack {
	view := *s
	view.observe = f
	return &view
}

// Up runs `pulumi up`. The components wait until they work, so the cluster is ready when it returns.
func (s *Stack) Up(opts ...optup.Option) Result {
	s.t.Helper()
	return s.must(s.TryUp(opts...))
}

// TryUp is Up for an update that may fail. The error holds Pulumi's output.
func (s *Stack) TryUp(opts ...optup.Option) (Result, error) {
	s.t.Helper()
	s.setMade(true)
	// A test binary that times out runs no cleanup, so an update must give up in time for the destroy.
	ctx, cancel := s.until(2.0 / 3)
	defer cancel()
	return s.run("up", func(stream chan<- events.EngineEvent) error {
		_, err := s.Auto.Up(ctx, append([]optup.Option{optup.EventStreams(stream)}, opts...)...)
		return err
	})
}

// Preview runs `pulumi preview`.
func (s *Stack) Preview(opts ...optpreview.Option) Result {
	s.t.Helper()
	return s.must(s.TryPreview(opts...))
}

// TryPreview is Preview for a program that may be refused.
func (s *Stack) TryPreview(opts ...optpreview.Option) (Result, error) {
	s.t.Helper()
	ctx, cancel := s.until(2.0 / 3)
	defer cancel()
	return s.run("preview", func(stream chan<- events.EngineEvent) error {
		_, err := s.Auto.Preview(ctx, append([]optpreview.Option{optpreview.EventStreams(stream)}, opts...)...)
		return err
	})
}

// Refresh runs `pulumi refresh`.
func (s *Stack) Refresh(opts ...optrefresh.Option) Result {
	s.t.Helper()
	ctx, cancel := s.until(2.0 / 3)
	defer cancel()
	return s.must(s.run("refresh", func(stream chan<- events.EngineEvent) error {
		_, err := s.Auto.Refresh(ctx, append([]optrefresh.Option{optrefresh.EventStreams(stream)}, opts...)...)
		return err
	}))
}

// Destroy runs `pulumi destroy` before the test ends.
func (s *Stack) Destroy(opts ...optdestroy.Option) Result {
	s.t.Helper()
	return s.must(s.TryDestroy(opts...))
}

// TryDestroy is Destroy for a destroy that may fail.
func (s *Stack) TryDestroy(opts ...optdestroy.Option) (Result, error) {
	s.t.Helper()
	ctx, cancel := s.until(0.95)
	defer cancel()
	result, err := s.run("destroy", func(stream chan<- events.EngineEvent) error {
		_, err := s.Auto.Destroy(ctx, append([]optdestroy.Option{optdestroy.EventStreams(stream)}, opts...)...)
		return err
	})
	// Options can limit a destroy to a part of the stack.
	if err == nil && len(opts) == 0 {
		s.setMade(false)
	}
	return result, err
}

func (s *Stack) setMade(made bool) {
	s.state.Lock()
	defer s.state.Unlock()
	s.state.made = made
}

// until returns a context that lasts for a share of the time left before `go test -timeout`.
// It does not derive from the test's context, which has ended by the time that cleanups run.
func (s *Stack) until(share float64) (context.Context, context.CancelFunc) {
	if t, ok := s.t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := t.Deadline(); ok {
			return context.WithTimeout(context.Background(), time.Duration(share*float64(time.Until(deadline))))
		}
	}
	return context.WithCancel(context.Background())
}

func (s *Stack) must(result Result, err error) Result {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

// run collects the events of one operation, logging each status line as it comes.
func (s *Stack) run(name string, operation func(chan<- events.EngineEvent) error) (Result, error) {
	s.t.Helper()
	start := time.Now()
	stream, done := make(chan events.EngineEvent), make(chan error, 1)
	go func(stream chan<- events.EngineEvent) { done <- operation(stream) }(stream)
	var result Result
	for {
		select {
		case event, open := <-stream:
			// The stream is never closed if Pulumi fails before its first event, so its end is not waited for.
			if !open {
				stream = nil
				continue
			}
			seen := len(result.Messages)
			if !result.add(event) {
				continue
			}
			for _, message := range result.Messages[seen:] {
				// Pulumi says this of each such plugin in every operation.
				if !strings.Contains(message.Text, " from $PATH at ") {
					s.t.Logf("%s, %.0f s: %s", name, time.Since(start).Seconds(), message)
				}
			}
			if s.observe != nil {
				s.observe(result)
			}
		case err := <-done:
			s.state.Lock()
			s.state.outputs = nil
			s.state.Unlock()
			result.Duration = time.Since(start)
			s.t.Logf("%s ended after %.0f s with %d changes", name, result.Duration.Seconds(), len(result.Changes))
			return result, err
		}
	}
}
