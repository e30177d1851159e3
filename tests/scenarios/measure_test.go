//go:build bench

package scenarios_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/load"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

func init() { measuring, thorough = true, true }

// TestMeasureEtcd reports speeds and availability. It fails when data is lost, or a roll fails over 0.1% of writes. Run it on an idle machine.
func TestMeasureEtcd(t *testing.T) {
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, tierConfig(t, "a", "b", "c"))

		e.loads = []*load.Load{e.LoadKubernetes(load.Options{Rate: 90})}
		times := e.timed(func() { e.apply("roll", e.config.Set("etcd.disk.size", 60)) })
		report := e.stopLoad()
		if report.FailedShare() > 0.001 {
			t.Errorf("the roll failed too many writes: %s", report)
		}
		t.Logf("RESULT roll of 3: first learner after %s, all voting %s later, done after %s; %s",
			times["added the learner"], times["every member votes"]-times["added the learner"], times["end"], report)

		for _, kind := range slices.Sorted(maps.Keys(outages)) {
			for _, leader := range []bool{true, false} {
				var gaps []time.Duration
				for range 2 {
					e.loads = []*load.Load{e.LoadKubernetes(load.Options{Rate: 30})}
					e.outage(kind, e.pick(leader))
					gaps = append(gaps, e.stopLoad().LongestGap.Round(10*time.Millisecond))
				}
				t.Logf("RESULT %s, leader %t: no API write succeeded for %v", kind, leader, gaps)
			}
		}

		for _, m := range e.Machines(harness.Etcd) {
			l.Terminate(m.ID)
		}
		times = e.timed(func() { e.restore(e.config.Set("etcd.restoreFrom", "latest")) })
		t.Logf("RESULT restore on new machines: machines ready after %s, all voting %s later, done after %s",
			times["verifying"], times["every member votes"]-times["verifying"], times["end"])
	})
}

// timed returns how long after the start an update first said each of the things that the figures need.
func (e *liveTier) timed(update func()) map[string]time.Duration {
	start, times, plain := time.Now(), map[string]time.Duration{}, e.Stack.Stack
	since := func() time.Duration { return time.Since(start).Round(100 * time.Millisecond) }
	e.Stack.Stack = plain.Observe(func(sofar kubetiertest.Result) {
		for _, text := range []string{"added the learner", "verifying", "every member votes"} {
			if times[text] == 0 && sofar.Said(text) {
				times[text] = since()
			}
		}
	})
	update()
	e.Stack.Stack, times["end"] = plain, since()
	return times
}

// TestMeasureRolls compares the roll of a tier of five with that of one.
func TestMeasureRolls(t *testing.T) {
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, tierConfig(t, "a").Delete("controlPlane"))
		one := e.apply("roll of 1", e.config.Set("etcd.disk.size", 60)).Duration.Seconds()
		e.apply("grow", withMembers(e.config, "a", "b", "c", "d", "e"))
		five := e.apply("roll of 5", e.config.Set("etcd.disk.size", 70)).Duration.Seconds()
		t.Logf("RESULT roll of 5 against 1: %.1f s against %.1f s: ratio %.2f", five, one, five/one)
	})
}
