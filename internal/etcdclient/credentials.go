// Package etcdclient talks to etcd members and to the agents on their machines. It decides nothing.
package etcdclient

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// Authority is a CA, in PEM.
type Authority struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// Credentials are a tier's two CAs. The deployer makes itself short-lived certificates from them,
// so no stored certificate can expire and lock it out.
type Credentials struct {
	Client Authority `json:"client"`
	Peer   Authority `json:"peer"`
}

// RootUser is the name in the client certificates of the deployer, the agents and the admin.
// If the user turns on etcd's own access control, that name keeps its rights.
const RootUser = "root"

// deployer is the one name that an agent takes orders from.
const deployer = "kubetier-deployer"

// Dialer reaches the machines of one tier.
type Dialer struct {
	etcd, agent *tls.Config
	// dial opens the connections to etcd.
	dial func(ctx context.Context, address string) (net.Conn, error)
}

// Through returns a Dialer that reaches etcd by the connections that dial opens.
func (d Dialer) Through(dial func(ctx context.Context, address string) (net.Conn, error)) *Dialer {
	d.dial = dial
	return &d
}

// NewDialer returns a Dialer that is good for a day.
func NewDialer(credentials Credentials) (*Dialer, error) {
	etcd, err := credentials.Client.clientConfig(RootUser)
	if err != nil {
		return nil, fmt.Errorf("the tier's client CA: %w", err)
	}
	// Every member's certificate has this name. Which member answered is known from the ID in its replies.
	etcd.ServerName = "127.0.0.1"
	agent, err := credentials.Peer.clientConfig(deployer)
	if err != nil {
		return nil, fmt.Errorf("the tier's peer CA: %w", err)
	}
	// The agent is how an expired or outdated certificate gets replaced, so the usual check is replaced
	// by one of the signature alone. Only the tier's own machines hold certificates from this CA.
	agent.InsecureSkipVerify = true
	agent.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		_, err := leaf.Verify(x509.VerifyOptions{Roots: agent.RootCAs, CurrentTime: earlier(time.Now(), leaf.NotAfter)})
		return err
	}
	return &Dialer{etcd: etcd, agent: agent, dial: proxy.Dial}, nil
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func (a Authority) clientConfig(name string) (*tls.Config, error) {
	ca, err := tls.X509KeyPair([]byte(a.Cert), []byte(a.Key))
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &tls.Config{
		MinVersion: tls.VersionTLS12, RootCAs: roots,
		Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}},
	}, nil
}
