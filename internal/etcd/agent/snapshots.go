//go:build linux

package agent

import (
	"context"
	"time"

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

// saveSnapshot writes a snapshot of the running member to a file, and verifies it.
func (a *agent) saveSnapshot(ctx context.Context, path string) (backup.Saved, error) {
	at, err := a.member().SaveSnapshot(ctx, path)
	if err != nil {
		return backup.Saved{}, err
	}
	database, err := a.workshop().Verify(ctx, path)
	return backup.Saved{Revision: database.Revision, Time: at}, err
}

// tendBackups lets every voter look after the snapshots, so that a leader which cannot take them is made up for.
func (a *agent) tendBackups(ctx context.Context) error {
	recording, _ := a.stream.Status()
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	sample, err := a.feed.Sample(asking)
	if err != nil || !sample.Votes || !sample.HasLeader {
		a.backups.StandDown()
		return nil
	}
	return a.backups.Tend(ctx, backup.Role{Leads: sample.Leads, Revision: sample.Revision, Records: recording.Recording, Resumed: recording.Resumed})
}
