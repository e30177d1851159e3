package etcd

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
)

// Client is a connection to etcd.
type Client = clientv3.Client

// Call is some work on etcd.
type Call func(context.Context, *Client) error

// Local makes a call to this machine's member.
func (s *Service) Local(ctx context.Context, limit time.Duration, call Call) error {
	return s.call(ctx, limit, onClientPort("localhost"), call)
}

// Any makes a call to whichever control-plane machine answers, whether or not its etcd is in the same
// cluster as this one's (NewClientFromControlPlaneIPs in internal/pkg/etcd/etcd.go).
func (s *Service) Any(ctx context.Context, limit time.Duration, call Call) error {
	endpoints := onClientPort(s.Endpoints()...)
	if len(endpoints) == 0 {
		return errors.New("no controlplane endpoints discovered yet")
	}
	rand.Shuffle(len(endpoints), func(i, j int) { endpoints[i], endpoints[j] = endpoints[j], endpoints[i] })
	return s.call(clientv3.WithRequireLeader(ctx), limit, endpoints, call)
}

func onClientPort(hosts ...string) []string {
	var endpoints []string
	for _, host := range hosts {
		endpoints = append(endpoints, net.JoinHostPort(host, strconv.Itoa(constants.EtcdClientPort)))
	}
	return endpoints
}

func (s *Service) call(ctx context.Context, limit time.Duration, endpoints []string, call Call) error {
	ca, caErr := s.Disk.Read(constants.EtcdCACert)
	crt, crtErr := s.Disk.Read(constants.EtcdAdminCert)
	key, keyErr := s.Disk.Read(constants.EtcdAdminKey)
	config, err := pki.TLS(&pki.Pair{Crt: crt, Key: key}, ca)
	if err := errors.Join(caErr, crtErr, keyErr, err); err != nil {
		return fmt.Errorf("error building etcd client TLS config: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: config, Context: ctx, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return call(ctx, client)
}

// join adds this machine as a learner, after removing any member of the same name (addMember in system/services/etcd.go).
func (s *Service) join(ctx context.Context, name string, peerURLs []string) (initial string, id uint64, err error) {
	log.Print("etcd is waiting to join the cluster; if this node is the first, please run `talosctl bootstrap`")
	ctx, cancel := context.WithTimeout(ctx, constants.EtcdJoinTimeout)
	defer cancel()
	add := func(ctx context.Context, client *Client) error {
		// Giving up early on the first call lets the next attempt use endpoints found since.
		first, cancel := context.WithTimeout(ctx, 4*time.Second)
		defer cancel()
		list, err := client.MemberList(first)
		if err != nil {
			return fmt.Errorf("error getting etcd member list: %w", err)
		}
		for _, member := range list.Members {
			if member.Name == name {
				if _, err := client.MemberRemove(ctx, member.ID); err != nil {
					return fmt.Errorf("error removing self from the member list: %w", err)
				}
			}
		}
		added, err := client.MemberAddAsLearner(ctx, peerURLs)
		if err != nil {
			return fmt.Errorf("error adding member: %w", err)
		}
		var entries []string
		for _, member := range added.Members {
			if member.ID == added.Member.ID {
				member.Name = name
			}
			for _, url := range member.PeerURLs {
				entries = append(entries, member.Name+"="+url)
			}
		}
		initial, id = strings.Join(entries, ","), added.Member.ID
		return nil
	}
	if !loop.Retry(ctx, "etcd join", 2*time.Second, func() error { return s.Any(ctx, 30*time.Second, add) }) {
		return "", 0, fmt.Errorf("failed to build initial etcd cluster: %w", ctx.Err())
	}
	return initial, id, nil
}

// promote asks each endpoint in turn, for ten minutes, and is not tried again after a reboot (promoteMember).
func (s *Service) promote(ctx context.Context, id uint64) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	loop.Retry(ctx, "etcd promotion", 2*time.Second, func() error {
		problems := errors.New("not yet")
		for _, endpoint := range onClientPort(s.Endpoints()...) {
			err := s.call(ctx, 3*time.Second, []string{endpoint}, func(ctx context.Context, client *Client) error {
				_, err := client.MemberPromote(ctx, id)
				return err
			})
			if err == nil || errors.Is(err, rpctypes.ErrMemberNotLearner) {
				log.Print("successfully promoted etcd member")
				return nil
			}
			if problems = errors.Join(problems, err); errors.Is(err, rpctypes.ErrMemberLearnerNotReady) {
				break
			}
		}
		return problems
	})
}

// localID waits for the local member to be healthy (internal/pkg/etcd/local.go).
func (s *Service) localID(ctx context.Context) (uint64, error) {
	for {
		status, changed := s.Status.Watch()
		if status.Healthy {
			return s.memberID.Get(), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return 0, fmt.Errorf("failed to get local etcd member ID: %w", ctx.Err())
		}
	}
}

// Leave removes this member, stops etcd and deletes its data (LeaveCluster in internal/pkg/etcd/etcd.go).
func (s *Service) Leave(ctx context.Context) error {
	if err := s.Any(ctx, 5*time.Minute, func(ctx context.Context, client *Client) error {
		id, err := s.localID(ctx)
		for again := err == nil; again; {
			_, err = client.MemberRemove(ctx, id)
			again = (errors.Is(err, rpctypes.ErrUnhealthy) || errors.Is(err, rpctypes.ErrStopped)) && loop.Sleep(ctx, 2*time.Second)
		}
		return err
	}); err != nil && !errors.Is(err, rpctypes.ErrMemberNotFound) {
		return fmt.Errorf("failed to leave cluster: %w", err)
	}
	s.Stop()
	return s.Disk.RemoveAll(constants.EtcdDataPath)
}

// ForfeitLeadership hands the lead to the first other member, healthy or not, and returns its name;
// or nothing, if this member does not lead (ForfeitLeadership in internal/pkg/etcd/etcd.go).
func (s *Service) ForfeitLeadership(ctx context.Context) (successor string, err error) {
	err = s.Any(ctx, 3*time.Minute, func(ctx context.Context, client *Client) error {
		id, err := s.localID(ctx)
		if err != nil {
			return err
		}
		list, err := client.MemberList(ctx)
		if err != nil {
			return fmt.Errorf("failed to list etcd members: %w", err)
		}
		others := slices.DeleteFunc(slices.Clone(list.Members), func(m *etcdserverpb.Member) bool { return m.ID == id })
		if len(list.Members) == 1 {
			return errors.New("cannot forfeit leadership, only one member")
		} else if len(others) == len(list.Members) {
			return fmt.Errorf("failed to find %016x in list of etcd members", id)
		}
		return s.Local(ctx, time.Minute, func(ctx context.Context, client *Client) error {
			_, err := client.MoveLeader(ctx, others[0].ID)
			if errors.Is(err, rpctypes.ErrNotLeader) {
				return nil
			}
			successor = others[0].Name
			return err
		})
	})
	return successor, err
}
