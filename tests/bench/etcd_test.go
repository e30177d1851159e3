//go:build bench

package bench_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/load"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
)

// TestMeasureEtcd reports speeds and availability. It fails when data is lost, or a roll fails over 0.1% of writes. Run it on an idle machine.
func TestMeasureEtcd(t *testing.T) {
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a", "b", "c"))

		tier.Loads = []*load.Load{tier.LoadKubernetes(load.Options{Rate: 90})}
		times := timed(tier, func() { tier.Change("roll", tier.Config.Set("etcd.disk.size", 60)) })
		report := tier.StopLoad()
		if report.FailedShare() > 0.001 {
			t.Errorf("the roll failed too many writes: %s", report)
		}
		t.Logf("RESULT roll of 3: first learner after %s, all voting %s later, done after %s; %s",
			times["added the learner"], times["every member votes"]-times["added the learner"], times["end"], report)

		for _, kind := range slices.Sorted(maps.Keys(etcdtier.Outages)) {
			for _, leader := range []bool{true, false} {
				var gaps []time.Duration
				for range 2 {
					tier.Loads = []*load.Load{tier.LoadKubernetes(load.Options{Rate: 30})}
					tier.Outage(kind, tier.Pick(leader))
					gaps = append(gaps, tier.StopLoad().LongestGap.Round(10*time.Millisecond))
				}
				t.Logf("RESULT %s, leader %t: no API write succeeded for %v", kind, leader, gaps)
			}
		}

		for _, m := range tier.Machines(harness.Etcd) {
			l.Terminate(m.ID)
		}
		times = timed(tier, func() { tier.Restore(tier.Config.Set("etcd.restoreFrom", "latest")) })
		t.Logf("RESULT restore on new machines: machines ready after %s, all voting %s later, done after %s",
			times["verifying"], times["every member votes"]-times["verifying"], times["end"])
	})
}

// timed returns how long after the start an update first said each of the things that the figures need.
func timed(tier *etcdtier.Tier, update func()) map[string]time.Duration {
	start, times, plain := time.Now(), map[string]time.Duration{}, tier.Stack.Stack
	since := func() time.Duration { return time.Since(start).Round(100 * time.Millisecond) }
	tier.Stack.Stack = plain.Observe(func(sofar kubetiertest.Result) {
		for _, text := range []string{"taking a snapshot", "added the learner", "verifying", "every member votes"} {
			if times[text] == 0 && sofar.Said(text) {
				times[text] = since()
			}
		}
		if done := (kubetiertest.Result{Changes: sofar.Done}); times["reconciled"] == 0 && len(done.Of("kubetier:internal:EtcdMembership")) > 0 {
			times["reconciled"] = since()
		}
	})
	update()
	tier.Stack.Stack, times["end"] = plain, since()
	return times
}

// TestMeasureRolls compares the roll of a tier of five with that of one.
func TestMeasureRolls(t *testing.T) {
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a").Delete("controlPlane"))
		one := tier.Change("roll of 1", tier.Config.Set("etcd.disk.size", 60)).Duration.Seconds()
		tier.Change("grow", etcdtier.WithMembers(tier.Config, "a", "b", "c", "d", "e"))
		five := tier.Change("roll of 5", tier.Config.Set("etcd.disk.size", 70)).Duration.Seconds()
		t.Logf("RESULT roll of 5 against 1: %.1f s against %.1f s: ratio %.2f", five, one, five/one)
	})
}
