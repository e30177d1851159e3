//go:build linux

package live

import (
	"context"
	"math"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/stream"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// watchWindow is how much of a watch may be on its way to the agent. Left alone, gRPC would let that grow to 16 MiB.
const watchWindow = 2 << 20

// Feed implements stream.Member. It uses etcd's gRPC API without clientv3's wrappers, whose
// watch queues without limit what its reader has not taken, and joins fragments in memory.
type Feed struct {
	member Member

	mu     sync.Mutex
	client *clientv3.Client
}

// Feed returns a Feed that connects when it is first used.
func (m Member) Feed() *Feed { return &Feed{member: m} }

func (f *Feed) connection() (*grpc.ClientConn, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.client == nil {
		config, err := f.member.clientConfig(context.Background(), f.member.Address)
		if err != nil {
			return nil, err
		}
		if f.client, err = clientv3.New(config); err != nil {
			return nil, err
		}
	}
	return f.client.ActiveConnection(), nil
}

// Close ends the connection that all but a watch share. The next call makes a new one.
func (f *Feed) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.client != nil {
		_ = f.client.Close()
		f.client = nil
	}
}

// Sample needs no quorum.
func (f *Feed) Sample(ctx context.Context) (stream.Sample, error) {
	connection, err := f.connection()
	if err != nil {
		return stream.Sample{}, err
	}
	answer, err := etcdserverpb.NewMaintenanceClient(connection).Status(ctx, &etcdserverpb.StatusRequest{})
	if status.Code(err) == codes.Unavailable {
		// gRPC would wait ever longer between attempts, and would go on showing a certificate that has been renewed since.
		f.Close()
	}
	if err != nil {
		return stream.Sample{}, err
	}
	return stream.Sample{
		History: catalog.History(answer.Header.ClusterId), Revision: answer.Header.Revision, Size: answer.DbSizeInUse,
		Votes: !answer.IsLearner, Leads: answer.Leader == answer.Header.MemberId, HasLeader: answer.Leader != 0,
	}, nil
}

// Watch does not require a leader, so the last writes before a loss of the quorum still arrive. Its connection
// ends with the context.
func (f *Feed) Watch(ctx context.Context, from int64) (func() (*etcdserverpb.WatchResponse, error), error) {
	config, err := f.member.clientConfig(ctx, f.member.Address)
	if err != nil {
		return nil, err
	}
	config.DialOptions = append(config.DialOptions,
		grpc.WithContextDialer(dialGathering), grpc.WithStaticStreamWindowSize(watchWindow), grpc.WithStaticConnWindowSize(watchWindow))
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = client.Close() })
	// etcd keeps a fragment to the size of the largest request that it accepts, which the user can raise.
	watch, err := etcdserverpb.NewWatchClient(client.ActiveConnection()).Watch(ctx, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return nil, err
	}
	everything := []byte{0}
	return watch.Recv, watch.Send(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{
		CreateRequest: &etcdserverpb.WatchCreateRequest{Key: everything, RangeEnd: everything, StartRevision: from, Fragment: true},
	}})
}

// Leases fails if the list passes gRPC's limit of 4 MiB, which bounds its memory.
func (f *Feed) Leases(ctx context.Context) (ids []int64, err error) {
	connection, err := f.connection()
	if err != nil {
		return nil, err
	}
	answer, err := etcdserverpb.NewLeaseClient(connection).LeaseLeases(ctx, &etcdserverpb.LeaseLeasesRequest{})
	for _, lease := range answer.GetLeases() {
		ids = append(ids, lease.ID)
	}
	return ids, err
}

// GrantedTTL is answered by the leader.
func (f *Feed) GrantedTTL(ctx context.Context, lease int64) (int64, error) {
	connection, err := f.connection()
	if err != nil {
		return 0, err
	}
	answer, err := etcdserverpb.NewLeaseClient(connection).LeaseTimeToLive(ctx, &etcdserverpb.LeaseTimeToLiveRequest{ID: lease})
	return answer.GetGrantedTTL(), err
}
