package plan

import "strings"

// removeIfSafe returns the step that takes a member out of stacked etcd, or says what has to happen before that.
func (v View) removeIfSafe(m *Status) Step {
	if !v.quorumSurvivesRemoval(m) {
		var down []string
		for _, other := range v.voters() {
			if other != m && !other.Healthy {
				down = append(down, other.String())
			}
		}
		return waitFor(m, "etcd to be able to spare %s; bring back the members of %s", m.Machine, strings.Join(down, ", "))
	}
	if step, ok := v.protectJoinedByHand(m); ok {
		return step
	}
	via := v.first(func(other *Status) bool { return other != m && other.HealthyVoter() })
	return Step{Action: RemoveMember, Machine: m, Via: via, HandOverFirst: m.Leader && m.Healthy}
}

// quorumSurvivesRemoval reports whether the other healthy voters are a majority of the voters that are left.
func (v View) quorumSurvivesRemoval(m *Status) bool {
	if m.Role == Learner {
		return v.countVoters().HasQuorum()
	}
	return v.countVoters().SurvivesRemoval(m.Healthy)
}

// protectJoinedByHand keeps a member that may run on somebody else's machine. A member without an address looks dead
// only because the rollout cannot ask it, so it is removed only if the Nodes show that it is not in use.
func (v View) protectJoinedByHand(m *Status) (Step, bool) {
	switch {
	case m.Address != "":
		return Step{}, false
	case v.FirstReady() == nil:
		return waitFor(nil, "an API server, to ask about the etcd member at %s", m.PrivateIP), true
	case m.UnclaimedNode != "":
		return waitFor(nil, "Node %s to leave etcd: this stack did not make it, and cannot judge a quorum that includes it", m.UnclaimedNode), true
	case v.NodesProblem != nil:
		return waitFor(nil, "the list of Nodes: %v", v.NodesProblem), true
	}
	return Step{}, false
}
