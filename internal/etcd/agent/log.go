//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/backup"
)

// ReadLog implements agentapi.Orders.
func (a *agent) ReadLog(ctx context.Context) (agentapi.Log, error) {
	log, err := a.disk.data().ReadLog(ctx)
	if err != nil {
		return agentapi.Log{}, err
	}
	metrics, _ := a.metrics(ctx)
	revision := int64(metrics["etcd_debugging_mvcc_current_revision"])
	if revision == 0 {
		database, _ := datadir.ReadDatabase(a.disk.data().CurrentDatabase(log)) // The log counts without it.
		revision = database.Revision
	}
	return agentapi.Log{End: log.End, Revision: revision}, nil
}

// SaveLog implements agentapi.Orders.
func (a *agent) SaveLog(ctx context.Context) (saved agentapi.Snapshot, err error) {
	if a.settings().Backups == nil {
		return saved, backup.ErrDisabled
	}
	defer a.drills.Suspend()()
	err = a.inTurn(ctx, func() error {
		revision, err := a.salvage(ctx)
		if err == nil {
			saved, err = a.backups.PutLog(ctx, a.disk.path(salvagedFile), revision)
		}
		if err != nil {
			return errors.Join(err, a.discardSalvaged())
		}
		return nil
	})
	return saved, err
}

// salvaged says what salvagedFile holds. It is zero if there is no such file.
type salvaged struct {
	clusterID uint64
	end       agentapi.Position
	revision  int64
}

// salvage makes salvagedFile a snapshot of all that the member's log holds, unless it is that already.
func (a *agent) salvage(ctx context.Context) (revision int64, err error) {
	// To read the log first also spares a running etcd if it is damaged.
	log, err := a.disk.data().ReadLog(ctx)
	if err != nil {
		return 0, err
	}
	if kept := a.salvaged; kept.revision != 0 && kept.clusterID == log.ClusterID && kept.end == log.End {
		return kept.revision, nil
	}
	if err := a.discardSalvaged(); err != nil {
		return 0, err
	}
	if log, err = a.workshop().Salvage(ctx, a.disk.data(), a.whileStopped, a.disk.path(salvagedFile)); err != nil {
		return 0, fmt.Errorf("copying the member's data: %w", err)
	}
	database, err := a.workshop().Verify(ctx, a.disk.path(salvagedFile))
	if err != nil {
		return 0, err
	}
	a.salvaged = salvaged{log.ClusterID, log.End, database.Revision}
	return database.Revision, nil
}

func (a *agent) discardSalvaged() error {
	a.salvaged = salvaged{}
	return a.disk.remove(salvagedFile)
}
