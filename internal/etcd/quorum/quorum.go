// Package quorum defines quorum, healthy and dead for every planner that changes the members of an etcd cluster,
// whether they run on a tier or on control-plane machines. It does no I/O and reads no clock.
package quorum

// Majority returns how many of a cluster's voters must agree for a write to commit.
func Majority(voters int) int { return voters/2 + 1 }

// Voters counts the voting members of a cluster. Learners have no part in a quorum, and are left out.
type Voters struct {
	Total, Healthy int
}

// Count counts the given voters.
func Count[M any](voters []M, healthy func(M) bool) Voters {
	count := Voters{Total: len(voters)}
	for _, voter := range voters {
		if healthy(voter) {
			count.Healthy++
		}
	}
	return count
}

// HasQuorum reports whether the healthy voters are a majority. A cluster without voters has no quorum.
func (v Voters) HasQuorum() bool { return v.Healthy >= Majority(v.Total) }

// SurvivesRemoval reports whether the cluster has a quorum once one voter, healthy or not, has left the member list.
// The majority is then that of the smaller cluster.
func (v Voters) SurvivesRemoval(healthy bool) bool {
	v.Total--
	if healthy {
		v.Healthy--
	}
	return v.HasQuorum()
}

// SurvivesReboot reports whether one voter can be down for a while without costing the cluster its quorum.
// The voter stays in the member list, so the majority stays the same. An unhealthy voter adds nothing to a quorum,
// so rebooting it costs nothing, even when the quorum is already lost.
func (v Voters) SurvivesReboot(healthy bool) bool {
	if !healthy {
		return true
	}
	v.Healthy--
	return v.HasQuorum()
}
