// Package turns decides when each scenario may start its lab. Go runs each area's package in a process of its own, so
// the processes of one `go test` share a queue in a file. The -parallel flag limits the scenarios of all of them together.
package turns

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

const (
	// packagesVariable says how many packages `go test` runs side by side. No scenario starts until all of them have
	// queued theirs, or else the package that was linked first would take every turn.
	packagesVariable = "SCENARIO_PACKAGES"
	// timeoutVariable limits each scenario, counted from the start of its turn. It is meant for `go test -timeout 0`,
	// because Go's own limit also counts the time in the queue.
	timeoutVariable = "SCENARIO_TIMEOUT"

	// longestStart bounds the wait for the other packages, since one that does not compile never arrives.
	longestStart = 3 * time.Minute
	pollInterval = 250 * time.Millisecond
)

// Main sets these.
var (
	atOnce, packages int
	timeout          time.Duration
)

// Main is the TestMain of a package whose tests call Wait.
func Main(m *testing.M) {
	flag.Parse()
	atOnce = flag.Lookup("test.parallel").Value.(flag.Getter).Get().(int)
	// Go's own slots would fill with scenarios that wait for their turn.
	check(flag.Set("test.parallel", "100"))

	var err error
	packages, err = strconv.Atoi(cmp.Or(os.Getenv(packagesVariable), "1"))
	check(err)
	timeout, err = time.ParseDuration(cmp.Or(os.Getenv(timeoutVariable), "0"))
	check(err)
	if labtest.Inside() && timeout > 0 {
		check(flag.Set("test.timeout", timeout.String()))
	}

	m.Run()
	if queues() {
		// The flags may have selected none of this package's scenarios, and the other packages must not wait for it.
		check(update(func(q *queue) { q.arrive(os.Getpid()) }))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// queues reports whether this process takes part in the queue. One inside a lab runs in its parent's turn.
func queues() bool { return !testing.Short() && !labtest.Inside() }

// Wait is t.Parallel for a scenario. It returns when it is the scenario's turn, which lasts until the test ends.
func Wait(t *testing.T) {
	t.Helper()
	if !queues() {
		t.Parallel()
		return
	}
	change := func(edit func(*queue)) {
		if err := update(edit); err != nil {
			t.Fatalf("the queue of scenarios: %v", err)
		}
	}
	own := scenario{Name: t.Name(), PID: os.Getpid()}
	change(func(q *queue) { q.add(own) })
	t.Cleanup(func() { change(func(q *queue) { q.remove(own) }) })

	// Every scenario of this package is in the queue by the time that t.Parallel returns.
	t.Parallel()
	queued, poll := time.Now(), time.Tick(pollInterval)
	for started := false; !started; <-poll {
		change(func(q *queue) {
			q.arrive(own.PID)
			if len(q.Arrived) >= packages || time.Since(queued) > longestStart {
				q.admit(atOnce)
			}
			started = q.isRunning(own)
		})
	}
	t.Logf("waited %.0f s for a turn", time.Since(queued).Seconds())

	if timeout > 0 {
		// The process in the lab times out first, which leaves time to print the machines' consoles.
		limit := time.AfterFunc(timeout*11/10, func() { panic(fmt.Sprintf("%s has run for longer than %s", own.Name, timeout)) })
		t.Cleanup(func() { limit.Stop() })
	}
}
