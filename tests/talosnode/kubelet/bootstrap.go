package kubelet

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
)

const clientCertificateFile = constants.KubeletPKIDir + "/kubelet-client-current.pem"

// connect returns a client that is this node, asking for a certificate with the bootstrap token if the disk has none.
func (k *Kubelet) connect(ctx context.Context) (*kube.Client, error) {
	stored, _ := k.Disk.Read(clientCertificateFile)
	// Talos drops a certificate that is for another name (controllers/k8s/kubelet_service.go).
	if pair, err := tls.X509KeyPair(stored, stored); err != nil || pair.Leaf.Subject.CommonName != "system:node:"+k.Nodename {
		if stored, err = k.requestCertificate(ctx); err != nil {
			return nil, fmt.Errorf("TLS bootstrap: %w", err)
		}
		if err := k.Disk.Write(clientCertificateFile, stored, 0o600, 0); err != nil {
			return nil, err
		}
	}
	config, err := pki.TLS(&pki.Pair{Crt: stored, Key: stored}, k.CAs)
	if err != nil {
		return nil, err
	}
	return kube.New(k.Endpoint, config, ""), nil
}

// requestCertificate returns the certificate and its key, once the controller manager has approved and signed it.
func (k *Kubelet) requestCertificate(ctx context.Context) ([]byte, error) {
	if k.bootstrap == nil {
		config, err := pki.TLS(nil, k.CAs)
		if err != nil {
			return nil, err
		}
		k.bootstrap = kube.New(k.Endpoint, config, k.Token)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	subject := pkix.Name{CommonName: "system:node:" + k.Nodename, Organization: []string{"system:nodes"}}
	request, requestErr := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, key)
	keyDER, keyErr := x509.MarshalECPrivateKey(key)
	if err := errors.Join(requestErr, keyErr); err != nil {
		return nil, err
	}
	const path = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	var csr struct {
		Metadata metav1.ObjectMeta
		Status   struct{ Certificate []byte }
	}
	if err := k.bootstrap.Do(ctx, http.MethodPost, path, kube.Object{
		"metadata": kube.Object{"generateName": "csr-"},
		"spec": kube.Object{
			"signerName": "kubernetes.io/kube-apiserver-client-kubelet", "usages": []string{"digital signature", "client auth"},
			"request": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}),
		},
	}, &csr); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	if !loop.Retry(ctx, "kubelet", time.Second, func() error {
		if err := k.bootstrap.Get(ctx, path+"/"+csr.Metadata.Name, &csr); err != nil || len(csr.Status.Certificate) > 0 {
			return err
		}
		return fmt.Errorf("waiting for %s to be approved and signed", csr.Metadata.Name)
	}) {
		return nil, ctx.Err()
	}
	return append(csr.Status.Certificate, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})...), nil
}
