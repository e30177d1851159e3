//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
)

// TestMeasureScale compares the example with a flat program of the same AWS resources: as it is, and with 50 and 500 workers.
// The lab cannot run so many, so the state is given copies of one.
func TestMeasureScale(t *testing.T) {
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		withWorkers := func(count int) harness.Config {
			nodes := map[string]any{}
			for n := range count {
				nodes[harness.WorkerKey(n)] = map[string]any{"zone": "eu-west-1a"}
			}
			return harness.ExampleConfig(t).Set("etcd.backups.deleteOnDestroy", true).Set("controlPlane.podCidr", "10.244.0.0/14").
				Set("workerGroups.general.nodes", nodes)
		}
		s := harness.Example(t, l, withWorkers(2))
		up := s.Up()
		// settle brings a state in line with the program. The file backend would write all of it after each step.
		settle := func() {
			s.Auto.Workspace().SetEnvVar("PULUMI_SKIP_CHECKPOINTS", "true")
			defer s.Auto.Workspace().UnsetEnvVar("PULUMI_SKIP_CHECKPOINTS")
			s.Up()
		}
		settle()
		state := s.State()
		compare := func(what string, ours, theirs time.Duration) {
			t.Logf("RESULT %s: %.1f s against %.1f s: ratio %.2f", what, ours.Seconds(), theirs.Seconds(), ours.Seconds()/theirs.Seconds())
		}
		idle := func(result kubetiertest.Result) time.Duration {
			expect.NoChanges(t, result)
			return result.Duration
		}

		var previews []time.Duration
		for _, count := range []int{50, 500} {
			s.Configure(withWorkers(count)).SetState(s.WithWorkers(state, 2, count))
			settle()
			ours, all := peakMemory(func() { previews = append(previews, idle(s.Preview())) })
			t.Logf("RESULT peak MiB in a preview of %d workers: %d in our processes, %d in all", count, ours, all)
		}
		compare("preview of 500 workers against 50", previews[1], previews[0])
		noChange := idle(s.Up())
		program, flat := harness.Flat(s.State())
		s.SetState(flat)
		s.Auto.Workspace().SetProgram(program)
		settle()
		compare("preview of 500 workers against flat", previews[1], idle(s.Preview()))
		compare("no-change up of 500 workers against flat", noChange, idle(s.Up()))

		s.SetState(state)
		s.Destroy()
		program, flat = harness.Flat(state)
		s.Auto.Workspace().SetProgram(program)
		compare(fmt.Sprintf("up of the example against %d flat resources", len(flat.Resources)-2), up.Duration, s.Up().Duration)
	})
}

var peakResident = regexp.MustCompile(`(?s)^Name:\s+(pulumi\S*|example|terraform\S*)\n.*RssAnon:\s+(\d+)`)

// peakMemory adds up the most memory, in MiB, that each process had while do ran: ours, and all of Pulumi's.
// It leaves out mapped program files, which the processes share.
func peakMemory(do func()) (ours, all int) {
	peaks, own, done := map[string]int{}, map[string]bool{}, make(chan struct{})
	go func() { defer close(done); do() }()
	for samples := time.Tick(250 * time.Millisecond); ; {
		select {
		case <-done:
			for process, mib := range peaks {
				if all += mib; own[process] {
					ours += mib
				}
			}
			return ours, all
		case <-samples:
		}
		processes, _ := filepath.Glob("/proc/[0-9]*")
		for _, process := range processes {
			status, _ := os.ReadFile(process + "/status") // It may have ended.
			if match := peakResident.FindSubmatch(status); match != nil {
				program, _ := os.Readlink(process + "/exe")
				kib, _ := strconv.Atoi(string(match[2]))
				peaks[process] = max(peaks[process], kib>>10)
				own[process] = own[process] || slices.Contains([]string{"example", "pulumi-resource-kubetier"}, filepath.Base(program))
			}
		}
	}
}
