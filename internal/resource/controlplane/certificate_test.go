package controlplane

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
)

func TestCertificateIsRenewedLate(t *testing.T) {
	bundle, _ := newSecrets(t)
	for _, ca := range []*talosconfig.KeyPair{bundle.Certs.OS, bundle.Certs.K8s} {
		in := CertificateInputs{CACert: string(ca.Crt), CAKey: string(ca.Key), User: "admin", Group: "admins", Days: 365}
		for age, want := range map[int]string{0: "", 240: "", 250: "expires", 400: "expires"} {
			out, err := issue(in, time.Now().AddDate(0, 0, -age))
			if err != nil {
				t.Fatal(err)
			}
			if got := Certificate.Stale(t.Context(), &provider.Call[CertificateInputs, CertificateOutputs]{In: in, Old: out}); got != want {
				t.Errorf("after %d days: Stale = %q, want %q", age, got, want)
			}
			pair, err := tls.X509KeyPair([]byte(out.Cert), []byte(out.Key))
			if err != nil {
				t.Fatal(err)
			}
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(ca.Crt)
			_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
			if (err == nil) != (age < 365) {
				t.Errorf("after %d days: %v", age, err)
			}
		}
	}
}
