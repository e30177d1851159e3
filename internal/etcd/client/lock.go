package client

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

// The lock has the layout of etcd's own Mutex, which the agents use: each contender puts a key under its lease, and the
// oldest key holds the lock. The deployer cannot use that Mutex, whose session is bound to one connection, because the
// members that it is connected to come and go.
const (
	// lockLease is the same for every deployer, so one that follows a killed one takes its place at once.
	// Pulumi's own lock keeps two from running together.
	lockLease   clientv3.LeaseID = 0x6b75626574696572
	lockSeconds int64            = 60
)

var lockKey = fmt.Sprintf("%s/%x", agentapi.Lock, lockLease)

func (c connection) Lock(ctx context.Context) (held bool, err error) {
	// A full or corrupt database takes no new key from anyone, and only a change of members can mend it.
	if err := c.queueForLock(ctx); errors.Is(err, rpctypes.ErrCorrupt) {
		return true, nil
	} else if err != nil && !errors.Is(err, rpctypes.ErrNoSpace) {
		return false, err
	}
	first, err := c.Get(ctx, agentapi.Lock+"/", clientv3.WithFirstCreate()...)
	if errors.Is(err, rpctypes.ErrCorrupt) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return len(first.Kvs) == 0 || string(first.Kvs[0].Key) == lockKey, nil
}

func (c connection) queueForLock(ctx context.Context) error {
	_, err := c.KeepAliveOnce(ctx, lockLease)
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		// Only the generated stub lets the caller choose the ID.
		_, err = pb.NewLeaseClient(c.ActiveConnection()).LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: int64(lockLease), TTL: lockSeconds})
	}
	if err != nil {
		return rpctypes.Error(err)
	}
	_, err = c.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(lockKey), "=", 0)).
		Then(clientv3.OpPut(lockKey, "", clientv3.WithLease(lockLease))).Commit()
	return err
}

func (c connection) Unlock(ctx context.Context) error {
	if _, err := c.Revoke(ctx, lockLease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return err
	}
	return nil
}
