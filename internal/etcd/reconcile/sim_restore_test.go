package reconcile

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// TestRestoreSimulation damages a tier and restores it. sim_restore_checks_test.go has the invariants.
func TestRestoreSimulation(t *testing.T) {
	simulate(t, func(w *world) { (&restoreHistory{world: w}).play() }, append(
		everyFaultAt("install", "list", "list-ranges", "read-log", "stage", "fetch", "snapshot", "stop", "save-log", "reset", "restore", "restart", "add", "start", "promote"),
		"restored latest", "restored a name", "restored survivor", "restored last-write",
		"last-write chose a snapshot over a disk", "the source was a learner's log", "the source was the log of a member that did not run",
		"the source was a log with writes that were not committed", "latest passed over a misdated snapshot",
		"a tier with a quorum was restored", "a tier was restored twice", "a reset was refused because the log had changed",
		"data was set aside with a warning", "a refusal started the members again",
		"the value was changed", "the edit was undone", "the old cluster was kept",
		"restored a revision", "restored a time", "a time was covered because the tier was idle", "a point was not covered",
		"last-write chose the deltas", "last-stored chose the deltas", "stranded deltas were refused", "no agent could read deltas",
	))
}

// restoreHistory plays a user who restores a tier, sometimes changes their mind, and otherwise does what errors advise.
type restoreHistory struct {
	*world
	nodes            []string
	state            State
	restoreFrom      string
	snapshotOptional bool
	// values lists every value that restoreFrom has had.
	values []string
	// hopeless says that the tier has rightly reported that no data is left anywhere.
	hopeless bool
	restoreChecks
}

func (h *restoreHistory) play() {
	h.writeChance, h.bucket.disabled, h.snapshotOptional = pick(h.world, 0, 0.3, 0.9), h.chance(0.15), h.chance(0.15)
	h.nodes = []string{"a1", "b1", "c1", "d1", "e1"}[:pick(h.world, 1, 3, 3, 3, 3, 3, 3, 5)]
	h.bucket.streams, h.bucket.lossChance = !h.bucket.disabled && h.chance(0.6), pick(h.world, 0, 0, 0.3)
	version1 := pick(h.world, 0, 0, 0, 0.4, 0.7, 1)
	launch := func(label string) *machine {
		return h.launch(label, map[bool]int{true: 1, false: agentapi.Protocol}[h.chance(version1)])
	}
	for _, label := range h.nodes {
		launch(label)
	}
	c := h.establish(h.machines...)
	h.state.ClusterID = formatID(c.id)
	h.fillBucket(c)
	if h.chance(0.25) {
		h.beginSwap(c, launch("a2"))
	}
	h.strike(c)
	if h.chance(0.1) {
		h.keepEarlierAgents()
	}
	h.onReset, h.onRestore = h.checkReset, h.checkRestore
	h.planFaults(1+h.random.IntN(3), 15+6*len(h.nodes), func(*machine) bool { return true })
	h.chooseValue()
	whims := h.random.IntN(3)
	for again := true; again; again = again && h.chance(0.15) {
		again = h.repeat(func() bool {
			err := h.up()
			if err != nil && whims > 0 && h.chance(0.4) {
				whims--
				h.changeMind()
			} else if err != nil {
				h.follow(err.Error())
			}
			return err == nil || h.hopeless
		}) && !h.hopeless
		if again {
			h.checkSuccess()
			// Perhaps the user restores once more.
			h.pass(time.Minute)
			h.strike(h.clusters[len(h.clusters)-1])
			h.chooseValue()
		}
	}
}

