package etcdclient

import (
	"context"
	"errors"
	"net"
	"strconv"

	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// Member is a connection to one member, and what it said.
type Member struct {
	*clientv3.Client
	Status *pb.StatusResponse
	// List is the member's view of the member list. It is current if the member is Healthy.
	List []*pb.Member
	// Healthy says that the member has just been in touch with a quorum.
	Healthy bool
}

// Member connects to the member at an address and examines it. The caller closes the result.
func (d *Dialer) Member(ctx context.Context, host string) (*Member, error) {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + net.JoinHostPort(host, strconv.Itoa(firewall.EtcdClientPort))},
		TLS:       d.etcd, Logger: zap.NewNop(), MaxUnaryRetries: 1,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(d.dial)},
	})
	if err != nil {
		return nil, err
	}
	// The generated stub fails at once on a closed port, where the client would wait for it to open.
	status, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	member := &Member{Client: client, Status: status}
	if status.IsLearner {
		return member, nil
	}
	if list, err := client.MemberList(ctx, clientv3.WithSerializable()); err == nil {
		member.List = list.Members
	}
	if status.Leader != 0 {
		// By default the list is linearizable, which takes a quorum.
		if list, err := client.MemberList(ctx); err == nil {
			member.List, member.Healthy = list.Members, true
		}
	}
	return member, nil
}

// Commit proves that a write commits. A lease goes through the log and onto disk, and leaves no key behind.
func (m *Member) Commit(ctx context.Context) error {
	lease, err := m.Grant(ctx, 60)
	if err == nil {
		_, err = m.Revoke(ctx, lease.ID)
	}
	return err
}

// Hold opens a stream that lasts until ctx ends. A member that is told to stop goes on voting while
// it has one, for its request timeout of 7 s.
func (m *Member) Hold(ctx context.Context) error {
	created, open := <-m.Watch(ctx, "\x00kubetier", clientv3.WithCreatedNotify())
	if !open {
		return errors.New("the member closed a new stream")
	}
	return created.Err()
}
