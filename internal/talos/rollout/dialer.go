package rollout

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/aws/firewall"
	etcdclient "github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/pki"
	"github.com/kubetier/pulumi-kubetier/internal/proxy"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// Dialer implements Clients for real machines. It issues its own short-lived certificates from the cluster's CAs,
// so no stored certificate can expire and lock the deployer out.
type Dialer struct {
	talosTLS, kubeTLS *tls.Config
	etcdCA            etcdclient.Authority
}

// NewDialer takes a cluster's keyring as text. The Dialer is good for a day.
func NewDialer(secrets string) (*Dialer, error) {
	keyring, err := talosconfig.ParseKeyring(secrets)
	if err != nil {
		return nil, fmt.Errorf("secrets %w", err)
	}
	etcd := keyring.Secrets.Certs.Etcd
	d := &Dialer{etcdCA: etcdclient.Authority{Cert: string(etcd.Crt), Key: string(etcd.Key)}}
	if d.talosTLS, err = clientTLS(keyring, talosconfig.TalosCA, pki.TalosAdmins); err != nil {
		return nil, err
	}
	if d.kubeTLS, err = clientTLS(keyring, talosconfig.KubernetesCA, pki.KubernetesAdmins); err != nil {
		return nil, err
	}
	return d, nil
}

// clientTLS holds a certificate from each CA of a rotation. A handshake uses the first whose CA the server lists.
func clientTLS(keyring *talosconfig.Keyring, ca talosconfig.CA, group string) (config *tls.Config, _ error) {
	var certificates []tls.Certificate
	for _, secrets := range keyring.All() {
		issued, err := pki.IssueClient(pki.ClientRequest{
			CACert: string(ca(secrets).Crt), CAKey: string(ca(secrets).Key), User: "kubetier", Groups: []string{group}, Lifetime: 24 * time.Hour,
		}, time.Now())
		if err != nil {
			return nil, err
		}
		if config, err = (kube.Access{CA: keyring.Bundle(ca), Cert: issued.Cert, Key: issued.Key}).TLS(); err != nil {
			return nil, err
		}
		certificates = append(certificates, config.Certificates...)
	}
	config.Certificates = certificates
	return config, nil
}

// EtcdCA returns the CA of stacked etcd.
func (d *Dialer) EtcdCA() etcdclient.Authority { return d.etcdCA }

// Certificate implements Clients.
func (d *Dialer) Certificate(ctx context.Context, host string, port int) (*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	certificate, err := talosapi.Certificate(ctx, hostPort(host, port))
	return certificate, proxy.ExplainDial(hostPort(host, port), err)
}

// Talos implements Clients.
func (d *Dialer) Talos(m plan.Machine) (Talos, error) { return d.TalosClient(m) }

// TalosClient is Talos for callers that need more of the API than a rollout does.
func (d *Dialer) TalosClient(m plan.Machine) (*talosapi.Client, error) {
	return dialTalos(m, verifying(d.talosTLS, m))
}

// Maintenance implements Clients.
func (d *Dialer) Maintenance(m plan.Machine) (Talos, error) {
	return dialTalos(m, talosapi.MaintenanceTLS())
}

func dialTalos(m plan.Machine, config *tls.Config) (*talosapi.Client, error) {
	return talosapi.Dial(hostPort(m.Address, talosapi.Port), config)
}

// Kubernetes implements Clients.
func (d *Dialer) Kubernetes(m plan.Machine) Kubernetes { return d.KubeClient(m) }

// KubeClient is Kubernetes for callers that need more of the API than a rollout does.
func (d *Dialer) KubeClient(m plan.Machine) *kube.Client {
	return kube.New("https://"+hostPort(m.Address, kube.Port), verifying(d.kubeTLS, m))
}

// PromoteLearner implements Clients. The deployer cannot reach stacked etcd directly, so the connection is a port-forward
// to the API server's pod, which is on the host's network.
func (d *Dialer) PromoteLearner(ctx context.Context, via plan.Machine, viaNode string, learner plan.Machine) error {
	etcd, err := etcdclient.NewStackedDialer(d.etcdCA)
	if err != nil {
		return err
	}
	member, err := etcd.Through(func(ctx context.Context, _ string) (net.Conn, error) {
		return d.KubeClient(via).PortForward(ctx, "kube-apiserver-"+viaNode, firewall.EtcdClientPort)
	}).Member(ctx, via.PrivateIP)
	if err != nil {
		return err
	}
	defer func() { _ = member.Close() }()
	for _, listed := range member.List {
		if slices.Contains(listed.PeerURLs, "https://"+hostPort(learner.PrivateIP, firewall.EtcdPeerPort)) {
			if listed.IsLearner {
				_, err = member.MemberPromote(ctx, listed.ID)
			}
			return err
		}
	}
	return errors.New("it has not added itself as a learner")
}

// verifying returns settings under which the server must prove that it is the given machine. Public addresses pass from
// one machine to another, so its certificate is checked against the private address.
func verifying(config *tls.Config, m plan.Machine) *tls.Config {
	config = config.Clone()
	config.ServerName = m.PrivateIP
	return config
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
