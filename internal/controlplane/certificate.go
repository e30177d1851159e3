package controlplane

import (
	"context"
	"crypto/x509"
	"fmt"
	"time"

	talosx509 "github.com/siderolabs/crypto/x509"

	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// CertificateInputs describe a client certificate. The CA is in PEM.
type CertificateInputs struct {
	CACert string `json:"caCert"`
	CAKey  string `json:"caKey"`
	User   string `json:"user"`
	Group  string `json:"group"`
	Days   int    `json:"days"`
}

// CertificateOutputs hold the certificate and its key, in PEM.
type CertificateOutputs struct {
	Cert    string    `json:"cert"`
	Key     string    `json:"key" provider:"secret"`
	Expires time.Time `json:"expires"`
}

// Certificate is a client certificate that any deployment in the last third of its life renews, and none before.
var Certificate = provider.Resource[CertificateInputs, CertificateOutputs]{
	Token: "kubetier:internal:ClientCertificate",
	Stale: func(_ context.Context, call *provider.Call[CertificateInputs, CertificateOutputs]) string {
		if time.Until(call.Old.Expires) < lifetime(call.In)/3 {
			return "expires"
		}
		return ""
	},
	Apply: func(_ context.Context, call *provider.Call[CertificateInputs, CertificateOutputs]) (*CertificateOutputs, error) {
		return issue(call.In, time.Now())
	},
}

// AdminConfigsToken is the type of the entry in the state that holds a control plane's kubeconfig and talosconfig from
// before its machines are configured. Pulumi stores no stack outputs until all of them are known.
const AdminConfigsToken = "kubetier:internal:AdminConfigs"

// AdminConfigsName is the name of that entry, given the ControlPlane's.
func AdminConfigsName(controlPlane string) string { return controlPlane + ".admin-configs" }

// AdminConfigsAdvice is a sentence for errors that tell the user to run talosctl or kubectl.
func AdminConfigsAdvice(controlPlane string) string {
	return fmt.Sprintf("If the stack has no outputs yet, `pulumi state get %q --show-secrets --output json | jq -r .inputs.talosconfig` "+
		"prints the talosconfig, and `.inputs.kubeconfig` the kubeconfig", AdminConfigsName(controlPlane))
}

func lifetime(in CertificateInputs) time.Duration { return time.Duration(in.Days) * 24 * time.Hour }

func issue(in CertificateInputs, now time.Time) (*CertificateOutputs, error) {
	ca, err := talosx509.NewCertificateAuthorityFromCertificateAndKey(&talosconfig.KeyPair{Crt: []byte(in.CACert), Key: []byte(in.CAKey)})
	if err != nil {
		return nil, fmt.Errorf("reading the CA: %w", err)
	}
	expires := now.Add(lifetime(in)).UTC().Truncate(time.Second)
	pair, err := talosx509.NewKeyPair(ca,
		talosx509.CommonName(in.User), talosx509.Organization(in.Group),
		// This computer's clock may be ahead of the machines'.
		talosx509.NotBefore(now.Add(-time.Hour)), talosx509.NotAfter(expires),
		talosx509.KeyUsage(x509.KeyUsageDigitalSignature), talosx509.ExtKeyUsage([]x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}))
	if err != nil {
		return nil, fmt.Errorf("issuing a certificate for %s: %w", in.User, err)
	}
	return &CertificateOutputs{Cert: string(pair.CrtPEM), Key: string(pair.KeyPEM), Expires: expires}, nil
}
