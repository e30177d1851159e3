package talosnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/etcd"
)

// callersLimit stands for no limit: on Talos these calls wait for etcd as long as the caller does.
const callersLimit = time.Hour

func (a *machineAPI) Bootstrap(_ context.Context, in *machine.BootstrapRequest) (*machine.BootstrapResponse, error) {
	log.Print("bootstrap request received")
	switch {
	case !a.machine.Get().IsControlPlane():
		return nil, status.Error(codes.FailedPrecondition, "bootstrap can only be performed on a control plane node")
	case a.etcd.Status.Get().State == "":
		return nil, status.Error(codes.FailedPrecondition, "bootstrap is not available yet")
	case in.RecoverEtcd:
		return nil, status.Error(codes.Unimplemented, "the lab does not recover etcd from a snapshot")
	}
	err := a.etcd.Bootstrap()
	if errors.Is(err, etcd.ErrNotEmpty) {
		return nil, status.Error(codes.AlreadyExists, err.Error())
	}
	return &machine.BootstrapResponse{Messages: []*machine.Bootstrap{{}}}, err
}

func (a *machineAPI) EtcdMemberList(ctx context.Context, in *machine.EtcdMemberListRequest) (*machine.EtcdMemberListResponse, error) {
	if err := a.onlyControlPlane("member list"); err != nil {
		return nil, err
	}
	ask, members := a.etcd.Any, &machine.EtcdMembers{}
	if in.QueryLocal {
		ask = a.etcd.Local
	}
	err := ask(clientv3.WithRequireLeader(ctx), callersLimit, func(ctx context.Context, client *etcd.Client) error {
		list, err := client.MemberList(ctx)
		if err != nil {
			return err
		}
		for _, m := range list.Members {
			members.LegacyMembers = append(members.LegacyMembers, m.Name)
			members.Members = append(members.Members, &machine.EtcdMember{
				Id: m.ID, Hostname: m.Name, PeerUrls: m.PeerURLs, ClientUrls: m.ClientURLs, IsLearner: m.IsLearner,
			})
		}
		return nil
	})
	return &machine.EtcdMemberListResponse{Messages: []*machine.EtcdMembers{members}}, err
}

func (a *machineAPI) EtcdStatus(ctx context.Context, _ *emptypb.Empty) (*machine.EtcdStatusResponse, error) {
	if err := a.onlyControlPlane("etcd status"); err != nil {
		return nil, err
	}
	reply := &machine.EtcdStatus{}
	err := a.etcd.Local(ctx, callersLimit, func(ctx context.Context, client *etcd.Client) error {
		s, err := client.Status(ctx, client.Endpoints()[0])
		if err != nil {
			return fmt.Errorf("failed to query etcd status: %w", err)
		}
		reply.MemberStatus = &machine.EtcdMemberStatus{
			MemberId: s.Header.MemberId, ProtocolVersion: s.Version, StorageVersion: s.StorageVersion, DbSize: s.DbSize, DbSizeInUse: s.DbSizeInUse,
			Leader: s.Leader, RaftIndex: s.RaftIndex, RaftTerm: s.RaftTerm, RaftAppliedIndex: s.RaftAppliedIndex, Errors: s.Errors, IsLearner: s.IsLearner,
		}
		return nil
	})
	return &machine.EtcdStatusResponse{Messages: []*machine.EtcdStatus{reply}}, err
}

func (a *machineAPI) EtcdRemoveMemberByID(ctx context.Context, in *machine.EtcdRemoveMemberByIDRequest) (*machine.EtcdRemoveMemberByIDResponse, error) {
	if err := a.onlyControlPlane("etcd remove member"); err != nil {
		return nil, err
	}
	err := a.etcd.Any(ctx, callersLimit, func(ctx context.Context, client *etcd.Client) error {
		_, err := client.MemberRemove(ctx, in.MemberId)
		return err
	})
	if errors.Is(err, rpctypes.ErrMemberNotFound) {
		return nil, status.Error(codes.NotFound, err.Error())
	} else if err != nil {
		return nil, fmt.Errorf("failed to remove member: %w", err)
	}
	log.Printf("removed etcd member %016x", in.MemberId)
	return &machine.EtcdRemoveMemberByIDResponse{Messages: []*machine.EtcdRemoveMemberByID{{}}}, nil
}

func (a *machineAPI) EtcdLeaveCluster(ctx context.Context, _ *machine.EtcdLeaveClusterRequest) (*machine.EtcdLeaveClusterResponse, error) {
	if err := a.onlyControlPlane("etcd leave"); err != nil {
		return nil, err
	}
	return &machine.EtcdLeaveClusterResponse{Messages: []*machine.EtcdLeaveCluster{{}}}, a.etcd.Leave(ctx)
}

func (a *machineAPI) EtcdForfeitLeadership(ctx context.Context, _ *machine.EtcdForfeitLeadershipRequest) (*machine.EtcdForfeitLeadershipResponse, error) {
	if err := a.onlyControlPlane("etcd forfeit leadership"); err != nil {
		return nil, err
	}
	successor, err := a.etcd.ForfeitLeadership(ctx)
	if err != nil {
		return nil, fmt.Errorf("failed to forfeit leadership: %w", err)
	}
	return &machine.EtcdForfeitLeadershipResponse{Messages: []*machine.EtcdForfeitLeadership{{Member: successor}}}, nil
}

func (a *machineAPI) EtcdSnapshot(_ *machine.EtcdSnapshotRequest, stream machine.MachineService_EtcdSnapshotServer) error {
	if err := a.onlyControlPlane("etcd snapshot"); err != nil {
		return err
	}
	return a.etcd.Local(stream.Context(), callersLimit, func(ctx context.Context, client *etcd.Client) error {
		snapshot, err := client.SnapshotWithVersion(ctx)
		if err != nil {
			return fmt.Errorf("failed reading etcd snapshot: %w", err)
		}
		_, err = io.Copy(dataWriter{stream}, snapshot.Snapshot)
		return errors.Join(err, snapshot.Snapshot.Close())
	})
}

type dataWriter struct {
	stream machine.MachineService_EtcdSnapshotServer
}

func (w dataWriter) Write(chunk []byte) (int, error) {
	return len(chunk), w.stream.Send(&common.Data{Bytes: chunk})
}
