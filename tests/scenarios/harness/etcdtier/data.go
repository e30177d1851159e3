package etcdtier

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func (tier *Tier) Put(key, value string) {
	tier.T.Helper()
	tier.Eventually("a write", func(ctx context.Context) error {
		_, err := tier.Client.Put(ctx, key, value)
		return err
	})
}

func (tier *Tier) Get(key string, opts ...clientv3.OpOption) (got *clientv3.GetResponse) {
	tier.T.Helper()
	tier.Eventually("a read", func(ctx context.Context) (err error) {
		got, err = tier.Client.Get(ctx, key, opts...)
		return err
	})
	return got
}

func (tier *Tier) CheckValue(key, want string) {
	tier.T.Helper()
	if got := tier.Get(key).Kvs; len(got) != 1 || string(got[0].Value) != want {
		tier.T.Errorf("%s holds %v, want %q", key, got, want)
	}
}

func (tier *Tier) Revision() int64 { return tier.Get("any").Header.Revision }

// Compact discards the history before a revision.
func (tier *Tier) Compact(revision int64) {
	tier.T.Helper()
	tier.Eventually("a compaction", func(ctx context.Context) error {
		_, err := tier.Client.Compact(ctx, revision, clientv3.WithCompactPhysical())
		if errors.Is(err, rpctypes.ErrCompacted) {
			return nil // An earlier attempt got through.
		}
		return err
	})
}
