//go:build bench

package bench_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
)

// TestMeasureStream compares the write throughput of three members with and without deltas. It fails if deltas cost
// more than 5%, or if they leave a gap.
func TestMeasureStream(t *testing.T) {
	const leastRatio, round, warmUp = 0.95, 8 * time.Second, 3 * time.Second
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a", "b", "c").Delete("controlPlane").Set("etcd.backups.disableDeltas", true))
		writeRate(tier, warmUp)
		rates, streaming := map[bool][]float64{}, false
		// In this order a drift of the host's speed falls on both sides, and only every second round needs an update.
		for _, on := range []bool{false, true, true, false, false, true, true, false, false, true} {
			tier.Compact(tier.Revision())
			if on != streaming {
				setDeltas(tier, on)
				streaming = on
			}
			start := tier.Revision()
			rates[on] = append(rates[on], writeRate(tier, round))
			if on {
				tier.ExpectNoGapSince(start)
			} else if stored := tier.Catalog().UsableDeltas(tier.History(), start); len(stored) > 0 {
				t.Fatalf("deltas are disabled, but the tier stored %v", stored)
			}
		}
		on, off := middle(rates[true]), middle(rates[false])
		t.Logf("RESULT writes a second with deltas against without: %.0f against %.0f: ratio %.3f; the rounds had %.0f and %.0f",
			on, off, on/off, rates[true], rates[false])
		if on/off < leastRatio {
			t.Errorf("the ratio is below %.2f", leastRatio)
		}
	})
}

// setDeltas returns once every agent has the setting, and the stream runs if it is to.
func setDeltas(tier *etcdtier.Tier, on bool) {
	tier.Change(fmt.Sprint("deltas: ", on), tier.Config.Set("etcd.backups.disableDeltas", !on))
	for _, m := range tier.Machines(harness.Etcd) {
		has := func() bool {
			return strings.Contains(tier.Shell(m, "cat /etc/kubetier/pki/settings.json"), `"deltaMillis"`) == on
		}
		if !has() {
			// An agent fetches its settings when it starts, and after that only once a minute.
			tier.Shell(m, "systemctl restart kubetier-agent")
		}
		tier.Eventually("the new settings on "+m.ID, func(context.Context) error {
			if !has() {
				return fmt.Errorf("its deltas are still %t", !on)
			}
			return nil
		})
	}
	if on {
		tier.AwaitStream()
	}
}

// writeRate returns the writes a second of clients that each wait for one write before the next. The values are random,
// since deltas are compressed.
func writeRate(tier *etcdtier.Tier, span time.Duration) float64 {
	const clients, keysEach, valueSize = 16, 64, 1 << 10
	ctx, cancel := context.WithTimeout(tier.T.Context(), span+time.Minute)
	defer cancel()
	var acknowledged atomic.Int64
	var writers sync.WaitGroup
	start := time.Now()
	for client := range clients {
		writers.Go(func() {
			value := make([]byte, valueSize)
			for n := 0; time.Since(start) < span; n++ {
				_, _ = rand.Read(value) // It never fails.
				if _, err := tier.Client.Put(ctx, fmt.Sprintf("rate/%d/%d", client, n%keysEach), string(value)); err != nil {
					tier.T.Errorf("a write failed: %v", err)
					return
				}
				acknowledged.Add(1)
			}
		})
	}
	writers.Wait()
	return float64(acknowledged.Load()) / time.Since(start).Seconds()
}

// middle returns the median of an odd number of figures.
func middle(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }
