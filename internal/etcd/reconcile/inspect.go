package reconcile

import (
	"context"
	"maps"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// Inspect observes the tier without changing it, and warns of all that is wrong. It returns the state as it is now, and
// whether Apply would have something to do. A tier that the planner refuses to touch gives Apply nothing to do.
func (t Tier) Inspect(ctx context.Context, state State) (current State, needsApply bool) {
	r := newReconciler(t, parseID(state.ClusterID))
	o := confirmTrouble(ctx, func() *observation {
		o := r.observe(ctx)
		r.pinClusterID(o)
		return o
	}, func(o *observation) bool {
		return !state.ManagedByMove && (plan.Next(o.View).Action != plan.Done || slices.ContainsFunc(o.healthy(), (*probe).agentSilent))
	})
	defer o.close()
	if state.ManagedByMove {
		return r.newState(o, state), r.spec.Move == In && o.RunsOnTierAlone()
	}
	r.warnOfTrouble(o)
	switch plan.Next(o.View).Action {
	case plan.Refuse:
	case plan.Done:
		needsApply = o.hasSpaceAlarm() && o.fitsQuota(r.spec.QuotaMib)
	default:
		needsApply = true
	}
	return r.newState(o, state), needsApply
}

// newState returns the state to store after an observation.
func (r *reconciler) newState(o *observation, old State) State {
	state := State{
		ClusterID: formatID(r.clusterID), Restored: old.Restored, ManagedByMove: old.ManagedByMove,
		Members: memberStatuses(o.View), IDs: map[string]string{},
	}
	if old.ManagedByMove {
		clear(state.Members)
	}
	if old.ManagedByMove || !o.HasQuorum() {
		maps.Copy(state.IDs, old.IDs)
		return state
	}
	for _, m := range o.Members {
		if machine := o.MachineOf(m); machine.Wanted {
			state.IDs[machine.Key] = formatID(m.ID)
		}
	}
	return state
}

// memberStatuses returns State.Members. Its words are for the user and are stored, so they stay as they are:
// "dead" here is any voter that is not healthy, without the grace that quorum.Dead takes.
func memberStatuses(v plan.View) map[string]string {
	statuses := map[string]string{}
	for _, m := range v.Missing() {
		statuses[m.Name] = "missing"
		if len(v.Members) == 0 {
			statuses[m.Name] = "dead"
		}
	}
	for _, m := range v.Members {
		switch {
		case !v.MachineOf(m).Wanted:
			statuses[m.Machine] = "unknown"
		case m.Learner:
			statuses[m.Machine] = "learner"
		case m.Healthy():
			statuses[m.Machine] = "healthy"
		default:
			statuses[m.Machine] = "dead"
		}
	}
	return statuses
}

func (r *reconciler) warnOfTrouble(o *observation) {
	statuses := memberStatuses(o.View)
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		if statuses[name] != "healthy" {
			r.reporter.Warn("member %s is %s: %s", name, statuses[name], o.MachineNamed(name))
		}
	}
	r.warnOfStrayMachines(o)
	if step := plan.Next(o.View); step.Action == plan.Refuse {
		r.reporter.Warn("%s", step.Reason)
	}
	if o.hasSpaceAlarm() {
		r.reporter.Warn("the database has reached its quota, and refuses writes; raise quotaMib")
	}
	for _, p := range o.healthy() {
		if p.agent != nil && p.agent.BackupError != "" && r.spec.Backups {
			r.reporter.Warn("the last snapshot failed on %s: %s", p.name, p.agent.BackupError)
		}
	}
}

// warnOfStrayMachines names the machines that were being launched when a deployment was killed.
// No state records them, so nothing else will terminate them.
func (r *reconciler) warnOfStrayMachines(o *observation) {
	for _, p := range o.probes {
		if !p.wanted && p.lacksCertificates() {
			r.reporter.Warn("the machine at %s is not part of the tier; if a killed deployment left it behind, terminate it", p.address)
		}
	}
}
