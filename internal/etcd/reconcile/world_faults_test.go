package reconcile

import "time"

type fault string

// The faults of the deployer and of its calls.
const (
	// A killed run stores nothing. An interrupted one has its context cancelled, and stores its state.
	killBefore fault = "killed before"
	killAfter  fault = "killed after"
	interrupt  fault = "interrupted after"
	failBefore fault = "request lost"
	failAfter  fault = "answer lost"
)

// The faults that pass by themselves.
const (
	reboot        fault = "reboot"
	cutOff        fault = "cut off"
	hidden        fault = "hidden from the deployer"
	lagging       fault = "lagging"
	defragmenting fault = "defragmenting"
	s3Down        fault = "S3 down"
	recovery      fault = "every machine recovers"
)

// The faults that last.
const (
	terminated fault = "terminated"
	diskFull   fault = "disk full"
	logDamaged fault = "log damaged"
)

var (
	callFaults  = []fault{killBefore, killAfter, interrupt, failBefore, failAfter}
	worldFaults = []fault{reboot, cutOff, hidden, lagging, defragmenting, s3Down, recovery, terminated, diskFull, logDamaged}
)

// faultPlan spreads a number of faults over the calls and ticks of a history. The zero value has none.
type faultPlan struct {
	left int
	// gap is the most calls and ticks that come between two faults, and due is how many come before the next.
	gap, due int
	// mayBreak says whether a machine may get a fault that lasts.
	mayBreak func(*machine) bool
}

func (w *world) planFaults(count, gap int, mayBreak func(*machine) bool) {
	w.faults = faultPlan{left: count, gap: gap, due: w.random.IntN(gap), mayBreak: mayBreak}
}

func (w *world) faultIsDue() bool {
	f := &w.faults
	if f.left == 0 || w.cancel == nil || w.killed || len(w.machines) == 0 {
		return false
	}
	if f.due--; f.due >= 0 {
		return false
	}
	// Faults often come close together, which finds more than spreading them evenly does.
	f.left, f.due = f.left-1, w.random.IntN(pick(w, 3, f.gap))
	return true
}

func (w *world) maybeFaultAtTick() {
	if !w.faultIsDue() {
		return
	}
	if w.chance(0.2) {
		w.record(faultEvent, "killed while it waits", "", nil)
		w.kill()
		return
	}
	w.injectAnywhere()
}

// maybeFaultAtCall returns the fault of the call itself, or "".
func (w *world) maybeFaultAtCall(verb string) fault {
	if !w.faultIsDue() {
		return ""
	}
	if w.chance(0.4) {
		w.counts["a fault just before "+verb]++
		w.injectAnywhere()
		return ""
	}
	kind := pick(w, callFaults...)
	w.counts[string(kind)+" "+verb]++
	w.record(faultEvent, string(kind), verb, nil)
	if kind == killBefore {
		w.kill()
	}
	return kind
}

func (w *world) faultAfterCall(kind fault, err error) error {
	switch kind {
	case killAfter:
		w.kill()
	case interrupt:
		w.cancel()
	case failAfter:
		return errAnswerLost
	}
	return err
}

func (w *world) injectAnywhere() {
	kind, m := pick(w, worldFaults...), pick(w, w.machines...)
	if (kind == terminated || kind == diskFull || kind == logDamaged) && !w.faults.mayBreak(m) {
		kind = reboot
	}
	w.inject(kind, m, pick(w, tick, 3*tick, 8*tick, 25*tick))
}

// inject gives a machine a fault. One that passes by itself lasts for the given time.
func (w *world) inject(kind fault, m *machine, lasts time.Duration) {
	if m.disk == nil && (kind == diskFull || kind == logDamaged) {
		kind = cutOff
	}
	if kind == defragmenting && !w.mayDefragment(m) {
		kind = lagging
	}
	w.disturbed = true
	w.counts[string(kind)]++
	w.record(faultEvent, string(kind), m.label, nil)
	until := w.now.Add(lasts)
	switch kind {
	case reboot:
		w.reboot(m, lasts)
	case cutOff:
		m.cutOffUntil = until
	case hidden:
		m.hiddenUntil = until
	case lagging:
		m.laggingUntil = until
	case defragmenting:
		m.laggingUntil, m.disk.cluster.defragmentingUntil = until, until
	case s3Down:
		w.bucket.downUntil = until
	case recovery:
		w.recover()
	case terminated:
		m.stopEtcd()
		w.terminate(m)
	case diskFull:
		m.full = true
	case logDamaged:
		m.disk.damaged = true
	}
	w.supervise(m)
}

// mayDefragment reports whether a member would get the lock. No agent asks for it while there are stacked members.
func (w *world) mayDefragment(m *machine) bool {
	return !m.stacked() && m.ready && w.healthy(m) && w.now.After(m.disk.cluster.lockedUntil) &&
		w.findMachine(func(other *machine) bool { return other.stacked() && other.disk != nil }) == nil
}

// recover ends all that can end, and starts the members that were stopped, as a reboot would.
// If that brings a quorum back, clients write.
func (w *world) recover() {
	w.bucket.downUntil = time.Time{}
	for _, m := range w.machines {
		m.full, m.enabled, m.startsAt = false, m.disk != nil, w.now
		m.offUntil, m.cutOffUntil, m.hiddenUntil, m.laggingUntil = w.now, w.now, w.now, w.now
		w.supervise(m)
	}
	for _, c := range w.clusters {
		c.defragmentingUntil = w.now
		if w.advanceCluster(c); w.serves(c) {
			w.write(c)
		}
	}
}
