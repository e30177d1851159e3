//go:build linux

package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

const (
	lockSeconds = 60
	// defragmentTimeout includes the wait for the lock.
	defragmentTimeout = time.Hour
)

// Defragment frees the unused part of the database. A member serves nothing meanwhile, so only one does it at a time,
// and only while the tier can spare it. begin is called when the wait is over, and what it returns when etcd is done.
func (m Member) Defragment(ctx context.Context, begin func() (end func())) error {
	ctx, cancel := context.WithTimeout(ctx, defragmentTimeout)
	defer cancel()
	return m.withLock(ctx, func(held func() error) error {
		if err := errors.Join(m.checkSteady(ctx), held()); err != nil {
			return fmt.Errorf("not now: %w", err)
		}
		defer begin()()
		return m.withClient(ctx, []string{m.Address}, func(client *clientv3.Client) error {
			_, err := client.Defragment(ctx, m.Address)
			return err
		})
	})
}

// withLock holds the lock through the other voters, if there are any, because this member is about to stop answering.
func (m Member) withLock(ctx context.Context, work func(held func() error) error) error {
	list, err := m.members(ctx)
	if err != nil {
		return err
	}
	var endpoints []string
	for _, member := range list.Members {
		if member.ID != list.Header.MemberId && !member.IsLearner {
			endpoints = append(endpoints, member.ClientURLs...)
		}
	}
	if len(endpoints) == 0 {
		endpoints = []string{m.Address}
	}
	return m.withClient(ctx, endpoints, func(client *clientv3.Client) error {
		granting, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		lease, err := client.Grant(granting, lockSeconds)
		if err != nil {
			return err
		}
		session, err := concurrency.NewSession(client, concurrency.WithLease(lease.ID), concurrency.WithTTL(lockSeconds))
		if err != nil {
			return err
		}
		// This revokes the lease, and so releases the lock.
		defer func() { _ = session.Close() }()
		// The session's context ends when its lease does, as it will once the endpoints have left the cluster.
		if err := concurrency.NewMutex(session, agentapi.Lock).Lock(session.Ctx()); err != nil {
			return err
		}
		return work(session.Ctx().Err)
	})
}

// checkSteady fails during a membership change, and while any member cannot serve a linearizable read.
func (m Member) checkSteady(ctx context.Context) error {
	list, err := m.members(ctx)
	if err != nil {
		return err
	}
	for _, member := range list.Members {
		if member.IsLearner || len(member.ClientURLs) == 0 {
			return fmt.Errorf("member %x is still joining", member.ID)
		}
		_, err := ask(ctx, m, member.ClientURLs[0], func(ctx context.Context, client *clientv3.Client) (*clientv3.GetResponse, error) {
			return client.Get(ctx, "health")
		})
		if err != nil {
			return fmt.Errorf("%s is not healthy: %w", member.Name, err)
		}
	}
	return nil
}
