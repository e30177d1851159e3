package plan

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the random histories")
	histories = flag.Int("histories", 10000, "number of random histories")
)

// Each history mixes steps with faults and with changes to the wanted machines. Every step must keep the invariants, and once the
// faults stop, a cluster that can still be saved must converge.
func TestRandomHistories(t *testing.T) {
	outcomes := map[Action]int{}
	for i := range *histories {
		h := history{sim: newSim(), random: rand.New(rand.NewPCG(*seed, uint64(i)))}
		outcome, err := h.play()
		if err != nil {
			t.Fatalf("history %d of seed %d: %v\n%s", i, *seed, err, strings.Join(h.log, "\n"))
		}
		outcomes[outcome]++
	}
	t.Logf("%d converged, %d had lost their quorum and were refused", outcomes[Done], outcomes[Refuse])
	if outcomes[Done] < *histories/3 || outcomes[Refuse] < *histories/50 {
		t.Errorf("the histories are too one-sided to show much: %v", outcomes)
	}
}

type history struct {
	*sim
	random   *rand.Rand
	launched int
	log      []string
}

func (h *history) play() (Action, error) {
	h.changeWanted()
	for range 10 + h.random.IntN(60) {
		switch n := h.random.IntN(100); {
		case n < 5:
			h.changeWanted()
		case n < 14:
			h.inject()
		default:
			if _, err := h.step(); err != nil {
				return "", err
			}
		}
	}
	for _, m := range h.machines {
		m.silent = false
	}
	h.log = append(h.log, "the faults stop")
	for range 200 {
		step, err := h.step()
		if err != nil {
			return "", err
		}
		if step.Action == Done {
			return Done, h.converged()
		}
		if step.Action == Refuse {
			if h.quorate() && !slices.ContainsFunc(h.machines, func(m *simMachine) bool { return m.wiped }) {
				return "", fmt.Errorf("a cluster with a quorum was refused")
			}
			return Refuse, nil
		}
	}
	return "", fmt.Errorf("it never ends")
}

func (h *history) step() (Step, error) {
	// Most observations follow each other quickly. A few are so far apart that the grace passes between two of them.
	pauses := []time.Duration{time.Second, time.Second, 3 * time.Second, 8 * time.Second, 30 * time.Second}
	step := h.next(pauses[h.random.IntN(len(pauses))])
	h.log = append(h.log, step.String())
	err := h.apply(step)
	h.view() // The observation after a step records the cluster's ID.
	return step, err
}

func (h *history) launch(key string) string {
	h.launched++
	return fmt.Sprint(key, h.launched)
}

// changeWanted picks a new size and new keys. A key keeps a machine that it has had, or gets a new one.
func (h *history) changeWanted() {
	var names []string
	for _, k := range h.random.Perm(8)[:1+h.random.IntN(7)] {
		name := h.launch(string(rune('a' + k)))
		for _, m := range h.machines {
			if key(m.name) == key(name) && h.random.IntN(3) > 0 {
				name = m.name
			}
		}
		names = append(names, name)
	}
	h.want(names...)
	h.restartPlanner()
	h.log = append(h.log, "want "+strings.Join(names, " "))
}

func (h *history) inject() {
	kinds := []string{"terminate", "silence", "revive", "revive", "wipe", "wipe-running", "corrupt", "stop", "lead", "lead", "lag"}
	kind, m := kinds[h.random.IntN(len(kinds))], h.machines[h.random.IntN(len(h.machines))]
	if h.fault(kind, m.name) {
		h.log = append(h.log, kind+" "+m.name)
	}
	if kind == "terminate" && m.wanted { // A refresh replaces it.
		h.machines = append(h.machines, &simMachine{name: h.launch(key(m.name)), wanted: true, state: Empty})
	}
}

func (h *history) converged() error {
	wanted := where(h.machines, func(m *simMachine) bool { return m.wanted })
	for _, m := range wanted {
		if member := h.member(m.member); member == nil || member.learner || m.state != Running {
			return fmt.Errorf("done, but %s does not vote from its disk", m.name)
		}
	}
	if len(h.members) != len(wanted) {
		return fmt.Errorf("done with %d members for %d machines", len(h.members), len(wanted))
	}
	return nil
}
