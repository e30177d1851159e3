package etcdtier

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func (tier *Tier) Put(key, value string) {
	tier.T.Helper()
	tier.Eventually("a write", func(ctx context.Context) error {
		_, err := tier.Client.Put(ctx, key, value)
		return err
	})
}

func (tier *Tier) Get(key string) (got *clientv3.GetResponse) {
	tier.T.Helper()
	tier.Eventually("a read", func(ctx context.Context) (err error) {
		got, err = tier.Client.Get(ctx, key)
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
