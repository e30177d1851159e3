package plan

import (
	"cmp"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/quorum"
)

// History is what one rollout remembers about its machines between observations. The zero value is ready to use.
// It is never stored, so a rollout that starts again verifies every machine again, and takes none for dead at first.
type History struct {
	// Neither tracker has a grace period, so the number of failed observations alone decides what is dead.
	members    quorum.Tracker[uint64]
	apiServers quorum.Tracker[string]
	// verified is keyed by instance ID.
	verified map[string]bool
}

// Record adds an observation that was made at the given time. It returns a copy of the observation in which
// MemberDead, APIServerDead and Verified are filled in.
func (h *History) Record(observed View, at time.Time) View {
	v := observed
	v.Machines = make([]*Status, len(observed.Machines))
	for i, original := range observed.Machines {
		m := *original
		m.MemberDead = m.Role == Voter && h.members.Record(m.MemberID, m.Healthy, at) == quorum.Dead
		if m.Phase == Maintenance || m.Address == "" {
			// There is no API server whose answer could be late.
			m.APIServerDead = true
		} else {
			// A lost machine's address may have passed to another, so the address is the key only when there is no ID.
			m.APIServerDead = h.apiServers.Record(cmp.Or(m.InstanceID, m.Address), m.Ready, at) == quorum.Dead
		}
		m.Verified = m.Wanted && h.Verified(m.Machine)
		v.Machines[i] = &m
	}
	return v
}

// SetVerified records whether a machine has passed every health check since it was last changed.
func (h *History) SetVerified(m Machine, verified bool) {
	if h.verified == nil {
		h.verified = map[string]bool{}
	}
	h.verified[m.InstanceID] = verified
}

// Verified returns what SetVerified last recorded for a machine.
func (h *History) Verified(m Machine) bool { return h.verified[m.InstanceID] }
