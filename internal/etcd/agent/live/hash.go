//go:build linux

package live

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// hashTimeout allows for reading the largest database from a slow disk.
const hashTimeout = 10 * time.Minute

// Hash returns the hash of the member's keys at the revision in the answer's header, which is not before any write that
// the cluster had acknowledged. The member applies no write while it reads its database for this.
func (m Member) Hash(ctx context.Context) (hash *etcdserverpb.HashKVResponse, err error) {
	_, err = ask(ctx, m, m.Address, func(ctx context.Context, client *clientv3.Client) (*clientv3.GetResponse, error) {
		return client.Get(ctx, "health")
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, hashTimeout)
	defer cancel()
	err = m.withClient(ctx, []string{m.Address}, func(client *clientv3.Client) (err error) {
		// For a given revision etcd may answer with a hash that it cached during a compaction, and which counts from the
		// compaction before. Revision 0 makes it compute one.
		hash, err = etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).HashKV(ctx, &etcdserverpb.HashKVRequest{})
		return err
	})
	return hash, err
}
