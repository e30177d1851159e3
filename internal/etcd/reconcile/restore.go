package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// ErrRestoreInMove refuses a restore during a move. A restore cannot stop stacked members, which would go on serving
// the old data.
var ErrRestoreInMove = errors.New("restoreFrom cannot be carried out during a move; finish the move and take it out, or restore into a new stack")

// restorer replaces the tier's cluster with a new cluster of one member, which converge then grows. It stages the data
// on one machine, stops every old member, and only then founds the new cluster on that machine.
//
// The machines record how far a restore got, so a second run goes on from there and never restores twice.
type restorer struct {
	*reconciler
	source        Source
	managedByMove bool
	staged        stagedData
	// adopted is the RestoreFrom of a killed run that founded a cluster which no state records.
	adopted string
}

// stagedData says where the data of the new cluster is ready.
type stagedData struct {
	// machine is "" until the data has been staged.
	machine string
	// position is where the longest log ended before a survivor's data was copied.
	position string
}

// restore carries out RestoreFrom. Even with an error, it returns the RestoreFrom of any killed run whose cluster it
// found and put on record.
func (r *reconciler) restore(ctx context.Context, managedByMove bool) (adopted string, err error) {
	source, err := ParseSource(r.spec.RestoreFrom)
	if err != nil {
		return "", err
	}
	restorer := &restorer{reconciler: r, source: source, managedByMove: managedByMove}
	err = r.wait.Until(ctx, func() error {
		o := confirmTrouble(ctx,
			func() *observation { return observe(ctx, r.dialer, r.clusterID, r.targets) },
			func(o *observation) bool {
				return !o.HasQuorum() && o.restoredBy(r.spec.RestoreFrom) == nil && o.hasSurvivor()
			})
		defer o.close()
		return restorer.advance(ctx, o)
	})
	return restorer.adopted, err
}

// advance takes the restore one step further. It returns nil once the restored member answers.
func (r *restorer) advance(ctx context.Context, o *observation) (err error) {
	if p := o.restoredBy(r.spec.RestoreFrom); p != nil {
		if p.etcd == nil {
			_ = p.agent.Restart(ctx) // The next observation shows whether it worked.
			return retry.Waiting("the restored member to start: %s", o.machine(p))
		}
		r.clusterID = p.etcd.Status.Header.ClusterId
		return nil
	}
	// A killed restore may have founded a cluster that no state records. That cluster now holds the tier's data,
	// so the snapshot before this restore must be taken of it.
	if p := o.find((*probe).servesRestoredData); p != nil && len(o.healthy()) == 0 {
		r.clusterID, r.adopted = p.etcd.Status.Header.ClusterId, p.agent.Restored
		return retry.Waiting("an observation of the cluster that the restore %q left", p.agent.Restored)
	}
	if err := r.checkAllCanStop(o); err != nil {
		return err
	}
	if err := r.renewCertificates(ctx, o); err != nil {
		return err
	}
	if r.staged.machine == "" {
		if r.staged, err = r.stage(ctx, o); err != nil {
			return r.refuse(err)
		}
		r.refusals.Reset()
		// Staging takes a while, so the tier is observed again before anything is stopped.
		return retry.After("verified "+r.source.Name, "the old members to stop")
	}
	if err := r.protectNewerData(ctx, o); err != nil {
		return err
	}
	if err := r.replaceCluster(ctx, o); err != nil {
		return retry.Waiting("the restore on %s: %w", r.staged.machine, err)
	}
	return retry.Waiting("the restored member %s to start", r.staged.machine)
}

// checkAllCanStop holds the restore back while a member may run that cannot be stopped, and would serve the old data.
func (r *restorer) checkAllCanStop(o *observation) error {
	if o.HasStackedMembers() && len(o.healthy()) > 0 && r.managedByMove {
		return ErrRestoreInMove
	}
	for _, m := range o.Machines {
		if p := o.byName(m.Name); p.agentSilent() || m.Wanted && m.State == plan.Installing {
			return retry.Waiting("every machine to answer before the restore: %s. Terminate it if it is lost, and run `pulumi up --refresh`", m)
		}
	}
	return nil
}

