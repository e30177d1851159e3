package client

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"time"
)

// CrossSign signs another CA's certificate, and returns it in PEM. With that in its chain, a certificate from the other
// CA is accepted by those who trust only this one.
func (a Authority) CrossSign(other Authority) (string, error) {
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
