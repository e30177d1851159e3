package plan

import "fmt"

// Change says what a new config disturbs on a machine. Only the machine can tell whether it needs a reboot, so the
// details of a Reconfigure step are planned after a dry run.
type Change struct {
	Reboots, RestartsLink, RestartsKubelet bool
}

// Procedure says how to carry out a Reconfigure step.
type Procedure struct {
	// WithdrawFirst means that the API server must finish its requests and stop before the config is applied.
	WithdrawFirst bool
	// RestartKubelet means that no API server is in service, so the kubelet needs a restart to start the changed pods.
	RestartKubelet bool
	// RollBack means that the machine worked, and so gets its previous config back if the new one breaks it.
	RollBack bool
	// RestartKubeletOnRollBack is RestartKubelet for that case, in which the machine's own API server is down.
	RestartKubeletOnRollBack bool
}

// ProcedureFor returns the safe way to make a change to a machine, or an error if there is none.
func (v View) ProcedureFor(m *Status, change Change) (Procedure, error) {
	if change.Reboots && !v.mayReboot(m) {
		return Procedure{}, fmt.Errorf("%s must reboot to take the new config, and etcd would lose its quorum (members: %d). "+
			"Give the nodes new keys, which replaces them, or grow to three first", m.Machine, len(v.voters()))
	}
	// A reboot and a restart of the link both cut the API server off from etcd, and a restarted kubelet kills a static
	// pod that it does not know after one second.
	cutsRequests := change.Reboots || change.RestartsLink || change.RestartsKubelet
	alone := !v.othersServe(m)
	return Procedure{
		WithdrawFirst:            cutsRequests && m.Answering && !alone,
		RestartKubelet:           alone && !m.Ready && !change.Reboots,
		RollBack:                 m.serving(),
		RestartKubeletOnRollBack: alone && !change.Reboots,
	}, nil
}

// mayReboot reports whether etcd keeps its quorum while a machine is down.
func (v View) mayReboot(m *Status) bool {
	return m.Role != Voter || v.countVoters().SurvivesReboot(m.Healthy)
}
