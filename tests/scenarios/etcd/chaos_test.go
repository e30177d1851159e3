//go:build chaos

package etcd_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
)

type fault struct {
	name   string
	inject func(tier *etcdtier.Tier, random *rand.Rand)
}

// matrix is every fault against the leader and against a follower, and a kill at every step of a swap.
func matrix() (faults []fault) {
	for role, leader := range map[string]bool{"leader": true, "follower": false} {
		for kind := range etcdtier.Outages {
			outage := fault{role + " " + kind, func(tier *etcdtier.Tier, _ *rand.Rand) { tier.Outage(kind, tier.Pick(leader)) }}
			faults = append(faults, slices.Repeat([]fault{outage}, 7)...)
		}
		for kind, script := range etcdtier.DiskFaults {
			faults = append(faults, fault{role + "'s disk " + kind, func(tier *etcdtier.Tier, _ *rand.Rand) {
				tier.Shell(tier.Pick(leader), script)
				tier.Heal(kind)
			}})
		}
		faults = append(faults, fault{role + " terminated", func(tier *etcdtier.Tier, _ *rand.Rand) {
			tier.Lab.Terminate(tier.Pick(leader).ID)
			tier.Heal("terminated")
		}})
	}
	for _, step := range etcdtier.SwapSteps {
		faults = append(faults, fault{"Pulumi killed at " + step, func(tier *etcdtier.Tier, random *rand.Rand) {
			// Replacing the leader's machine passes through every step. Half the time, the operator undoes the edit.
			before := tier.Config
			tier.KillAt(before.Set("etcd.nodes."+tier.Pick(true).Tags["kubetier:node"]+".disk.size", 51+random.IntN(10000)), step)
			tier.Change("after the kill", []harness.Config{tier.Config, before}[random.IntN(2)])
		}})
	}
	faults = append(faults, fault{"a learner that never catches up", starveLearner})
	slices.SortStableFunc(faults, func(a, b fault) int { return slices.Compare([]byte(a.name), []byte(b.name)) })
	return faults
}

// starveLearner cuts a new machine off from the leader alone, so that it joins and then receives nothing.
func starveLearner(tier *etcdtier.Tier, _ *rand.Rand) {
	voters, _ := tier.Voters()
	leader, old := tier.Pick(true), tier.Machines(harness.Etcd)
	change := tier.Config.Set("etcd.nodes."+tier.Pick(false).Tags["kubetier:node"]+".disk.iops", 4000).Set("etcd.deadline", "30s")
	_, err := tier.Configure(change).Observe(func(kubetiertest.Result) {
		for _, m := range tier.Machines(harness.Etcd) {
			if !slices.ContainsFunc(old, func(o labtest.Machine) bool { return o.ID == m.ID }) {
				tier.Lab.Partition([]string{m.ID}, []string{leader.ID})
				old = append(old, m)
			}
		}
	}).TryUp()
	tier.CheckError(err, "to catch up", "was removed")
	if now, learners := tier.Voters(); !slices.Equal(now, voters) || learners > 0 {
		tier.T.Fatalf("the voters are %q, with %d learners; want %q", now, learners, voters)
	}
	tier.Lab.Heal()
	tier.Change("go on once it can", change.Delete("etcd.deadline"))
}

// TestChaos shuffles the faults by $SEED, and shares them out among clusters of three and five members under load.
func TestChaos(t *testing.T) {
	seed, err := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	if err != nil {
		seed = uint64(time.Now().Unix())
		if err := os.Setenv("SEED", fmt.Sprint(seed)); err != nil { // The labs inherit it.
			t.Fatal(err)
		}
	}
	faults := matrix()
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	t.Logf("SEED=%d, %d faults", seed, len(faults))
	clusters := [][]string{{"a", "b", "c"}, {"a", "b", "c", "d", "e"}, {"a", "b", "c"}}
	for n, keys := range clusters {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
				tier, counts := etcdtier.Start(t, l, etcdtier.Config(t, keys...)), map[string]int{}
				tier.StartLoad(6)
				for i := n; i < len(faults); i += len(clusters) {
					t.Logf("fault %d: %s", i, faults[i].name)
					faults[i].inject(tier, rand.New(rand.NewPCG(seed, uint64(i))))
					tier.CheckConverged()
					counts[faults[i].name]++
				}
				tier.StopLoad()
				for _, name := range slices.Sorted(maps.Keys(counts)) {
					t.Logf("survived %d: %s", counts[name], name)
				}
			})
		})
	}
}