// fillBucket stores a few snapshots, with writes between them.
func (h *restoreHistory) fillBucket(c *cluster) {
	oldest := c.committed
	for i := h.random.IntN(4); i > 0 && !h.bucket.disabled; i-- {
		h.write(c)
		h.store(c.committed, agentapi.Scheduled, h.now)
		h.pass(tick)
	}
	for i := h.random.IntN(4); i > 0 && h.bucket.streams; i-- {
		h.write(c)
		h.pass(tick)
	}
	if !h.bucket.disabled && h.chance(0.2) {
		h.store(oldest, agentapi.BeforeRestore, h.now)
	}
	if !h.bucket.disabled && h.chance(0.2) {
		h.store(oldest, agentapi.Scheduled, h.now.AddDate(1, 0, 0))
	}
}

// beginSwap leaves a learner that is to replace a1.
func (h *restoreHistory) beginSwap(c *cluster, learner *machine) {
	err := h.addLearner(c.leader, []string{learner.peerURL})
	var initialCluster []string
	for _, m := range h.machines {
		initialCluster = append(initialCluster, m.name+"="+m.peerURL)
	}
	if err != nil || h.join(learner, strings.Join(initialCluster, ",")) != nil {
		h.violate("the world could not add a learner")
	}
	h.nodes[0] = learner.label
}

// strike gives machines faults while clients write. Mostly it goes on until the quorum is lost.
func (h *restoreHistory) strike(c *cluster) {
	h.record(storyEvent, "disaster strikes", "", nil)
	if len(h.machines) >= 3 && h.chance(0.25) {
		h.leaveOneBehind(c)
	}
	loseQuorum := h.chance(0.75)
	for n := h.random.IntN(3); len(h.machines) > 0 && (n > 0 || loseQuorum && h.serves(c)); n-- {
		h.inject(pick(h.world, reboot, cutOff, lagging, terminated, terminated, terminated, diskFull, logDamaged), pick(h.world, h.machines...), pick(h.world, 2*tick, 6*tick, 20*tick))
		if c.leader != nil {
			h.write(c)
		}
		if h.serves(c) && !h.bucket.disabled && h.chance(0.3) {
			h.store(c.committed, agentapi.Scheduled, h.now)
		}
		h.pass(tick)
	}
}

// leaveOneBehind loses most machines while one is away, so that the bucket or a learner may hold more than any voter.
func (h *restoreHistory) leaveOneBehind(c *cluster) {
	behind := pick(h.world, h.machines...)
	h.inject(reboot, behind, 4*tick)
	h.pass(2 * tick)
	if h.serves(c) && h.write(c) && !h.bucket.disabled && h.chance(0.7) {
		h.store(c.committed, agentapi.Scheduled, h.now)
	}
	for _, m := range slices.Clone(h.machines) {
		if m != behind && m.disk != nil && m.disk.votes() && h.chance(0.85) {
			h.inject(pick(h.world, terminated, terminated, terminated, diskFull), m, 0)
		}
	}
}

// chooseValue sets restoreFrom to a value that it has not had.
func (h *restoreHistory) chooseValue() {
	sources := []string{plan.Survivor, plan.LastWrite}
	if h.serves(h.clusters[len(h.clusters)-1]) && h.chance(0.8) {
		sources = sources[:0]
	}
	if h.bucket.disabled {
		// Such a tier can still be restored from another's bucket.
		if len(h.bucket.objects) == 0 {
			h.store(h.clusters[0].committed.lastWrite, agentapi.Scheduled, h.now)
		}
		sources = append(sources, "s3://other/latest", "s3://other/last-write")
	} else if sources = append(sources, plan.Latest); len(h.bucket.objects) > 0 {
		sources = append(sources, pick(h.world, h.bucket.objects...).Name)
	}
	if h.bucket.streams {
		sources = append(sources, h.choosePoint(), h.choosePoint(), pick(h.world, "s3://bucket/tier/last-write", plan.LastWrite))
	}
	h.setSource(pick(h.world, sources...))
}

func (h *restoreHistory) setSource(source string) {
	h.restoreFrom = fmt.Sprintf("%s#%d", source, len(h.values)+1)
	h.values = append(h.values, h.restoreFrom)
}

