//go:build linux

package agent

import (
	"context"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/backup"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// Snapshot implements agentapi.Orders.
func (a *agent) Snapshot(ctx context.Context, reason agentapi.Reason) (agentapi.Snapshot, error) {
	return a.backups.Take(ctx, reason)
}

// ListSnapshots implements agentapi.Orders.
func (a *agent) ListSnapshots(ctx context.Context, folder agentapi.Folder) ([]agentapi.Snapshot, error) {
	listing, err := backup.Open(a.aws, folder).List(ctx)
	return listing.Snapshots, err
}

// ListRanges implements agentapi.Orders.
func (a *agent) ListRanges(ctx context.Context, folder agentapi.Folder) (catalog.Ranges, error) {
	content, err := backup.Open(a.aws, folder).Catalog(ctx)
	if err != nil {
		return nil, err
	}
	return content.Ranges(), nil
}

// saveSnapshot writes a snapshot of the running member to a file, verifies it, and returns its revision.
func (a *agent) saveSnapshot(ctx context.Context, path string) (int64, error) {
	if err := a.member().SaveSnapshot(ctx, path); err != nil {
		return 0, err
	}
	database, err := a.workshop().Verify(ctx, path)
	return database.Revision, err
}

// tendBackups leaves the snapshots to the leader: there is one, and a dead one is replaced within seconds.
func (a *agent) tendBackups(ctx context.Context) error {
	if metrics, _ := a.metrics(ctx); !metrics.isLeader() {
		a.backups.StandDown()
		return nil
	}
	return a.backups.Tend(ctx)
}
