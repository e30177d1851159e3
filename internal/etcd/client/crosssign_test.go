package client

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// issue returns a certificate with a new key. Without a signer, it signs itself.
func issue(template x509.Certificate, signer *Authority) Authority {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	parent := tls.Certificate{Leaf: &template, PrivateKey: key}
	if signer != nil {
		parent = must(tls.X509KeyPair([]byte(signer.Cert), []byte(signer.Key)))
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(30, 0, 0)
	cert := must(x509.CreateCertificate(rand.Reader, &template, parent.Leaf, key.Public(), parent.PrivateKey))
	return Authority{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))})),
	}
}

func newAuthority(name string, signer *Authority) Authority {
	return issue(x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}, signer)
}

func newPeer(ca Authority) Authority {
	return issue(x509.Certificate{
		Subject: pkix.Name{CommonName: "kubetier-member"}, IPAddresses: []net.IP{net.IPv4(10, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, &ca)
}

// verify checks a peer as etcd does, in both directions, from a file in the form that the agent writes.
func verify(peer Authority, chain string, trusted Authority) error {
	file := []byte(peer.Cert + chain + peer.Key)
	presented := must(tls.X509KeyPair(file, file))
	options := x509.VerifyOptions{DNSName: "10.0.0.1", Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM([]byte(trusted.Cert))
	for _, der := range presented.Certificate[1:] {
		options.Intermediates.AddCert(must(x509.ParseCertificate(der)))
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth} {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := presented.Leaf.Verify(options); err != nil {
			return err
		}
	}
	return nil
}

func TestCrossSignedPeersPassOnBothSides(t *testing.T) {
	// Talos's own generator, so that any constraint that it puts on its CA counts. The contract makes no RSA key, which is slow.
	made := must(secrets.NewBundle(secrets.NewClock(), config.TalosVersion1_3)).Certs.Etcd
	stacked, tier := Authority{Cert: string(made.Crt), Key: string(made.Key)}, newAuthority("peer CA", nil)
	chain, member := must(stacked.CrossSign(tier)), newPeer(tier)

	if err := verify(member, chain, stacked); err != nil {
		t.Errorf("a stacked member refuses the tier's: %v", err)
	}
	if err := verify(member, chain, tier); err != nil {
		t.Errorf("with the chain, the tier's members refuse each other: %v", err)
	}
	for story, err := range map[string]error{
		"without the chain":             verify(member, "", stacked),
		"from another tier of the name": verify(newPeer(newAuthority("peer CA", nil)), chain, stacked),
		"in another cluster":            verify(member, chain, newAuthority("etcd", nil)),
	} {
		if !errors.As(err, new(x509.UnknownAuthorityError)) {
			t.Errorf("a member %s: got %v, want an unknown authority", story, err)
		}
	}
	below := newAuthority("below", &tier)
	err := verify(newPeer(below), below.Cert+chain, stacked)
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); !ok || invalid.Reason != x509.TooManyIntermediates {
		t.Errorf("a member from a CA below the tier's: got %v, want too many intermediates", err)
	}
}

func TestCrossSignNeedsWholeAuthorities(t *testing.T) {
	whole := newAuthority("whole", nil)
	for _, broken := range []Authority{{}, {Cert: whole.Cert}, {Cert: whole.Cert, Key: newAuthority("other", nil).Key}} {
		if _, err := broken.CrossSign(whole); err == nil {
			t.Errorf("%+v signed", broken)
		}
		if _, err := whole.CrossSign(broken); err == nil {
			t.Errorf("%+v was signed", broken)
		}
	}
}
