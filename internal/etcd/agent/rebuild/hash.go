//go:build linux

package rebuild

import (
	"context"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
)

// Hash starts etcd on a snapshot as a restore does, but without raising its revision, and returns the hash of its keys at
// a revision. It deletes the snapshot as soon as it has copied it.
func (w Workshop) Hash(ctx context.Context, snapshot string, revision int64) (hash *etcdserverpb.HashKVResponse, err error) {
	data := datadir.Dir(filepath.Join(w.Scratch, "data"))
	err = w.inScratch(func() error {
		if err := w.found(ctx, snapshot, data, "drill"); err != nil {
			return err
		}
		if err := os.Remove(snapshot); err != nil {
			return err
		}
		return w.trial(ctx, data, datadir.SizeOf(data.Database()), func(ctx context.Context, config clientv3.Config) error {
			return withClient(config, func(client *clientv3.Client) (err error) {
				// The revision is named, because a lease may expire meanwhile and add another.
				hash, err = etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).HashKV(ctx, &etcdserverpb.HashKVRequest{Revision: revision})
				return err
			})
		})
	})
	return hash, err
}
