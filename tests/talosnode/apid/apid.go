// Package apid is the front of the Talos API: TLS, roles and forwarding between machines; and trustd, which
// signs the workers' certificates for it. It mirrors internal/app/{apid,trustd} in Talos.
package apid

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/grpc-proxy/proxy"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
)

// Identity is what a machine's API runs on.
type Identity struct {
	// Server presents the machine's certificate and trusts the machine CA.
	Server *tls.Config
	// Client is for forwarding. A worker has none.
	Client *tls.Config
	// Local holds the machine's own names and addresses.
	Local []string
}

// Serve passes calls to the services that register adds, or to the machines that they name, until ctx ends.
func Serve(ctx context.Context, listener net.Listener, identity *loop.Value[*Identity], register func(*grpc.Server)) error {
	machined, pipe := authorizingServer(), bufconn.Listen(1<<16)
	register(machined)
	go func() { _ = machined.Serve(pipe) }()
	defer machined.Stop()
	local, err := grpc.NewClient("passthrough:///machined", proxyCalls(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }))
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer func() { _ = local.Close() }()
	direct := func(ctx context.Context, method string) (proxy.Mode, []proxy.Backend, error) {
		return route(ctx, method, identity.Get(), local)
	}
	streamed := func(method string) bool {
		return slices.Contains([]string{"Kubeconfig", "EtcdSnapshot", "Logs", "Dmesg"}, path.Base(method))
	}
	return serveUntil(ctx, listener, grpc.NewServer(
		grpc.Creds(credentials.NewTLS(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			config := identity.Get().Server.Clone()
			config.ClientAuth, config.VerifyPeerCertificate = tls.RequireAndVerifyClientCert, onlyClientUsage
			return config, nil
		}})),
		grpc.ForceServerCodecV2(proxy.Codec()), grpc.MaxRecvMsgSize(constants.GRPCMaxMessageSize),
		grpc.UnknownServiceHandler(proxy.TransparentHandler(direct, proxy.WithStreamedDetector(streamed))),
	))
}

// serveUntil lets calls in flight finish, so that the reply to a reboot gets out.
func serveUntil(ctx context.Context, listener net.Listener, server *grpc.Server) error {
	defer context.AfterFunc(ctx, func() {
		defer time.AfterFunc(2*time.Second, server.Stop).Stop()
		server.GracefulStop()
	})()
	return server.Serve(listener)
}

// onlyClientUsage keeps a server's certificate from acting as a client's (verifyExtKeyUsage in apid/main.go).
func onlyClientUsage(_ [][]byte, chains [][]*x509.Certificate) error {
	if leaf := chains[0][0]; !leaf.IsCA && !slices.Equal(leaf.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) {
		return fmt.Errorf("certificate %q is missing the client auth extended key usage", leaf.Subject)
	}
	return nil
}

// route follows apid/pkg/director/director.go. A control-plane machine dials even itself.
func route(ctx context.Context, method string, identity *Identity, local *grpc.ClientConn) (proxy.Mode, []proxy.Backend, error) {
	md, _ := metadata.FromIncomingContext(ctx)
	mode, targets := proxy.One2One, md["node"]
	if len(md["nodes"]) > 0 {
		mode, targets = proxy.One2Many, md["nodes"]
	}
	switch {
	case len(md["node"]) > 1:
		return mode, nil, status.Error(codes.InvalidArgument, "node metadata must be single-valued")
	case len(targets) == 0, len(md["proxyfrom"]) > 0, identity.Client == nil && len(targets) == 1 && slices.Contains(identity.Local, targets[0]):
		return proxy.One2One, []proxy.Backend{&backend{conn: local}}, nil
	case mode == proxy.One2Many && strings.HasPrefix(method, "/cosi."):
		return mode, nil, status.Error(codes.InvalidArgument, "one-2-many proxying is not supported for COSI methods")
	case identity.Client == nil:
		return mode, nil, status.Error(codes.PermissionDenied, "no request forwarding")
	}
	var backends []proxy.Backend
	for _, target := range targets {
		remote, err := dial(ctx, target, identity.Client)
		if err != nil {
			return mode, nil, status.Error(codes.Internal, err.Error())
		}
		backends = append(backends, remote)
	}
	return mode, backends, nil
}
