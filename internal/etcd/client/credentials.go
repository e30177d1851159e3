package client

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"time"
)

// Authority is a CA, in PEM.
type Authority struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// Credentials are a tier's two CAs. The deployer, which is the process that changes the tier, issues its own
// short-lived certificates from them, so no stored certificate can expire and lock it out.
type Credentials struct {
	Client Authority `json:"client"`
	Peer   Authority `json:"peer"`
}

// RootUser is the name in the client certificates of the deployer, the agents and the admin.
// If the user turns on etcd's own access control, that name keeps its rights.
const RootUser = "root"

// clientConfig issues a client certificate that is valid for a day, and trusts only this CA.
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
