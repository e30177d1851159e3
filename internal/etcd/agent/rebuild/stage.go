//go:build linux

package rebuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// Stage makes the data of a new cluster from a snapshot, and proves that etcd starts on it.
// target appears only on success, and is not yet synced.
func (w Workshop) Stage(ctx context.Context, snapshot string, order agentapi.Stage, target datadir.Dir) (agentapi.Staged, error) {
	source, err := w.Verify(ctx, snapshot)
	if err != nil {
		return agentapi.Staged{}, err
	}
	if err := NeedRoom(filepath.Dir(w.Scratch), datadir.SizeOf(snapshot)); err != nil {
		return agentapi.Staged{}, err
	}
	data := datadir.Dir(filepath.Join(w.Scratch, "data"))
	err = w.inScratch(func() error {
		// etcdutl adds the bump to the revision of the newest key.
		bump := firstRevision(time.Now(), max(source.Revision, order.Above)) - source.NewestKey
		if err := w.found(ctx, snapshot, data, order.Token, fmt.Sprint("--bump-revision=", bump), "--mark-compacted"); err != nil {
			return err
		}
		err := w.trial(ctx, data, datadir.SizeOf(snapshot), func(ctx context.Context, config clientv3.Config) error {
			return withClient(config, func(client *clientv3.Client) error { return release(ctx, client) })
		})
		if err != nil {
			return err
		}
		return os.Rename(string(data), string(target))
	})
	if err != nil {
		return agentapi.Staged{}, err
	}
	return agentapi.Staged{Revision: source.Revision, Size: datadir.SizeOf(target.Database())}, nil
}

// firstRevision follows the clock, so that it is also above every revision that an earlier restore has led to.
func firstRevision(now time.Time, seen int64) int64 {
	return max(now.Unix()*100_000, seen+catalog.RestoreGap)
}

// release frees the new cluster of what the old members held. Their lock would last until its lease ran out, and their
// alarms for ever. etcd raises NOSPACE again if the database is still too large.
func release(ctx context.Context, client *clientv3.Client) error {
	alarms, err := client.AlarmList(ctx)
	if err != nil {
		return err
	}
	for _, alarm := range alarms.Alarms {
		if alarm.Alarm == etcdserverpb.AlarmType_CORRUPT {
			return errors.New("it has a CORRUPT alarm, so the old members disagreed about it; restore an earlier snapshot")
		}
		if _, err := client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
			return err
		}
	}
	_, err = client.Delete(ctx, agentapi.Lock+"/", clientv3.WithPrefix())
	return err
}
