package controlplane

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// The groups that the Kubernetes and Talos APIs grant everything to, and the one that may read what is no secret.
const (
	KubernetesAdmins = "system:masters"
	TalosAdmins      = "os:admin"
	TalosReaders     = "os:reader"
)

const (
	probeTimeout = 5 * time.Second
	callTimeout  = 30 * time.Second
)

// dialer opens connections with certificates that it issues itself, so stored ones can never have expired.
type dialer struct {
	talosTLS, kubeTLS *tls.Config
	balancer          string
	// etcdCA is that of stacked etcd.
	etcdCA etcdclient.Authority
}

func newDialer(secrets, balancer string) (*dialer, error) {
	bundle, err := talosconfig.ParseSecrets(secrets)
	if err != nil {
		return nil, fmt.Errorf("secrets %w", err)
	}
	admin := func(ca *talosconfig.KeyPair, group string) (*tls.Config, error) {
		issued, err := issue(CertificateInputs{CACert: string(ca.Crt), CAKey: string(ca.Key), User: "kubetier", Group: group, Days: 1}, time.Now())
		if err != nil {
			return nil, err
		}
		return kube.Access{CA: string(ca.Crt), Cert: issued.Cert, Key: issued.Key}.TLS()
	}
	d := &dialer{balancer: balancer, etcdCA: etcdclient.Authority{Cert: string(bundle.Certs.Etcd.Crt), Key: string(bundle.Certs.Etcd.Key)}}
	if d.talosTLS, err = admin(bundle.Certs.OS, TalosAdmins); err != nil {
		return nil, err
	}
	d.kubeTLS, err = admin(bundle.Certs.K8s, KubernetesAdmins)
	return d, err
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// named makes a connection prove whose it is. Public addresses move between machines, so the private one is asked for.
func named(config *tls.Config, name string) *tls.Config {
	config = config.Clone()
	config.ServerName = name
	return config
}

// front stands for whichever machine the load balancer picks.
func (d *dialer) front() Machine { return Machine{Address: d.balancer, PrivateIP: d.balancer} }

func (d *dialer) kube(m Machine) *kube.Client {
	return kube.New("https://"+hostPort(m.Address, kube.Port), named(d.kubeTLS, m.PrivateIP))
}

func (d *dialer) talos(ctx context.Context, m Machine, use func(context.Context, *talosapi.Client) error) error {
	return callTalos(ctx, m, named(d.talosTLS, m.PrivateIP), use)
}

func callTalos(ctx context.Context, m Machine, config *tls.Config, use func(context.Context, *talosapi.Client) error) error {
	client, err := talosapi.Dial(hostPort(m.Address, talosapi.Port), config)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return use(ctx, client)
}

func certificateAt(ctx context.Context, host string, port int) (*x509.Certificate, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	certificate, err := talosapi.Certificate(ctx, hostPort(host, port))
	return certificate, kube.ExplainDial(hostPort(host, port), err)
}

// servedThroughBalancer returns nil once the load balancer sends a connection to the machine, which it only does while
// its health check passes. Without AWS credentials, the machine's certificate is the only way to see that.
func (d *dialer) servedThroughBalancer(ctx context.Context, m Machine, port, tries int) error {
	var last error
	for range tries {
		certificate, err := certificateAt(ctx, d.balancer, port)
		if err != nil && last != nil {
			return err
		}
		if last = err; err == nil && slices.ContainsFunc(certificate.IPAddresses, net.ParseIP(m.PrivateIP).Equal) {
			return nil
		}
	}
	return fmt.Errorf("%s sends connections only to other machines so far", hostPort(d.balancer, port))
}
