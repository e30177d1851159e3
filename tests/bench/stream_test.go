//go:build bench

package bench_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/load"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
)

// TestMeasureStream compares the write throughput of three members with and without deltas, through the Kubernetes API
// and straight to etcd. It fails if deltas leave a gap, or cost the API more than 5%. Straight to etcd, the lab's cores
// are the limit, so that figure also pays for the emulation of S3 and is only reported.
func TestMeasureStream(t *testing.T) {
	const leastRatio, pairs, round = 0.95, 9, 6 * time.Second
	const throughAPI, straight = "through the API", "straight to etcd"
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a", "b", "c").Set("etcd.backups.disableDeltas", true))
		config := tier.RESTConfig()
		config.QPS = -1
		stores := map[string]load.Store{throughAPI: load.Kubernetes(t, config), straight: load.Etcd(tier.Client)}
		rates, streaming := map[string]map[bool][]float64{throughAPI: {}, straight: {}}, false
		for _, store := range stores {
			writeRate(t, store, round)
		}
		for turn := range 2 * pairs {
			tier.Compact(tier.Revision())
			// In the order off, on, on, off, a drift of the host's speed falls on both sides, and every second turn needs no update.
			if on := turn%4 == 1 || turn%4 == 2; on != streaming {
				setDeltas(tier, on)
				streaming = on
			}
			start := tier.Revision()
			for _, way := range []string{throughAPI, straight} {
				rates[way][streaming] = append(rates[way][streaming], writeRate(t, stores[way], round))
			}
			if streaming {
				tier.ExpectNoGapSince(start)
			} else if stored := tier.Catalog().UsableDeltas(tier.History(), start); len(stored) > 0 {
				t.Fatalf("deltas are disabled, but the tier stored %v", stored)
			}
		}
		for way, rate := range rates {
			var ratios []float64
			for pair := range pairs {
				ratios = append(ratios, rate[true][pair]/rate[false][pair])
			}
			t.Logf("RESULT writes a second %s: %.0f with deltas, %.0f without; the pairs have the median ratio %.3f, of %.2f",
				way, middle(rate[true]), middle(rate[false]), middle(ratios), ratios)
			if way == throughAPI && middle(ratios) < leastRatio {
				t.Errorf("the ratio %s is below %.2f", way, leastRatio)
			}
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

// writeRate returns the writes a second of clients that each wait for one write before the next. The values are 1 KiB of random text,
// since deltas are compressed.
func writeRate(t *testing.T, store load.Store, span time.Duration) float64 {
	const clients, keysEach, valueSize = 16, 64, 768
	ctx, cancel := context.WithTimeout(t.Context(), span+time.Minute)
	defer cancel()
	var acknowledged atomic.Int64
	var writers sync.WaitGroup
	start := time.Now()
	for client := range clients {
		writers.Go(func() {
			value := make([]byte, valueSize)
			for n := 0; time.Since(start) < span; n++ {
				_, _ = rand.Read(value) // It never fails.
				if _, err := store.Put(ctx, fmt.Sprintf("rate-%d-%d", client, n%keysEach), base64.StdEncoding.EncodeToString(value)); err != nil {
					t.Errorf("a write failed: %v", err)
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
