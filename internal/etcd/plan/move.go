package plan

import "slices"

// MoveStage is a part of a move. The control plane's rollout asks for each in turn, between steps of its own.
type MoveStage string

// The stages of a move into the tier, in order.
const (
	// EnterTier makes every machine of the tier a voter, beside the stacked members.
	EnterTier MoveStage = "enter"
	// ReleaseStacked removes the stacked member at PrivateIP. It is run for each old control-plane machine.
	ReleaseStacked MoveStage = "release"
	// CloseTier removes any stacked member that is left, and takes the stacked CA from the tier's machines.
	CloseTier MoveStage = "close"
)

// The stages of a move out of the tier, in order. PrivateIP is that of the first stacked member.
const (
	// OpenTier removes the members that would keep etcd from accepting a learner.
	OpenTier MoveStage = "open"
	// AdmitStacked adds the first stacked member as a learner.
	AdmitStacked MoveStage = "admit"
	// PromoteStacked makes that member a voter.
	PromoteStacked MoveStage = "promote"
	// LeaveTier removes the tier's members.
	LeaveTier MoveStage = "leave"
)

// The actions that only a move has. Its rules also return Done, Wait, Refuse and Promote.
const (
	// AbandonMove is a refusal that waiting cannot change, so it ends the run at once.
	AbandonMove Action = "abandon"
	// PinCluster records the ID of the observed cluster as that of the one that moves.
	PinCluster Action = "pin-cluster"
	// Reconcile takes the steps of Next until the machines that the stage wants are the voters.
	Reconcile Action = "reconcile"
	// SnapshotBeforeMove takes the snapshot that comes before a change.
	SnapshotBeforeMove Action = "snapshot"
	// TrustStackedCA has Machine accept peers from the stacked members' CA, and DistrustStackedCA ends that.
	TrustStackedCA    Action = "trust"
	DistrustStackedCA Action = "distrust"
	// RestartForCA stops etcd on Machine gracefully, so that it starts again with the CAs that it has been given.
	RestartForCA Action = "restart-for-ca"
	// AddStacked adds the control-plane machine at PrivateIP as a learner.
	AddStacked Action = "add-stacked"
	// StartStacked ends the stage. The rollout then starts Member, which has no agent to take that order.
	StartStacked Action = "start-stacked"
)

// Move is a stage of a move, and how far it has come. During a move, one cluster has members on a tier and stacked
// members on control-plane machines.
type Move struct {
	// Inward says that the data moves into the tier.
	Inward bool
	Stage  MoveStage
	// PrivateIP is that of the control-plane machine that the stage is about, if it is about one.
	PrivateIP string
	// QuotaMib is the quota of the members that the data moves to.
	QuotaMib int

	// The other fields record the steps whose effect no observation shows. They are never stored, and each of those
	// steps can be repeated. Pinned lasts for a run, and the others for a stage.
	Pinned, Reconciled, SnapshotTaken bool
	// Told names the machines whose peer CAs have been set, and Restarted is the last one that was told to restart.
	Told      []string
	Restarted string
}

// After returns the move once a step has succeeded.
func (m Move) After(step Step) Move {
	switch step.Action {
	case PinCluster:
		m.Pinned = true
	case Reconcile:
		m.Reconciled = true
	case SnapshotBeforeMove:
		m.SnapshotTaken = true
	case TrustStackedCA, DistrustStackedCA:
		m.Told = append(slices.Clone(m.Told), step.Machine.Name)
	case RestartForCA:
		m.Restarted = step.Machine.Name
	}
	return m
}

// MoveView is an observation of both sides of a move.
type MoveView struct {
	View
	// Subject is the ID of the member at Move.PrivateIP, or 0.
	Subject uint64
	// Agents has an entry for each machine of the tier.
	Agents []MoveAgent
	// DatabaseSize is that of the largest database of a healthy member, in bytes.
	DatabaseSize int64
	// HoldsData says that the cluster holds the control plane's data, and ReadError why that could not be read.
	// They are needed only until the cluster is pinned.
	HoldsData bool
	ReadError string
}

// MoveAgent is what a move needs to know of a machine's agent.
type MoveAgent struct {
	Machine string
	// Error says why the agent takes no orders, or is empty.
	Error string
	// RestartDue says that etcd started before the CAs of its peers last changed.
	RestartDue bool
}

func (v MoveView) subject() (member Member, listed bool) {
	if i := slices.IndexFunc(v.Members, func(m Member) bool { return m.ID == v.Subject }); i >= 0 {
		return v.Members[i], true
	}
	return Member{}, false
}

func (v MoveView) agentAnswers(machine string) bool {
	return slices.ContainsFunc(v.Agents, func(agent MoveAgent) bool { return agent.Machine == machine && agent.Error == "" })
}
