package reconcile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// restoreChecks is what the invariants of a restore have to remember.
type restoreChecks struct {
	// These are about the current run: the machines whose etcd was meant to run when it began, and whether it has reset a disk.
	wereEnabled []*machine
	touchedData bool
	// hadQuorum and hadVersion1 say whether there was a quorum then, and data on a machine of 0.1.0.
	hadQuorum, hadVersion1 bool
	// restores holds the value that each cluster after the first comes from.
	restores []string
	// lastFounder is the machine that the newest cluster was founded on.
	lastFounder *machine
}

func (h *restoreHistory) source() string {
	source, _ := ParseSource(h.restoreFrom) // "" has no source.
	return source.Name
}

func (h *restoreHistory) beginRun() {
	h.wereEnabled = slices.DeleteFunc(slices.Clone(h.machines), func(m *machine) bool { return !m.enabled || m.disk == nil })
	h.hadVersion1 = h.findMachine(func(m *machine) bool { return m.protocol == 1 && m.disk != nil }) != nil
	for _, m := range h.machines {
		if m.disk != nil {
			m.disk.lastRead = nil
		}
	}
	h.touchedData, h.hadQuorum = false, h.serves(h.clusters[len(h.clusters)-1])
}

// covers reports whether a copy has all that a log holds. A copy of the same cluster that would win an election against
// the log counts too, since Raft itself discards whatever else that log has.
func covers(copied, log *entry) bool {
	if copied.holds(log) {
		return true
	}
	for copied != nil && copied.cluster != log.cluster {
		copied = copied.previous
	}
	return copied != nil && compareLogs(copied, log) >= 0
}

// staged returns the copy that has been staged for the current value, or nil.
func (h *restoreHistory) staged() *stagedCopy {
	var newest *stagedCopy
	for _, m := range h.machines {
		if s := m.staged; s != nil && s.id == h.restoreFrom && (newest == nil || s.serial > newest.serial) {
			newest = s
		}
	}
	return newest
}

// knownLog is the log of a machine, as far as the deployer can be held to it when it resets another. A log can grow
// after this run has read it, if etcd is started again. Its agent must then refuse the reset, which one of 0.1.0 cannot.
func (h *restoreHistory) knownLog(m, beingReset *machine) *entry {
	if (m.protocol == 1 || m != beingReset) && m.disk.lastRead != nil {
		return m.disk.lastRead
	}
	return m.disk.log
}

// checkReset makes sure that a disk is reset only when all that its log holds is safe elsewhere.
func (h *restoreHistory) checkReset(m *machine) {
	if c := m.disk.cluster; c.committed.member(m.disk.id) == nil && !h.fencing() {
		// The ordinary loop resets a machine whose member the cluster has removed.
		return
	}
	staged := h.staged()
	// If the founder has just been terminated, an older copy elsewhere is not what the restore chose.
	if staged != nil && staged == h.lastStaged && plan.ReadsDisks(h.source()) {
		h.checkMostData(staged, m)
	}
	h.touchedData = true
	log := m.disk.log
	if staged != nil && covers(staged.data, log) || h.bucket.newest(func(o object) bool { return covers(o.data, log) }).data != nil {
		return
	}
	// A damaged log cannot be saved. If the cluster went on without that member, the others have what it committed.
	excused := h.bucket.disabled && !plan.ReadsDisks(h.source()) || h.snapshotOptional || m.disk.damaged || h.hadVersion1
	switch {
	case !excused:
		h.violate("%s is reset, and what its log holds is neither in the bucket nor staged", m.label)
	case !h.warned("/var/lib/kubetier/previous"):
		h.violate("%s is reset with writes that are nowhere else, and no warning says so", m.label)
	}
	h.counts["data was set aside with a warning"]++
}

// fencing reports whether the run is restoring, and has not founded its cluster yet.
func (h *restoreHistory) fencing() bool {
	return h.state.needsRestore(h.restoreFrom) && h.findMachine(func(m *machine) bool { return m.disk != nil && m.disk.restored == h.restoreFrom }) == nil
}

// checkMostData comes before a restore from the disks resets any of them.
func (h *restoreHistory) checkMostData(staged *stagedCopy, beingReset *machine) {
	most, where := staged.data, ""
	consider := func(data *entry, name string) {
		if cmp.Or(cmp.Compare(data.cluster.id, most.cluster.id), compareLogs(data, most)) > 0 {
			most, where = data, name
		}
	}
	for _, m := range h.machines {
		if m.disk != nil {
			consider(h.knownLog(m, beingReset), "the log of "+m.label)
		}
	}
	for _, o := range h.bucket.objects {
		if h.source() == plan.LastWrite && !h.bucket.disabled && !o.Misdated {
			consider(o.data, o.Name)
		}
	}
	if h.source() == plan.LastWrite && !h.bucket.disabled && !staged.byVersion1Alone {
		h.checkDeltas(staged)
	}
	if !staged.data.holds(most) {
		h.violate("%s lacks writes that are in %s", h.restoreFrom, where)
	}
	switch source := h.findMachine(func(m *machine) bool { return m.staged == staged }); {
	case staged.from.Name != "" && h.findMachine(func(m *machine) bool { return m.disk != nil }) != nil:
		h.counts["last-write chose a snapshot over a disk"]++
	case staged.from.data != nil, source.disk == nil:
	case !source.disk.votes():
		h.counts["the source was a learner's log"]++
	case source.crashes():
		h.counts["the source was the log of a member that did not run"]++
	case !staged.data.cluster.committed.holds(staged.data):
		h.counts["the source was a log with writes that were not committed"]++
	}
}

