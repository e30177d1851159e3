package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

// snapshotOnce takes the safety snapshot of this run, unless it has been taken or backups are off.
func (r *reconciler) snapshotOnce(ctx context.Context, o *observation, reason agentapi.Reason) error {
	if r.snapshotTaken || !r.spec.Backups {
		return nil
	}
	if err := r.snapshot(ctx, o, reason); err != nil && !r.spec.SnapshotOptional {
		return fmt.Errorf("the snapshot that comes before a change failed: %w. Mend that, or set backups.proceedOnFailure, and run `pulumi up` again", err)
	} else if err != nil {
		r.reporter.Warn("going on without a snapshot: %v", err)
	}
	r.snapshotTaken = true
	return nil
}

// snapshot asks the agents of the healthy members in turn, until one has uploaded a snapshot.
func (r *reconciler) snapshot(ctx context.Context, o *observation, reason agentapi.Reason) error {
	ctx, cancel := context.WithTimeout(ctx, r.spec.Deadline)
	defer cancel()
	r.reporter.Status("taking a snapshot")
	err := errors.New("the agent of no healthy member answers")
	for _, p := range o.healthy() {
		if p.agent == nil {
			continue
		}
		// This deployment may have changed where snapshots go, so the agent reads its settings first.
		if err = p.agent.Fetch(ctx); err == nil {
			_, err = p.agent.Snapshot(ctx, reason)
		}
		if err == nil {
			break
		}
	}
	return err
}
