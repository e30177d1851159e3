//go:build linux

// Package live is what the agent asks of its running member, and of the others.
package live

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/snapshot"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// callTimeout bounds a call that a healthy member answers at once.
const callTimeout = 5 * time.Second

// Member is the etcd on this machine.
type Member struct {
	// Address is the host and port at which it serves clients.
	Address string
	// TLS returns the configuration for a connection to any member.
	TLS func() (*tls.Config, error)
}

// SaveSnapshot writes a snapshot to a file, which appears only once it is complete. It returns the time whose data the
// snapshot holds: etcd fixes the content just before it sends the first part, however long the rest takes.
func (m Member) SaveSnapshot(ctx context.Context, path string) (time.Time, error) {
	config, err := m.clientConfig(ctx, m.Address)
	if err != nil {
		return time.Time{}, err
	}
	var download timedStream
	config.DialOptions = append(config.DialOptions, grpc.WithChainStreamInterceptor(download.open))
	if _, err := snapshot.SaveWithVersion(ctx, zap.NewNop(), config, path); err != nil {
		return time.Time{}, fmt.Errorf("saving a snapshot: %w", err)
	}
	return download.began, nil
}

// timedStream notes when its first message arrives.
type timedStream struct {
	grpc.ClientStream
	began time.Time
}

func (s *timedStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if s.began.IsZero() {
		s.began = time.Now()
	}
	return err
}

// open undoes clientv3's default, which is to wait for an etcd that is down. That would hold up all other snapshots.
func (s *timedStream) open(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (_ grpc.ClientStream, err error) {
	s.ClientStream, err = open(ctx, desc, conn, method, append(options, grpc.WaitForReady(false))...)
	return s, err
}

func (m Member) clientConfig(ctx context.Context, endpoints ...string) (clientv3.Config, error) {
	secure, err := m.TLS()
	config := clientv3.Config{Endpoints: endpoints, Context: ctx, Logger: zap.NewNop(), TLS: secure}
	if secure != nil {
		// gRPC would ignore ServerName and check the endpoint's address, and no certificate has those of a load balancer.
		config.DialOptions = []grpc.DialOption{grpc.WithAuthority(secure.ServerName)}
	}
	return config, err
}

// withClient runs work with a client of its own, which connects when it is first used.
func (m Member) withClient(ctx context.Context, endpoints []string, work func(*clientv3.Client) error) error {
	config, err := m.clientConfig(ctx, endpoints...)
	if err != nil {
		return err
	}
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return work(client)
}

// ask makes one quick call to one endpoint, on a new connection.
func ask[Answer any](ctx context.Context, m Member, endpoint string, call func(context.Context, *clientv3.Client) (Answer, error)) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = m.withClient(ctx, []string{endpoint}, func(client *clientv3.Client) (err error) {
		answer, err = call(ctx, client)
		return err
	})
	return answer, err
}

// status needs no quorum. Client.Status would open a second connection.
func (m Member) status(ctx context.Context, endpoint string) (*etcdserverpb.StatusResponse, error) {
	return ask(ctx, m, endpoint, func(ctx context.Context, client *clientv3.Client) (*etcdserverpb.StatusResponse, error) {
		return etcdserverpb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
	})
}

// members returns the membership as the local member knows it.
func (m Member) members(ctx context.Context, options ...clientv3.OpOption) (*clientv3.MemberListResponse, error) {
	return ask(ctx, m, m.Address, func(ctx context.Context, client *clientv3.Client) (*clientv3.MemberListResponse, error) {
		return client.MemberList(ctx, options...)
	})
}
