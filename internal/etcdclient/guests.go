package etcdclient

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// NewGuestDialer returns a Dialer for the members of stacked etcd, which have one CA and no agent.
func NewGuestDialer(ca Authority) (*Dialer, error) {
	etcd, err := ca.clientConfig(RootUser)
	if err != nil {
		return nil, fmt.Errorf("the cluster's etcd CA: %w", err)
	}
	etcd.ServerName = "127.0.0.1"
	return &Dialer{etcd: etcd, dial: proxy.Dial}, nil
}

// Vouch signs another CA's certificate. With the result in its chain, a certificate from that CA passes where only this one is trusted.
func (a Authority) Vouch(other Authority) (string, error) {
	ca, err := tls.X509KeyPair([]byte(a.Cert), []byte(a.Key))
	if err != nil {
		return "", err
	}
	subject, err := tls.X509KeyPair([]byte(other.Cert), []byte(other.Key))
	if err != nil {
		return "", err
	}
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		RawSubject: subject.Leaf.RawSubject, SubjectKeyId: subject.Leaf.SubjectKeyId,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: ca.Leaf.NotAfter,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, ca.Leaf, subject.Leaf.PublicKey, ca.PrivateKey)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})), err
}
