package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
)

// KillUp runs an update, and kills Pulumi and its plugins without warning once the condition holds. Another goroutine
// checks the condition at each event and every 10 ms. The test fails if the update ends before the condition holds.
func (s *Stack) KillUp(when func(sofar kubetiertest.Result) bool, opts ...optup.Option) kubetiertest.Result {
	s.t.Helper()
	var (
		latest   atomic.Pointer[kubetiertest.Result]
		watching sync.WaitGroup
		killed   bool
	)
	latest.Store(&kubetiertest.Result{})
	changed := make(chan struct{}, 1)
	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()
	watching.Go(func() {
		for ctx.Err() == nil && !killed {
			killed = when(*latest.Load()) && killUpdate()
			select {
			case <-changed:
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	result, err := s.Observe(func(r kubetiertest.Result) {
		latest.Store(&r)
		select {
		case changed <- struct{}{}:
		default:
		}
	}).TryUp(opts...)
	stop()
	watching.Wait()
	if !killed || err == nil {
		s.t.Fatalf("the update ended before it could be killed, with error: %v", err)
	}
	return result
}

// Recover does what Pulumi tells a user to do after a crash: `pulumi cancel` to release the lock, and an export
// and import to clear the pending operations. It does not refresh.
func (s *Stack) Recover() {
	s.t.Helper()
	if err := s.Auto.Cancel(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	state, err := s.Auto.Export(s.t.Context())
	if err == nil {
		err = s.Auto.Import(s.t.Context(), state)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// killUpdate kills the `pulumi up` that this process started, with its descendants, and reports whether there was one.
func killUpdate() bool {
	var tree []int
	for _, pid := range childrenOf([]int{os.Getpid()}) {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if args := strings.Split(string(line), "\x00"); filepath.Base(args[0]) == "pulumi" && slices.Contains(args, "up") {
			tree = append(tree, pid)
		}
	}
	// Plugins have process groups of their own. Stopping each generation first keeps it from forking or reacting.
	for generation := tree; len(generation) > 0; tree = append(tree, generation...) {
		signal(generation, syscall.SIGSTOP)
		generation = childrenOf(generation)
	}
	signal(tree, syscall.SIGKILL)
	return len(tree) > 0
}

func signal(pids []int, sig syscall.Signal) {
	for _, pid := range pids {
		// The process may have ended by itself.
		_ = syscall.Kill(pid, sig)
	}
}

func childrenOf(parents []int) (children []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		// The state and the parent follow the command's name, which may hold any character.
		var state string
		var parent int
		_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
		if err != nil || !slices.Contains(parents, parent) {
			continue
		}
		if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path))); err == nil {
			children = append(children, pid)
		}
	}
	return children
}

// Interrupt kills an update once it has printed the given text, and then recovers the stack for the next update.
func (s *Stack) Interrupt(at string, opts ...optup.Option) {
	s.t.Helper()
	s.KillUp(func(sofar kubetiertest.Result) bool { return sofar.Said(at) }, opts...)
	s.Recover()
}