func (h *restoreHistory) changeMind() {
	if h.chance(0.5) {
		h.counts["the edit was undone"]++
		h.restoreFrom = ""
	} else {
		h.counts["the value was changed"]++
		h.chooseValue()
	}
}

func (h *restoreHistory) up() error {
	h.nodes = h.refreshed(h.nodes)
	tier := h.tier(h.nodes...)
	tier.Spec.RestoreFrom, tier.Spec.Backups, tier.Spec.SnapshotOptional = h.restoreFrom, !h.bucket.disabled, h.snapshotOptional
	h.beginRun()
	var state *State
	killed, err := h.run("with restoreFrom: "+h.restoreFrom, func(ctx context.Context) (err error) {
		state, err = tier.Apply(ctx, h.state)
		return err
	})
	if !killed {
		h.state = *state
		h.checkEndOfRun(err)
	}
	return err
}

var (
	interruptedValue = regexp.MustCompile(`the restore "([^"]+)" was interrupted`)
	reachableValue   = regexp.MustCompile("put `([^`]+)` in place of last-write")
)

// follow does what an error advises. It knows nothing of the world that a user could not find out.
func (h *restoreHistory) follow(message string) {
	says := func(text string) bool { return strings.Contains(message, text) }
	broken := h.findMachine(func(m *machine) bool { return m.disk != nil && m.disk.damaged && says(m.name) })
	if says("agent that reads") {
		h.counts["no agent could read deltas"]++
	}
	switch {
	case says("could not be updated"):
		h.before = nil
	case says(errFull.Error()), h.findMachine(func(m *machine) bool { return m.full && says(m.name) }) != nil:
		h.record(storyEvent, "the user makes room on the disks", "", nil)
		for _, m := range h.machines {
			m.full = false
		}
	case reachableValue.MatchString(message):
		h.counts["stranded deltas were refused"]++
		h.setSource(reachableValue.FindStringSubmatch(message)[1])
	case says("is not covered by the backups"):
		h.counts["a point was not covered"]++
		h.setSource(plan.Latest)
	case says("Or use latest") && h.bucket.disabled:
		h.setSource("s3://other/latest")
	case says("Or use latest"):
		h.setSource(plan.Latest)
	case says("put that value back"):
		h.restoreFrom = interruptedValue.FindStringSubmatch(message)[1]
	case says("put restoreFrom back"):
		h.restoreFrom = h.values[len(h.values)-1]
	case says("take restoreFrom out"):
		h.restoreFrom = ""
	case says("set restoreFrom to last-write"), says("use last-write"):
		h.setSource(plan.LastWrite)
	case says("se survivor"), says("survivor can keep its data"):
		h.setSource(plan.Survivor)
	case says("can be restored by its name"):
		h.setSource(h.bucket.objects[len(h.bucket.objects)-1].Name)
	case says("no machine holds a member's data, and there is no snapshot"):
		h.checkNothingIsLeft()
		h.hopeless = true
	case says("there is no snapshot"):
		h.setSource(plan.LastWrite)
	case says("set backups.proceedOnFailure") && !says(errS3.Error()):
		h.snapshotOptional = true
	case says("Terminate it only if") && (says(errDamaged.Error()) || says("removed all voters")):
		h.giveUpOn(func(m *machine) bool { return says(m.name+" may hold") || says(m.name+" has the longest") })
	case says("terminate the machines of the one that you do not want"):
		h.giveUpOn(func(m *machine) bool { return m.disk != nil && m.disk.cluster != h.clusters[len(h.clusters)-1] })
	case broken != nil:
		h.giveUpOn(func(m *machine) bool { return m == broken })
	}
}

func (h *restoreHistory) giveUpOn(chosen func(*machine) bool) {
	for _, m := range slices.Clone(h.machines) {
		if chosen(m) {
			h.record(storyEvent, "the user terminates", m.label, nil)
			h.terminate(m)
		}
	}
}