// checkRestore comes before a new cluster is founded on a machine.
func (h *restoreHistory) checkRestore(founder *machine) {
	staged := founder.staged
	if m := h.findMachine(func(m *machine) bool { return m.disk != nil }); m != nil {
		h.violate("a new cluster is founded while %s has a member of an old one", m.label)
	}
	// Only the machines and the state record a restore. It may run again if neither of them has kept it.
	repeated := len(h.restores) > 0 && h.restores[len(h.restores)-1] == staged.id && !h.lastFounder.terminated
	if repeated || slices.Contains(h.state.Restored, staged.id) {
		h.violate("%s is restored a second time", staged.id)
	}
	if staged.revision <= h.seenRevision && !staged.blind {
		h.violate("the new cluster starts at revision %d, and clients have seen %d", staged.revision, h.seenRevision)
	}
	switch source := h.source(); source {
	case "":
		parsed, _ := ParseSource(h.restoreFrom) // The restore has accepted it.
		h.checkPoint(staged, parsed.Point)
	case plan.LastStored:
		fuller := h.bucket.newest(func(o object) bool { return !o.Misdated && o.Revision > staged.data.revision })
		if staged.from.data == nil || fuller.data != nil {
			h.violate("%s is restored from a disk, or from less than %q holds", h.restoreFrom, fuller.Name)
		}
		h.checkDeltas(staged)
	case plan.Latest:
		h.checkLatest(founder)
		h.counts["restored latest"]++
	case plan.LastWrite, plan.Survivor:
		if !h.touchedData && !staged.fenced || staged.from.data != nil && source == plan.Survivor {
			h.violate("%s is restored from something that no disk gave", source)
		}
		if source == plan.LastWrite && !h.bucket.disabled && !staged.byVersion1Alone {
			h.checkMostData(staged, nil)
		}
		h.counts["restored "+source]++
	default:
		if staged.from.Name != source {
			h.violate("%s is restored in place of %s", staged.from.Name, source)
		}
		h.counts["restored a name"]++
	}
	if h.hadQuorum {
		h.counts["a tier with a quorum was restored"]++
	}
	if len(h.restores) > 0 {
		h.counts["a tier was restored twice"]++
	}
	h.restores, h.lastFounder = append(h.restores, staged.id), founder
}

func (h *restoreHistory) checkLatest(founder *machine) {
	if founder.staged.byVersion1Alone {
		// No agent can list the bucket then. A preview warns that those agents go by the names.
		h.counts["agents of 0.1.0 chose the latest snapshot"]++
		return
	}
	if from, want := founder.staged.from, h.bucket.newest(object.regular); from.Name != want.Name {
		h.violate("latest restores %s, and the newest regular snapshot is %s", from.Name, want.Name)
	}
	if h.bucket.newest(func(o object) bool { return o.Misdated }).Misdated {
		h.counts["latest passed over a misdated snapshot"]++
	}
}

// checkEndOfRun holds a refusal to its word.
func (h *restoreHistory) checkEndOfRun(err error) {
	if err == nil || !strings.Contains(err.Error(), "No data was touched") {
		return
	}
	if h.touchedData {
		h.violate("a refusal says that no data was touched, and a disk was reset")
	}
	for _, m := range h.wereEnabled {
		if !m.enabled && !m.terminated && !h.warned("etcd is still stopped on "+m.name) {
			h.violate("a refusal leaves etcd stopped on %s, and does not say so", m.label)
		}
	}
	for _, e := range slices.Backward(h.events) {
		if e.verb == "up" {
			break
		} else if e.verb == "restart" {
			h.counts["a refusal started the members again"]++
		}
	}
}

func (h *restoreHistory) checkNothingIsLeft() {
	if m := h.findMachine(func(m *machine) bool { return m.disk != nil }); m != nil {
		h.violate("the tier says that no data is left, and %s has some", m.label)
	}
	if o := h.bucket.newest(func(o object) bool { return !o.Misdated }); o.data != nil && !h.bucket.disabled {
		h.violate("the tier says that no data is left, and the bucket has %s", o.Name)
	}
	h.counts["no data was left"]++
}

func (h *restoreHistory) checkSuccess() {
	c := h.clusters[len(h.clusters)-1]
	h.expectVoters(c, h.nodes)
	switch {
	case len(h.clusters) != len(h.restores)+1:
		h.violate("an empty cluster was founded")
	case h.state.ClusterID != formatID(c.id):
		h.violate("the state records the cluster %s, and %d runs", h.state.ClusterID, c.id)
	case h.restoreFrom != "" && !slices.Contains(h.restores, h.restoreFrom):
		h.violate("the run has succeeded, and %s was never restored", h.restoreFrom)
	case len(h.restores) == 0:
		h.counts["the old cluster was kept"]++
	case !h.bucket.disabled && !h.snapshotOptional && h.bucket.newest(func(o object) bool { return o.data.cluster == c && o.regular() }).data == nil:
		h.violate("the run has succeeded, and the bucket has no snapshot of the new cluster")
	}
}
