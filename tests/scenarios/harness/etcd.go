package harness

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/load"
)

// Endpoint is the URL at which the deployer reaches etcd on a machine.
func Endpoint(m labtest.Machine) string {
	return "https://" + net.JoinHostPort(cmp.Or(m.PublicIP, m.PrivateIP), "2379")
}

// MachineOf returns the machine that a member runs on, unless it has been terminated.
func (s *Stack) MachineOf(member *etcdserverpb.Member) (labtest.Machine, bool) {
	s.t.Helper()
	peer, err := url.Parse(member.PeerURLs[0])
	if err != nil {
		return labtest.Machine{}, false
	}
	machines := s.Machines(Etcd)
	i := slices.IndexFunc(machines, func(m labtest.Machine) bool { return m.PrivateIP == peer.Hostname() })
	if i < 0 {
		return labtest.Machine{}, false
	}
	return machines[i], true
}

// LiveEtcd returns a client that follows the tier's voters as they change. Get it before an update begins.
func (s *Stack) LiveEtcd() *clientv3.Client {
	s.t.Helper()
	client := s.Etcd()
	known := map[uint64]string{}
	load.FollowMembers(s.t, client, func(member *etcdserverpb.Member) string {
		if known[member.ID] == "" {
			if m, ok := s.MachineOf(member); ok {
				known[member.ID] = Endpoint(m)
			}
		}
		return known[member.ID]
	})
	return client
}

// Members waits for a linearizable member list from a client. Its header holds the cluster ID.
func (s *Stack) Members(client *clientv3.Client) (list *clientv3.MemberListResponse) {
	s.t.Helper()
	s.Eventually("etcd's member list", func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		list, err = client.MemberList(ctx)
		return err
	})
	return list
}

// Leader waits for the machine whose member leads. The client supplies the credentials.
func (s *Stack) Leader(client *clientv3.Client) (leader labtest.Machine) {
	s.t.Helper()
	s.Eventually("an etcd leader", func(ctx context.Context) error {
		machines := s.Machines(Etcd)
		for _, leader = range machines {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			status, err := client.Status(ctx, Endpoint(leader))
			cancel()
			if err == nil && status.Leader == status.Header.MemberId {
				return nil
			}
		}
		return fmt.Errorf("none of %d machines says that it leads", len(machines))
	})
	return leader
}

// LoadEtcd starts a load directly on the tier.
func (s *Stack) LoadEtcd(options load.Options) *load.Load {
	s.t.Helper()
	return load.Start(s.t, load.Etcd(s.LiveEtcd()), options)
}

// LoadKubernetes starts a load through the Kubernetes API.
func (s *Stack) LoadKubernetes(options load.Options) *load.Load {
	s.t.Helper()
	return load.Start(s.t, load.Kubernetes(s.t, s.RESTConfig()), options)
}
