//go:build bench

package bench_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
)

const (
	// agentLimit is the most memory that an agent may have, in MB, whatever the size of the database.
	agentLimit = 100
	// noise is how much a figure may outgrow the data, since each comes from one run and memory is sampled.
	noise = 1.2
)

// operation is an update whose time is taken between two of the moments that timed knows, so that boots are left out.
type operation struct {
	name, from, to string
	run            func(tier *etcdtier.Tier, round int)
}

// The restore from a disk comes before the others that change members, while the log still holds the writes of the fill.
var operations = []operation{
	// A new key makes `up` store a snapshot and read it back, and do nothing else.
	{"snapshot", "taking a snapshot", "reconciled", func(tier *etcdtier.Tier, round int) {
		tier.Change("snapshot", tier.Config.Set("etcd.backups.kmsKeyArn", fmt.Sprint("arn:aws:kms:eu-west-1:123456789012:key/", round)))
	}},
	{"restore from a disk", "verifying", "reconciled", func(tier *etcdtier.Tier, round int) {
		// A tier that has a quorum refuses this restore.
		tier.Lab.Terminate(tier.Machine(harness.Etcd, "b").ID)
		tier.Lab.Terminate(tier.Machine(harness.Etcd, "c").ID)
		tier.Restore(tier.Config.Set("etcd.restoreFrom", fmt.Sprint("survivor #", round)))
	}},
	{"roll", "added the learner", "every member votes", func(tier *etcdtier.Tier, round int) {
		tier.Change("roll", tier.Config.Set("etcd.generation", round))
	}},
	{"restore from a snapshot", "verifying", "reconciled", func(tier *etcdtier.Tier, round int) {
		tier.Restore(tier.Config.Set("etcd.restoreFrom", fmt.Sprint("latest #", round)))
	}},
	{"restore to a revision", "verifying", "reconciled", func(tier *etcdtier.Tier, _ int) {
		tier.Restore(tier.Config.Set("etcd.restoreFrom", fmt.Sprint("revision ", tier.AwaitStream().Last)))
	}},
}

// cost is what an operation took on a database of some size. Sizes are in MB.
type cost struct {
	database, seconds float64
	peaks
}

// TestMeasureDatabaseSizes reports the time and the peak memory of a snapshot, a roll and three restores, on three members.
// It fails if an agent passes its limit, or if a figure grows faster than the data. BENCH_SIZES_MB replaces the sizes.
func TestMeasureDatabaseSizes(t *testing.T) {
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		// A drill's programs would count as children of whichever operation it met.
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a", "b", "c").Delete("controlPlane").SetYAML("etcd.backups", "{interval: 24h, disableDrills: true}"))
		earlier := map[string]cost{}
		for round, size := range strings.Fields(cmp.Or(os.Getenv("BENCH_SIZES_MB"), "100 1000")) {
			database := fillTo(tier, harness.Must(strconv.ParseFloat(size, 64))(t))
			tier.Put("round", size)
			for _, op := range operations {
				var times map[string]time.Duration
				used := cost{database: database, peaks: peaksDuring(t, func() { times = timed(tier, func() { op.run(tier, round) }) })}
				if times[op.from] == 0 || times[op.to] == 0 {
					t.Fatalf("the %s did not say both %q and %q: %v", op.name, op.from, op.to, times)
				}
				used.seconds = (times[op.to] - times[op.from]).Seconds()
				tier.CheckValue("round", size)
				t.Logf("RESULT %s at %.0f MB: %.1f s of an up of %s; peak MB: agent %.0f, its children %.0f, plugin %.0f",
					op.name, database, used.seconds, times["end"], used.agent, used.children, used.plugin)
				if used.agent > agentLimit {
					t.Errorf("in the %s at %.0f MB, an agent had %.0f MB; the limit is %d", op.name, database, used.agent, agentLimit)
				}
				if before, ok := earlier[op.name]; ok {
					checkGrowth(t, op.name, before, used)
				}
				earlier[op.name] = used
			}
		}
	})
}

func checkGrowth(t *testing.T, name string, small, large cost) {
	data := large.database / small.database
	for figure, pair := range map[string][2]float64{
		"time":                           {small.seconds, large.seconds},
		"memory of the agent":            {small.agent, large.agent},
		"memory of the agent's children": {small.children, large.children},
		"memory of the plugin":           {small.plugin, large.plugin},
	} {
		// On a small database, a child can start and end between two samples.
		if pair[0] > 0 && pair[1] > pair[0]*data*noise {
			t.Errorf("in the %s, the %s went from %.1f to %.1f, though the data grew only %.1f times", name, figure, pair[0], pair[1], data)
		}
	}
}

// fillTo writes random values of 10 KiB until the database has a size in MB, and returns the size that it has then.
func fillTo(tier *etcdtier.Tier, want float64) (size float64) {
	const writers, each = 16, 16
	leader := harness.Endpoint(tier.Pick(true))
	for {
		tier.Eventually("the database's size", func(ctx context.Context) error {
			status, err := tier.Client.Status(ctx, leader)
			if err == nil {
				size = float64(status.DbSize) / 1e6
			}
			return err
		})
		if size >= want {
			return size
		}
		var batch sync.WaitGroup
		errs := make([]error, writers)
		for w := range writers {
			batch.Go(func() {
				value := make([]byte, 10<<10)
				for i := 0; i < each && errs[w] == nil; i++ {
					_, _ = rand.Read(value) // It never fails.
					_, errs[w] = tier.Client.Put(tier.T.Context(), "fill/"+rand.Text(), string(value))
				}
			})
		}
		batch.Wait()
		if err := cmp.Or(errs...); err != nil {
			tier.T.Logf("a write of the fill failed: %v", err)
			// This ends the test unless the tier takes writes again.
			tier.Put("fill/retry", "")
		}
	}
}
