package apid

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/siderolabs/grpc-proxy/proxy"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// backend is where a call goes: this machine's services, or another machine's apid (apid/pkg/backend/apid.go).
type backend struct {
	target string
	conn   *grpc.ClientConn
}

func proxyCalls() grpc.DialOption {
	return grpc.WithDefaultCallOptions(grpc.ForceCodecV2(proxy.Codec()), grpc.MaxCallRecvMsgSize(constants.GRPCMaxMessageSize))
}

// dial connects to another machine for as long as the call in ctx lasts.
func dial(ctx context.Context, target string, config *tls.Config) (*backend, error) {
	if _, _, err := net.SplitHostPort(target); err == nil || target == "" {
		return nil, fmt.Errorf("invalid target %q", target)
	}
	conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(target, strconv.Itoa(constants.ApidPort)),
		proxyCalls(), grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(config)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &backend{target: target, conn: conn}, nil
}

func (b *backend) String() string { return b.target }

func (b *backend) GetConnection(ctx context.Context, _ string) (context.Context, *grpc.ClientConn, error) {
	md, _ := metadata.FromIncomingContext(ctx)
	for _, key := range []string{":authority", "node", "nodes"} {
		md.Delete(key)
	}
	// An empty role keeps a caller who has none from being taken for the forwarding machine.
	md.Set(constants.APIAuthzRoleMetadataKey, append(callerRoles(ctx).Strings(), "")...)
	md.Set("proxyfrom", "apid")
	return metadata.NewOutgoingContext(ctx, md), b.conn, nil
}

// AppendInfo says which machine a reply is from. Every message starts with its metadata, as common.Empty
// does, and protobuf merges what is appended. A unary reply wraps its message in field 1.
func (b *backend) AppendInfo(streaming bool, reply []byte) ([]byte, error) {
	info, err := proto.Marshal(&common.Empty{Metadata: &common.Metadata{Hostname: b.target}})
	if streaming || err != nil {
		return slices.Concat(reply, info), err
	}
	_, _, tag := protowire.ConsumeTag(reply)
	message, length := protowire.ConsumeBytes(reply[max(tag, 0):])
	if tag < 0 || length < 0 {
		return nil, errors.New("unexpected message format")
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), slices.Concat(message, info)), nil
}

func (b *backend) BuildError(streaming bool, failure error) ([]byte, error) {
	message := &common.Empty{Metadata: &common.Metadata{Hostname: b.target, Error: failure.Error(), Status: status.Convert(failure).Proto()}}
	if streaming {
		return proto.Marshal(message)
	}
	return proto.Marshal(&common.EmptyResponse{Messages: []*common.Empty{message}})
}
