package apid

import (
	"context"
	"path"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

var (
	readers   = []role.Role{role.Operator, role.Reader}
	operators = []role.Role{role.Operator}
	// allowed lists who besides an admin may call a method (internal/app/machined/pkg/system/services/machined.go).
	allowed = map[string][]role.Role{
		"Version": readers, "Hostname": readers, "ServiceList": readers, "Get": readers, "List": readers, "Watch": readers,
		"Containers": readers, "Logs": readers, "Dmesg": readers,
		"EtcdMemberList": {role.Operator, role.Reader, role.EtcdBackup}, "EtcdStatus": {role.Operator, role.Reader, role.EtcdBackup},
		"EtcdSnapshot": {role.Operator, role.EtcdBackup}, "Reboot": operators, "Shutdown": operators,
	}
)

// callerRoles are the organizations in the client's certificate. Only another apid may name roles
// in the metadata (pkg/grpc/middleware/authz/injector.go).
func callerRoles(ctx context.Context) role.Set {
	caller, _ := peer.FromContext(ctx)
	roles, _ := role.Parse(caller.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0].Subject.Organization)
	if roles.Includes(role.Impersonator) && len(metadata.ValueFromIncomingContext(ctx, constants.APIAuthzRoleMetadataKey)) > 0 {
		return forwardedRoles(ctx)
	}
	return roles
}

func forwardedRoles(ctx context.Context) role.Set {
	roles, _ := role.Parse(metadata.ValueFromIncomingContext(ctx, constants.APIAuthzRoleMetadataKey))
	return roles
}

// IsAdmin reports whether a call that came through the proxy is an admin's.
func IsAdmin(ctx context.Context) bool { return forwardedRoles(ctx).Includes(role.Admin) }

func authorize(ctx context.Context, method string) error {
	if IsAdmin(ctx) || forwardedRoles(ctx).IncludesAny(role.MakeSet(allowed[path.Base(method)]...)) {
		return nil
	}
	return status.Error(codes.PermissionDenied, "not authorized")
}

func authorizingServer() *grpc.Server {
	return grpc.NewServer(
		grpc.MaxRecvMsgSize(constants.GRPCMaxMessageSize),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if err := authorize(ctx, info.FullMethod); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			if err := authorize(stream.Context(), info.FullMethod); err != nil {
				return err
			}
			return handle(server, stream)
		}),
	)
}
