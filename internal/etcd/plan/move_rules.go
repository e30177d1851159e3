package plan

import "slices"

// moveRules holds the rules of each stage. They are tried in order, and the first that returns a step decides.
// A stage is done when none does.
var moveRules = map[MoveStage][]func(Move, MoveView) *Step{
	EnterTier:      {prepareTier, reconcileOnce},
	ReleaseStacked: {reconcileOnce},
	CloseTier:      {reconcileOnce, distrustStackedCA},
	OpenTier:       {awaitQuorum, requireStackedQuota, makeRoomForLearner},
	// etcd adds no member while too many are dead, so the dead ones are removed first.
	AdmitStacked:   {awaitQuorum, startFirstStacked, reconcileOnce, snapshotBeforeMove, trustStackedCA, restartForCA, addFirstStacked},
	PromoteStacked: {awaitQuorum, promoteFirstStacked},
	LeaveTier:      {requireStackedVoter, reconcileOnce},
}

// Next returns the step that brings the stage closer to its end. The view's wanted machines are those that Wanted chose.
func (m Move) Next(v MoveView) Step {
	if !m.Pinned {
		return *pinCluster(m, v)
	}
	if step := firstMoveStep(m, v, moveRules[m.Stage]...); step != nil {
		return *step
	}
	return Step{Action: Done}
}

func firstMoveStep(m Move, v MoveView, rules ...func(Move, MoveView) *Step) *Step {
	for _, rule := range rules {
		if step := rule(m, v); step != nil {
			return step
		}
	}
	return nil
}

// pinCluster finds the cluster that holds the data. A quorum is not enough, since the tier may run a cluster of its own.
func pinCluster(m Move, v MoveView) *Step {
	foreign := slices.ContainsFunc(v.Machines, func(machine Machine) bool { return machine.State == Foreign })
	switch {
	case !v.HasQuorum():
		return waitFor("the cluster's etcd to answer with a quorum, on port 2379 from adminCidrs")
	case v.ReadError != "":
		return waitFor("a read of the cluster's data: %s", v.ReadError)
	case !v.HoldsData || foreign && m.Inward:
		return refuse("the tier runs an etcd cluster of its own, which a move would destroy. " +
			"Set move to out and run `pulumi up`; then remove the tier, and move to a new one")
	}
	return &Step{Action: PinCluster}
}

func awaitQuorum(_ Move, v MoveView) *Step {
	if !v.HasQuorum() {
		return waitFor("etcd to have a quorum")
	}
	return nil
}

func reconcileOnce(m Move, _ MoveView) *Step {
	if !m.Reconciled {
		return &Step{Action: Reconcile}
	}
	return nil
}

// prepareTier makes the tier's machines fit to join stacked members, if any of those still vote.
func prepareTier(m Move, v MoveView) *Step {
	if m.Reconciled || v.HasQuorum() && !v.hasStackedVoter() {
		return nil
	}
	return firstMoveStep(m, v, awaitQuorum, requireTierQuota, trustStackedCA, restartForCA)
}

func requireTierQuota(m Move, v MoveView) *Step {
	if !FitsQuota(v.DatabaseSize, m.QuotaMib) {
		return abandon("the cluster's database would fill the tier's quota of %d MiB; raise quotaMib", m.QuotaMib)
	}
	return nil
}

func requireStackedQuota(m Move, v MoveView) *Step {
	if v.HasTierMembers() && !FitsQuota(v.DatabaseSize, m.QuotaMib) {
		return abandon("the tier's database would fill stacked etcd's quota of %d MiB; "+
			"set cluster.etcd.extraArgs.quota-backend-bytes in the ControlPlane's configPatches", m.QuotaMib)
	}
	return nil
}

// trustStackedCA makes the tier's members and the stacked members accept each other as peers. The stacked members need
// no change, because their CA signs the tier's.
func trustStackedCA(m Move, v MoveView) *Step { return tellEachMachine(m, v, TrustStackedCA) }

// distrustStackedCA restarts nothing, so a running member goes on trusting that CA until its next start.
func distrustStackedCA(m Move, v MoveView) *Step { return tellEachMachine(m, v, DistrustStackedCA) }

// tellEachMachine skips a machine that is neither wanted nor answers.
func tellEachMachine(m Move, v MoveView, action Action) *Step {
	for _, agent := range v.Agents {
		switch machine := v.MachineNamed(agent.Machine); {
		case slices.Contains(m.Told, agent.Machine):
		case agent.Error == "":
			return &Step{Action: action, Machine: machine}
		case machine.Wanted:
			return waitFor("%s to learn who its peers are: %s", agent.Machine, agent.Error)
		}
	}
	return nil
}

// restartForCA restarts the members that started before their peer CAs changed. It restarts one at a time, and only
// while every voter is healthy. It also waits for the last one to be back.
func restartForCA(m Move, v MoveView) *Step {
	due := where(v.Agents, func(agent MoveAgent) bool { return agent.RestartDue })
	if len(due) == 0 && m.Restarted == "" {
		return nil
	}
	for _, voter := range v.Voters() {
		// A member whose agent is silent may be due for a restart too.
		if !voter.Healthy() || !voter.Settled || !voter.Stacked() && !v.agentAnswers(voter.Machine) {
			return waitFor("%s to be healthy", voter.Machine)
		}
	}
	switch {
	case len(due) == 0:
		return nil
	case due[0].Machine == m.Restarted:
		return waitFor("%s to restart, and so accept the control plane's members", m.Restarted)
	}
	return &Step{Action: RestartForCA, Machine: v.MachineNamed(due[0].Machine)}
}

func makeRoomForLearner(m Move, v MoveView) *Step {
	if slices.ContainsFunc(v.Members, Member.blocksStackedLearner) {
		return reconcileOnce(m, v)
	}
	return nil
}

func snapshotBeforeMove(m Move, _ MoveView) *Step {
	if !m.SnapshotTaken {
		return &Step{Action: SnapshotBeforeMove}
	}
	return nil
}

// startFirstStacked ends its stage once etcd lists the first stacked member.
func startFirstStacked(_ Move, v MoveView) *Step {
	switch member, listed := v.subject(); {
	case !listed:
		return nil
	case member.Healthy():
		return &Step{Action: Done}
	default:
		return v.stepOn(StartStacked, member)
	}
}

func addFirstStacked(Move, MoveView) *Step { return &Step{Action: AddStacked} }

func promoteFirstStacked(m Move, v MoveView) *Step {
	switch member, listed := v.subject(); {
	case !listed:
		return abandon("the learner at %s was removed by someone else; run `pulumi up` again", m.PrivateIP)
	case member.Learner:
		return v.PromoteIfCaughtUp(member)
	}
	return nil
}

func requireStackedVoter(m Move, v MoveView) *Step {
	switch {
	case m.Reconciled:
		return nil
	case v.HasQuorum() && !v.hasStackedVoter():
		return abandon("no control-plane machine votes in the cluster's etcd, so the tier's members stay")
	}
	return awaitQuorum(m, v)
}

func abandon(format string, args ...any) *Step {
	step := refuse(format, args...)
	step.Action = AbandonMove
	return step
}
