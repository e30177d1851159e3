package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/quorum"
)

// view turns an observation, and the time at which it began, into what the restore's planner knows.
func (r *restorer) view(o *observation, began time.Time) plan.RestoreView {
	view := plan.RestoreView{
		ID: r.spec.RestoreFrom, Source: r.source.Name, Point: r.source.Point,
		OwnFolder: r.folder() == r.ownFolder(), Now: catalog.InstantOf(began),
		Backups: r.spec.Backups, SnapshotOptional: r.spec.SnapshotOptional, QuotaMib: r.spec.QuotaMib,
		Quorum: o.hasLastingQuorum(), AnyHealthy: len(o.healthy()) > 0, RestoreProgress: r.progress,
	}
	view.InMove = r.managedByMove && view.AnyHealthy && o.HasStackedMembers()
	for _, m := range o.Machines {
		view.Disks = append(view.Disks, o.byName(m.Name).disk(m))
	}
	// An agent of 0.1.0 does not say which cluster its data is of. Every member records the restore that its cluster
	// comes from, so a member with the same record does. That of the cluster on record is the likelier one.
	known := slices.DeleteFunc(slices.Clone(view.Disks), func(d plan.Disk) bool { return d.Log.Cluster == 0 })
	for i, d := range view.Disks {
		for _, other := range known {
			if d.Log.Cluster == 0 && other.Restored == d.Restored && (view.Disks[i].Log.Cluster == 0 || other.Log.Cluster == o.clusterID) {
				view.Disks[i].Log.Cluster = other.Log.Cluster
			}
		}
	}
	return view
}

// hasLastingQuorum leaves out a member that crashes again and again, as on a full disk.
// It can win an election and answer a probe between two crashes.
func (o *observation) hasLastingQuorum() bool {
	return quorum.Count(o.Voters(), func(m plan.Member) bool {
		p := o.byID(m.ID)
		return m.Healthy() && (p.agent == nil || p.agent.State != agentapi.Crashing)
	}).HasQuorum()
}

func (p *probe) disk(m plan.Machine) plan.Disk {
	d := plan.Disk{Machine: m, Silent: p.agentSilent(), Blank: p.lacksCertificates()}
	if p.etcd != nil {
		header := p.etcd.Status.Header
		d.Answers, d.Healthy, d.Log.Cluster, d.Revision = true, p.etcd.Healthy, header.ClusterId, header.Revision
	}
	if p.agent != nil {
		d.Version1, d.HasData, d.Active = p.version1(), p.hasData(), p.active()
		d.RestoresPoints = p.agent.RestoresPoints
		d.Restored, d.Fenced, d.Log.Cluster = p.agent.Restored, p.agent.Staged, cmp.Or(p.agent.ClusterID, d.Log.Cluster)
		source, _ := ParseSource(d.Fenced) // It was checked before that restore began.
		d.FencedReadsDisks = plan.ReadsDisks(source.Name)
	}
	return d
}

// readLogs adds to a view where the log on each disk ends.
func readLogs(ctx context.Context, o *observation, view *plan.RestoreView) {
	var group sync.WaitGroup
	for i := range view.Disks {
		if d := &view.Disks[i]; d.HasData {
			group.Go(func() {
				log, err := o.byName(d.Name).agent.ReadLog(ctx)
				if err != nil {
					d.LogError = err.Error()
					return
				}
				d.Log.End, d.Revision = plan.Position(log.End), max(d.Revision, log.Revision)
			})
		}
	}
	group.Wait()
	view.LogsRead = true
}

// listSnapshots adds a folder's snapshots to a view. It asks the agents in turn, until one has listed them.
func listSnapshots(ctx context.Context, o *observation, folder agentapi.Folder, view *plan.RestoreView) {
	view.Listed, view.ListError = true, agentapi.ErrVersion1.Error()
	for _, p := range o.probes {
		if p.agent == nil {
			continue
		}
		snapshots, err := p.agent.ListSnapshots(ctx, folder)
		if err != nil {
			if !errors.Is(err, agentapi.ErrVersion1) {
				view.ListError = err.Error()
			}
			continue
		}
		view.ListError = ""
		for _, s := range snapshots {
			view.Snapshots = append(view.Snapshots, plan.Snapshot{
				Name: s.Name, Revision: s.Revision, BeforeRestore: s.Reason == agentapi.BeforeRestore, Misdated: s.Misdated,
			})
		}
		return
	}
}

// listRanges adds a folder's ranges to a view. It asks the agents that know the order in turn, until one has listed them.
// If there is no such agent, it leaves the view as it is.
func listRanges(ctx context.Context, o *observation, folder agentapi.Folder, view *plan.RestoreView) {
	for _, p := range o.probes {
		if p.agent == nil || !p.agent.RestoresPoints {
			continue
		}
		view.RangesListed = true
		ranges, err := p.agent.ListRanges(ctx, folder)
		if err == nil {
			view.Ranges, view.RangesError = ranges, ""
			return
		}
		view.RangesError = err.Error()
	}
}

// restoredBy returns a machine whose data comes from the given RestoreFrom, or nil.
func (o *observation) restoredBy(restoreFrom string) *probe {
	return o.find(func(p *probe) bool { return p.hasData() && p.agent.Restored == restoreFrom })
}

func (p *probe) hasData() bool {
	return p.agent != nil && p.agent.State != agentapi.Empty && p.agent.State != agentapi.Installing
}

// active reports whether etcd runs on the machine's data, or is being started again.
func (p *probe) active() bool { return p.hasData() && p.agent.State != agentapi.Stopped }
