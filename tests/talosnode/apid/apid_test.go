package apid_test

import (
	"context"
	"net"
	"testing"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/api/security"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/apid"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec/spectest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, m spec.Machine, run func(context.Context, net.Listener, *loop.Value[*apid.Identity]) error) string {
	var identity loop.Value[*apid.Identity]
	identity.Set(must(apid.NewIdentity(t.Context(), m, nil)))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = run(t.Context(), listener, &identity) }()
	return listener.Addr().String()
}

func dial(t *testing.T, m spec.Machine, address, serverName string, own *pki.Pair) *grpc.ClientConn {
	config := must(pki.TLS(own, pki.MachineCAs(m)))
	config.ServerName = serverName
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(config))))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestWhoMayCall(t *testing.T) {
	m := spectest.ControlPlane(t, "")
	address := serve(t, m, func(ctx context.Context, l net.Listener, identity *loop.Value[*apid.Identity]) error {
		return apid.Serve(ctx, l, identity, func(s *grpc.Server) {
			machine.RegisterMachineServiceServer(s, machine.UnimplementedMachineServiceServer{})
		})
	})
	const allowed, denied, refused = codes.Unimplemented, codes.PermissionDenied, codes.Unavailable
	for _, c := range []struct {
		role, serverName, method string
		alsoServer               bool
		want                     codes.Code
	}{
		{"os:admin", "10.0.1.5", "Bootstrap", false, allowed},
		{"os:reader", "203.0.113.5", "Version", false, allowed},
		{"os:reader", "10.0.1.5", "Reboot", false, denied},
		{"os:operator", "10.0.1.5", "ApplyConfiguration", false, denied},
		{"none", "10.0.1.5", "Version", false, denied},
		{"os:admin", "10.0.1.5", "Version", true, refused},
		{"os:admin", "api.example.test", "Version", false, refused},
	} {
		own := must(pki.Issue(m.Machine().Security().IssuingCA(), pki.Request{Organization: c.role, Client: true, Server: c.alsoServer}))
		err := dial(t, m, address, c.serverName, own).Invoke(t.Context(), "/machine.MachineService/"+c.method, &emptypb.Empty{}, &emptypb.Empty{})
		if status.Code(err) != c.want {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if _, err := machine.NewMachineServiceClient(dial(t, m, address, "10.0.1.5", nil)).Version(t.Context(), &emptypb.Empty{}); status.Code(err) != refused {
		t.Errorf("without a certificate: got %v", err)
	}
}

func TestTrustdWantsTheMachineToken(t *testing.T) {
	m := spectest.ControlPlane(t, "")
	var current loop.Value[spec.Machine]
	current.Set(m)
	address := serve(t, m, func(ctx context.Context, l net.Listener, identity *loop.Value[*apid.Identity]) error {
		return apid.ServeTrustd(ctx, l, identity, &current)
	})
	csr, _, err := x509.NewEd25519CSRAndIdentity()
	if err != nil {
		t.Fatal(err)
	}
	client := security.NewSecurityServiceClient(dial(t, m, address, "10.0.1.5", nil))
	for token, want := range map[string]codes.Code{m.Machine().Security().Token(): codes.OK, "another": codes.Unauthenticated} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "token", token)
		if _, err := client.Certificate(ctx, &security.CertificateRequest{Csr: csr.X509CertificateRequestPEM}); status.Code(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
