//go:build chaos

package scenarios_test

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
)

func init() { thorough = true }

type fault struct {
	name   string
	inject func(e *liveTier, random *rand.Rand)
}

// matrix is every fault against the leader and against a follower, and a kill at every step of a swap.
func matrix() (faults []fault) {
	for role, leader := range map[string]bool{"leader": true, "follower": false} {
		for kind := range outages {
			outage := fault{role + " " + kind, func(e *liveTier, _ *rand.Rand) { e.outage(kind, e.pick(leader)) }}
			faults = append(faults, slices.Repeat([]fault{outage}, 7)...)
		}
		for kind, script := range damages {
			faults = append(faults, fault{role + "'s disk " + kind, func(e *liveTier, _ *rand.Rand) {
				e.shell(e.pick(leader), script)
				e.heal(kind)
			}})
		}
		faults = append(faults, fault{role + " terminated", func(e *liveTier, _ *rand.Rand) {
			e.Lab.Terminate(e.pick(leader).ID)
			e.heal("terminated")
		}})
	}
	for _, step := range swapSteps {
		faults = append(faults, fault{"Pulumi killed at " + step, func(e *liveTier, random *rand.Rand) {
			// Replacing the leader's machine passes through every step. Half the time, the operator goes back.
			before := e.config
			e.killAt(before.Set("etcd.nodes."+e.pick(true).Tags["kubetier:node"]+".disk.size", 51+random.IntN(10000)), step)
			e.apply("after the kill", []harness.Config{e.config, before}[random.IntN(2)])
		}})
	}
	faults = append(faults, fault{"a learner that never catches up", starveLearner})
	slices.SortStableFunc(faults, func(a, b fault) int { return slices.Compare([]byte(a.name), []byte(b.name)) })
	return faults
}

// starveLearner cuts a new machine off from the leader alone, so that it joins and then receives nothing.
func starveLearner(e *liveTier, _ *rand.Rand) {
	voters, _ := e.standing()
	leader, old := e.pick(true), e.Machines(harness.Etcd)
	change := e.config.Set("etcd.nodes."+e.pick(false).Tags["kubetier:node"]+".disk.iops", 4000).Set("etcd.deadline", "30s")
	_, err := e.Configure(change).Observe(func(kubetiertest.Result) {
		for _, m := range e.Machines(harness.Etcd) {
			if !slices.ContainsFunc(old, func(o labtest.Machine) bool { return o.ID == m.ID }) {
				e.Lab.Partition([]string{m.ID}, []string{leader.ID})
				old = append(old, m)
			}
		}
	}).TryUp()
	e.checkError(err, "to catch up", "was removed")
	if now, learners := e.standing(); !slices.Equal(now, voters) || learners > 0 {
		e.t.Fatalf("the voters are %q, with %d learners; want %q", now, learners, voters)
	}
	e.Lab.Heal()
	e.apply("go on once it can", change.Delete("etcd.deadline"))
}

// TestChaos deals the matrix, shuffled by $SEED, to clusters of three and five members under load.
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
				e, counts := startTier(t, l, tierConfig(t, keys...)), map[string]int{}
				e.startLoad(6)
				for i := n; i < len(faults); i += len(clusters) {
					t.Logf("fault %d: %s", i, faults[i].name)
					faults[i].inject(e, rand.New(rand.NewPCG(seed, uint64(i))))
					e.checkConverged()
					counts[faults[i].name]++
				}
				e.stopLoad()
				for _, name := range slices.Sorted(maps.Keys(counts)) {
					t.Logf("survived %d: %s", counts[name], name)
				}
			})
		})
	}
}
