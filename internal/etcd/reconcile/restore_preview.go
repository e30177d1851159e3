package reconcile

import (
	"context"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// forecastTimeout bounds what a preview spends on reading logs and listing the folder.
const forecastTimeout = 30 * time.Second

// RestoreBegun reports whether a machine in Running has recorded RestoreFrom, which then needs its source no more.
func (t Tier) RestoreBegun(ctx context.Context) bool {
	o := observe(ctx, t.Dialer, 0, targetsAt(t.Spec.Running))
	defer o.close()
	from := t.Spec.RestoreFrom
	return o.restoredBy(from) != nil || o.find(func(p *probe) bool { return p.agent != nil && p.agent.Staged == from }) != nil
}

// CheckPoint asks the machines in Running whether the backups cover RestoreFrom. It reports false if that is not a time
// or a revision, or if no agent can list its folder. The problem continues a sentence that starts with the value.
func (t Tier) CheckPoint(ctx context.Context, state State) (checked bool, problem error) {
	r, err := newRestorer(newReconciler(t, parseID(state.ClusterID)), state.ManagedByMove)
	if err != nil || r.source.Name != "" {
		return false, nil // Apply reports a value that cannot be parsed.
	}
	ctx, cancel := context.WithTimeout(ctx, forecastTimeout)
	defer cancel()
	began := time.Now()
	o := observe(ctx, r.dialer, r.clusterID, targetsAt(r.spec.Running))
	defer o.close()
	view := r.view(o, began)
	if listRanges(ctx, o, r.folder(), &view); !view.RangesListed || view.RangesError != "" {
		return false, nil
	}
	return true, view.CheckPoint()
}

// WarnOfRestore says what a new RestoreFrom will leave out. It changes nothing, and asks only the machines in Running.
func (t Tier) WarnOfRestore(ctx context.Context, state State) {
	r, err := newRestorer(newReconciler(t, parseID(state.ClusterID)), state.ManagedByMove)
	if err != nil || plan.ReadsDisks(r.source.Name) {
		return // Apply reports a value that cannot be parsed.
	}
	ctx, cancel := context.WithTimeout(ctx, forecastTimeout)
	defer cancel()
	began := time.Now()
	o := observe(ctx, r.dialer, r.clusterID, targetsAt(r.spec.Running))
	defer o.close()
	view := r.view(o, began)
	if view.OwnFolder || view.Source == plan.Latest {
		listSnapshots(ctx, o, r.folder(), &view)
		listRanges(ctx, o, r.folder(), &view)
	}
	// With a quorum, the members' status has their revision. A long log takes a while to read.
	if !view.Quorum {
		readLogs(ctx, o, &view)
	}
	if warning := view.Forecast(); warning != "" {
		r.reporter.Warn("%s", warning)
	}
	// An agent's error can name the folder, which may be a secret. Apply reports it.
	if warning := view.DeltasLeftOut(); warning != "" && view.RangesError == "" {
		r.reporter.Warn("%s", warning)
	}
}
