// Package pki issues a machine's certificates with the library that Talos uses, so that a CA which
// Talos cannot load fails here too. Source files named here are in internal/app/machined/pkg/controllers/secrets.
package pki

import (
	"crypto/tls"
	stdx509 "crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"sigs.k8s.io/yaml"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Pair is a certificate and its key, in PEM.
type Pair = x509.PEMEncodedCertificateAndKey

// Request describes a certificate.
type Request struct {
	CommonName, Organization string
	// Names holds DNS names and IP addresses.
	Names          []string
	Server, Client bool
	// Lifetime is a year if zero.
	Lifetime time.Duration
}

// Options translates the request for the certificate library.
func (r Request) Options() []x509.Option {
	var ips []net.IP
	var dnsNames []string
	for _, name := range r.Names {
		if addr, err := netip.ParseAddr(name); err == nil {
			ips = append(ips, addr.AsSlice())
		} else {
			dnsNames = append(dnsNames, name)
		}
	}
	var usages []stdx509.ExtKeyUsage
	if r.Server {
		usages = append(usages, stdx509.ExtKeyUsageServerAuth)
	}
	if r.Client {
		usages = append(usages, stdx509.ExtKeyUsageClientAuth)
	}
	if r.Lifetime == 0 {
		r.Lifetime = constants.KubernetesDefaultCertificateValidityDuration
	}
	options := []x509.Option{
		x509.CommonName(r.CommonName), x509.IPAddresses(ips), x509.DNSNames(dnsNames), x509.ExtKeyUsage(usages),
		x509.KeyUsage(stdx509.KeyUsageDigitalSignature | stdx509.KeyUsageKeyEncipherment),
		x509.NotAfter(time.Now().Add(r.Lifetime)),
	}
	if r.Organization != "" {
		options = append(options, x509.Organization(r.Organization))
	}
	return options
}

// Issue makes a key and has ca sign it.
func Issue(ca *Pair, r Request) (*Pair, error) {
	if ca == nil || len(ca.Key) == 0 {
		return nil, fmt.Errorf("issuing %s: the config has no CA key", r.CommonName)
	}
	authority, err := x509.NewCertificateAuthorityFromCertificateAndKey(ca)
	if err != nil {
		return nil, fmt.Errorf("issuing %s: %w", r.CommonName, err)
	}
	pair, err := x509.NewKeyPair(authority, r.Options()...)
	if err != nil {
		return nil, fmt.Errorf("issuing %s: %w", r.CommonName, err)
	}
	return x509.NewCertificateAndKeyFromKeyPair(pair), nil
}

// TLS returns a config that presents own, if not nil, and trusts the given CAs for servers and clients.
func TLS(own *Pair, trusted []byte) (*tls.Config, error) {
	pool := stdx509.NewCertPool()
	if !pool.AppendCertsFromPEM(trusted) {
		return nil, errors.New("no CA certificate to trust")
	}
	config := &tls.Config{RootCAs: pool, ClientCAs: pool}
	if own != nil {
		certificate, err := tls.X509KeyPair(own.Crt, own.Key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// MachineCAs returns the CAs that the Talos API trusts (root.go).
func MachineCAs(m spec.Machine) []byte {
	return bundle(m.Machine().Security().IssuingCA(), m.Machine().Security().AcceptedCAs())
}

// KubernetesCAs returns the CAs that Kubernetes trusts (root.go).
func KubernetesCAs(m spec.Machine) []byte {
	return bundle(m.Cluster().IssuingCA(), m.Cluster().AcceptedCAs())
}

func bundle(issuing *Pair, accepted []*x509.PEMEncodedCertificate) []byte {
	var pem []byte
	for _, ca := range accepted {
		pem = append(pem, ca.Crt...)
	}
	if issuing != nil {
		pem = append(pem, issuing.Crt...)
	}
	return pem
}

// Strings formats addresses.
func Strings(addrs []netip.Addr) []string {
	var names []string
	for _, addr := range addrs {
		names = append(names, addr.String())
	}
	return names
}

// TalosNames returns the names of apid and trustd (api_cert_sans.go).
// Neither the cluster endpoint nor loopback is among them.
func TalosNames(m spec.Machine) []string {
	return slices.Concat(m.Machine().Security().CertSANs(), Strings(m.Addresses()), m.Hostnames())
}

// APIServerNames returns the names of kube-apiserver (kubernetes_cert_sans.go).
func APIServerNames(m spec.Machine) ([]string, error) {
	network := m.Cluster().Network()
	serviceIPs, err := network.APIServerIPs()
	return slices.Concat(
		[]string{m.Cluster().Endpoint().Hostname(), "localhost", "127.0.0.1"},
		[]string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + network.DNSDomain()},
		m.Cluster().CertSANs(), m.Hostnames(), Strings(serviceIPs), Strings(m.Addresses()),
	), err
}

// Kubeconfig issues a client certificate and wraps it as Talos's pkg/kubeconfig does.
func Kubeconfig(m spec.Machine, endpoint, user string, r Request) ([]byte, error) {
	r.Client = true
	pair, err := Issue(m.Cluster().IssuingCA(), r)
	if err != nil {
		return nil, err
	}
	type object = map[string]any
	cluster := m.Cluster().Name()
	user += "@" + cluster
	return yaml.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": user,
		"clusters": []object{{"name": cluster, "cluster": object{"server": endpoint, "certificate-authority-data": KubernetesCAs(m)}}},
		"users":    []object{{"name": user, "user": object{"client-certificate-data": pair.Crt, "client-key-data": pair.Key}}},
		"contexts": []object{{"name": user, "context": object{"cluster": cluster, "user": user, "namespace": "default"}}},
	})
}
