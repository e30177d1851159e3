package apid

import (
	"context"
	"crypto/tls"
	stdx509 "crypto/x509"
	"crypto/x509/pkix"
	"net"
	"slices"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/api/security"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// ServeTrustd signs server certificates for whoever has the machine token, until ctx ends.
func ServeTrustd(ctx context.Context, listener net.Listener, identity *loop.Value[*Identity], machine *loop.Value[spec.Machine]) error {
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return identity.Get().Server, nil },
	})))
	security.RegisterSecurityServiceServer(server, &trustd{machine: machine})
	return serveUntil(ctx, listener, server)
}

type trustd struct {
	security.UnimplementedSecurityServiceServer
	machine *loop.Value[spec.Machine]
}

// Certificate follows trustd/internal/reg/reg.go: what it signs has no role, and is for a server only.
func (t *trustd) Certificate(ctx context.Context, in *security.CertificateRequest) (*security.CertificateResponse, error) {
	m := t.machine.Get()
	if !slices.Equal(metadata.ValueFromIncomingContext(ctx, "token"), []string{m.Machine().Security().Token()}) {
		return nil, status.Error(codes.Unauthenticated, codes.Unauthenticated.String())
	}
	ca := m.Machine().Security().IssuingCA()
	signed, err := x509.NewCertificateFromCSRBytes(ca.Crt, ca.Key, in.Csr,
		x509.KeyUsage(stdx509.KeyUsageDigitalSignature), x509.ExtKeyUsage([]stdx509.ExtKeyUsage{stdx509.ExtKeyUsageServerAuth}),
		x509.OverrideSubject(func(subject *pkix.Name) { subject.Organization = nil }))
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "failed to sign CSR: %s", err)
	}
	return &security.CertificateResponse{Ca: pki.MachineCAs(m), Crt: signed.X509CertificatePEM}, nil
}
