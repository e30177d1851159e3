package apid

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/api/security"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Lifetime is how long an Identity lasts.
const Lifetime = x509.DefaultCertificateValidityDuration

// NewIdentity follows controllers/secrets/api.go: a control-plane machine signs its own certificates, and a
// worker asks trustd on one of the given hosts.
func NewIdentity(ctx context.Context, m spec.Machine, trustd []string) (*Identity, error) {
	_, fqdn := m.Hostname()
	request := pki.Request{CommonName: fqdn, Names: pki.TalosNames(m), Server: true, Lifetime: Lifetime}
	identity := &Identity{Local: slices.Concat(m.Hostnames(), pki.Strings(m.Addresses()), []string{"127.0.0.1", "localhost"})}
	var err error
	if !m.IsControlPlane() {
		identity.Server, err = askTrustd(ctx, m, request, trustd)
		return identity, err
	}
	issue := func(request pki.Request) (*tls.Config, error) {
		pair, err := pki.Issue(m.Machine().Security().IssuingCA(), request)
		if err != nil {
			return nil, err
		}
		return pki.TLS(pair, pki.MachineCAs(m))
	}
	if identity.Server, err = issue(request); err != nil {
		return nil, err
	}
	identity.Client, err = issue(pki.Request{CommonName: fqdn, Organization: string(role.Impersonator), Client: true, Lifetime: Lifetime})
	return identity, err
}

func askTrustd(ctx context.Context, m spec.Machine, request pki.Request, hosts []string) (*tls.Config, error) {
	trust, err := pki.TLS(nil, pki.MachineCAs(m))
	if err != nil {
		return nil, err
	}
	csr, pair, err := x509.NewEd25519CSRAndIdentity(request.Options()...)
	if err != nil {
		return nil, err
	}
	ctx = metadata.AppendToOutgoingContext(ctx, "token", m.Machine().Security().Token())
	problems := errors.New("failed to sign API server CSR")
	for _, host := range hosts {
		conn, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(host, strconv.Itoa(constants.TrustdPort)),
			grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(trust)))
		if err != nil {
			return nil, err
		}
		attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
		signed, err := security.NewSecurityServiceClient(conn).Certificate(attempt, &security.CertificateRequest{Csr: csr.X509CertificateRequestPEM})
		cancel()
		if _ = conn.Close(); err == nil {
			return pki.TLS(&pki.Pair{Crt: signed.Crt, Key: pair.Key}, signed.Ca)
		}
		problems = errors.Join(problems, errors.New(host+": "+err.Error()))
	}
	return nil, problems
}

// ServeMaintenance serves the API of a machine that has no config, to anyone, under a throwaway
// certificate (controllers/secrets/maintenance.go).
func ServeMaintenance(ctx context.Context, listener net.Listener, m spec.Machine, register func(*grpc.Server)) error {
	defer func() { _ = listener.Close() }()
	ca, err := x509.NewSelfSignedCertificateAuthority()
	if err != nil {
		return err
	}
	names := slices.Concat(m.Hostnames(), pki.Strings(m.Instance.Private), pki.Strings(m.Instance.Public), []string{"127.0.0.1", "::1"})
	pair, err := pki.Issue(x509.NewCertificateAndKeyFromCertificateAuthority(ca), pki.Request{
		CommonName: constants.MaintenanceServiceCommonName, Names: names, Server: true,
	})
	if err != nil {
		return err
	}
	config, err := pki.TLS(pair, ca.CrtPEM)
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(config)))
	register(server)
	return serveUntil(ctx, listener, server)
}