// stage has one machine fetch and verify the data.
func (r *restorer) stage(ctx context.Context, o *observation) (stagedData, error) {
	ctx, cancel := context.WithTimeout(ctx, r.spec.Deadline)
	defer cancel()
	source := r.source
	if source.Name == Survivor {
		return r.stageSurvivor(ctx, o)
	}
	if source.Bucket == "" {
		source.Bucket, source.Prefix = r.spec.Bucket, r.spec.Prefix
	}
	founder := o.find(func(p *probe) bool { return p.wanted })
	return r.stageOn(ctx, founder, agentapi.Stage{Folder: agentapi.Folder{Bucket: source.Bucket, Prefix: source.Prefix}, Name: source.Name})
}

func (r *restorer) stageOn(ctx context.Context, founder *probe, order agentapi.Stage) (stagedData, error) {
	order.ID, order.Token = r.spec.RestoreFrom, rand.Text()
	r.reporter.Status("verifying " + r.source.Name + " on " + founder.name)
	_, err := founder.agent.Stage(ctx, order)
	if err != nil {
		return stagedData{}, err
	}
	r.reporter.Warn("restoring from %s", r.source.Name)
	return stagedData{machine: founder.name}, nil
}

// protectNewerData is the last check before the old members stop. It takes a snapshot of a cluster that still works,
// and makes sure that the copy of a survivor's data has not fallen behind.
func (r *restorer) protectNewerData(ctx context.Context, o *observation) error {
	switch {
	case o.HasQuorum() && r.source.Name == Survivor:
		return errors.New("the tier has regained its quorum, so nothing was restored; take restoreFrom out")
	case o.HasQuorum():
		if err := r.snapshotOnce(ctx, o, agentapi.BeforeRestore); err != nil {
			return r.refuse(err)
		}
	case r.source.Name == Survivor && o.hasSurvivor():
		// Since the copy was made, a quorum may have come back for a while and acknowledged writes.
		survivors, err := findSurvivors(ctx, o)
		if err != nil {
			return retry.Waiting("the survivors' logs: %w", err)
		}
		if survivors[0].position > r.staged.position {
			r.staged = stagedData{}
			return retry.Waiting("a new copy of the survivor, whose log has grown")
		}
	}
	return nil
}

// replaceCluster stops the old members and sets their data aside. Only then does it start the new cluster.
func (r *restorer) replaceCluster(ctx context.Context, o *observation) error {
	ctx, cancel := context.WithTimeout(ctx, r.spec.Deadline)
	defer cancel()
	founder := o.byName(r.staged.machine)
	if founder == nil {
		return errors.New("the machine is gone")
	}
	r.reporter.Status("stopping the old members")
	// After checkAllCanStop, a machine without an agent is one that has never been a member.
	others := slices.DeleteFunc(slices.Clone(o.probes), func(p *probe) bool { return p.agent == nil || p == founder })
	for _, p := range others {
		if err := p.agent.Reset(ctx, agentapi.Reset{}); err != nil {
			return err
		}
	}
	if err := founder.agent.Reset(ctx, agentapi.Reset{Founds: r.spec.RestoreFrom}); err != nil {
		return err
	}
	r.reporter.Status("restoring on " + founder.name)
	return founder.agent.Restore(ctx, r.spec.RestoreFrom)
}

func (r *restorer) refuse(err error) error {
	return refuseIfLasting(&r.refusals, fmt.Sprintf("restoreFrom: %q cannot be used: %v. No data was touched", r.spec.RestoreFrom, err))
}

// restoredBy returns a machine whose data comes from the given RestoreFrom, or nil.
func (o *observation) restoredBy(restoreFrom string) *probe {
	return o.find(func(p *probe) bool {
		return p.agent != nil && p.agent.Restored == restoreFrom && p.agent.State != agentapi.Empty
	})
}

func (p *probe) servesRestoredData() bool {
	return p.agent != nil && p.agent.Restored != "" && p.etcd != nil && p.etcd.Healthy
}
