package components

import (
	cryptotls "crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/etcdnode"
	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/pulumi/pulumi-tls/sdk/v5/go/tls"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// authorityHours is 30 years: a tier's CAs cannot be rotated.
const authorityHours = 30 * 365 * 24

// etcdPKI is a tier's two CAs. Control-plane machines get the client CA's key, and so must not be
// able to pose as members: peers trust only the other one.
type etcdPKI struct {
	provider     pulumi.ResourceOption
	client, peer authority
}

// authority is a CA in PEM, and when it expires.
type authority struct{ cert, key, expires pulumi.StringOutput }

type suppliedCA struct {
	cert, key inputs.Value[string]
	expires   string
}

func readAuthority(r *inputs.Reader, path string, args *CertificateAuthority) *suppliedCA {
	if args == nil {
		return nil
	}
	ca := &suppliedCA{cert: r.Text(path+".cert", args.Cert), key: r.Text(path+".key", args.Key)}
	ca.key.Secret = true
	if ca.cert.Known() && ca.key.Known() {
		switch pair, err := cryptotls.X509KeyPair([]byte(ca.cert.V), []byte(ca.key.V)); {
		case err != nil:
			r.Fail(path, nil, "is not a certificate with its key (%v); give both in PEM", err)
		case !pair.Leaf.IsCA || time.Now().After(pair.Leaf.NotAfter):
			r.Fail(path+".cert", nil, "is not a CA's, or has expired; give one that can sign certificates")
		default:
			ca.expires = pair.Leaf.NotAfter.Format(time.RFC3339)
		}
	}
	return ca
}

func (p etcdPKI) credentials() pulumi.Map {
	pair := func(a authority) pulumi.Map { return pulumi.Map{"cert": a.cert, "key": a.key} }
	return pulumi.Map{"client": pair(p.client), "peer": pair(p.peer)}
}

// key makes an ECDSA key on P-256. The provider's default curve is P-224, which TLS in Go refuses.
func (t *etcdBuilder) key(name string, opts ...pulumi.ResourceOption) (*tls.PrivateKey, error) {
	return tls.NewPrivateKey(t.ctx, name, &tls.PrivateKeyArgs{Algorithm: pulumi.String("ECDSA"), EcdsaCurve: pulumi.String("P256")},
		t.options(append(opts, t.pki.provider)...)...)
}

func (t *etcdBuilder) authority(purpose string, own *suppliedCA) (authority, error) {
	if own != nil {
		return authority{own.cert.AsString(own.cert.V), own.key.AsString(own.key.V), own.cert.AsString(own.expires)}, nil
	}
	name := t.child("ca", purpose)
	key, err := t.key(name)
	if err != nil {
		return authority{}, err
	}
	cert, err := tls.NewSelfSignedCert(t.ctx, name, &tls.SelfSignedCertArgs{
		PrivateKeyPem:       key.PrivateKeyPem,
		IsCaCertificate:     pulumi.Bool(true),
		ValidityPeriodHours: pulumi.Int(authorityHours),
		AllowedUses:         pulumi.ToStringArray([]string{"cert_signing", "digital_signature"}),
		Subject:             tls.SelfSignedCertSubjectArgs{CommonName: pulumi.String("kubetier etcd " + purpose + " CA")},
	}, t.options(t.pki.provider)...)
	if err != nil {
		return authority{}, err
	}
	return authority{cert.CertPem, key.PrivateKeyPem, cert.ValidityEndTime}, nil
}

func (t *etcdBuilder) authorities() error {
	provider, err := tls.NewProvider(t.ctx, t.builder.name, &tls.ProviderArgs{}, t.options()...)
	if err != nil {
		return err
	}
	t.pki.provider = pulumi.Provider(provider)
	if t.pki.client, err = t.authority("client", t.clientCA); err != nil {
		return err
	}
	if t.pki.peer, err = t.authority("peer", nil); err != nil {
		return err
	}
	t.out.CaCert, t.out.CaExpires = t.pki.client.cert, t.pki.client.expires

	name := t.child("admin")
	key, err := t.key(name)
	if err != nil {
		return err
	}
	cert, err := t.sign(name, t.pki.client, key, etcdclient.RootUser, nil, nil)
	if err != nil {
		return err
	}
	t.out.ClientCert, t.out.ClientKey, t.out.ClientCertExpires = cert.CertPem, key.PrivateKeyPem, cert.ValidityEndTime
	return nil
}

// sign issues a client certificate, which is also a server certificate if it has addresses.
func (t *etcdBuilder) sign(name string, ca authority, key *tls.PrivateKey, subject string, ips, domains pulumi.StringArrayInput) (*tls.LocallySignedCert, error) {
	request, err := tls.NewCertRequest(t.ctx, name, &tls.CertRequestArgs{
		PrivateKeyPem: key.PrivateKeyPem, IpAddresses: ips, DnsNames: domains,
		Subject: tls.CertRequestSubjectArgs{CommonName: pulumi.String(subject)},
	}, t.options(t.pki.provider, replaceable)...)
	if err != nil {
		return nil, err
	}
	uses := []string{"digital_signature", "client_auth"}
	if ips != nil {
		uses = append(uses, "server_auth")
	}
	days := t.certificateDays
	return tls.NewLocallySignedCert(t.ctx, name, &tls.LocallySignedCertArgs{
		CertRequestPem: request.CertRequestPem, CaCertPem: ca.cert, CaPrivateKeyPem: ca.key,
		ValidityPeriodHours: days.AsInt(24 * days.V), EarlyRenewalHours: days.AsInt(12 * days.V),
		AllowedUses: pulumi.ToStringArray(uses),
	}, t.options(t.pki.provider, replaceable)...)
}

// certificates gives each machine certificates for its own addresses, through its parameter.
func (t *etcdBuilder) certificates() error {
	for _, n := range t.nodes {
		instance := t.instances[n.key]
		key, err := t.key(t.child("node", n.key), replaceable)
		if err != nil {
			return err
		}
		own, tier := t.host(n.key+"."+tierLabel), t.host(tierLabel)
		// 127.0.0.1 is the name that kube-apiserver checks, since Talos points it there.
		ips := pulumi.All(instance.PrivateIp, accessAddress(instance, t.public)).ApplyT(func(v []any) []string {
			return slices.Compact([]string{"127.0.0.1", v[0].(string), v[1].(string)})
		}).(pulumi.StringArrayOutput)
		domains := own.AsStrings([]string{"localhost", own.V, tier.V, t.host(nextLabel).V, t.host(balancerLabel).V})
		server, err := t.sign(t.child("server", n.key), t.pki.client, key, etcdclient.RootUser, ips, domains)
		if err != nil {
			return err
		}
		peer, err := t.sign(t.child("peer", n.key), t.pki.peer, key, "kubetier-member",
			pulumi.StringArray{instance.PrivateIp}, own.AsStrings([]string{own.V, tier.V}))
		if err != nil {
			return err
		}
		value := pulumi.All(t.machineName(n.key), key.PrivateKeyPem, server.CertPem, peer.CertPem).ApplyT(func(v []any) (string, error) {
			return asJSON(etcdnode.Certificates{Machine: v[0].(string), Key: v[1].(string), Server: v[2].(string), Peer: v[3].(string)})
		}).(pulumi.StringOutput)
		parameter, err := t.parameter(t.child("node", n.key), func(tierID string) string { return etcdnode.NodeParameter(tierID, n.key) }, value)
		if err != nil {
			return err
		}
		t.wanted[n.key] = pulumi.Map{
			"instanceId": instance.ID(), "privateIp": instance.PrivateIp, "address": accessAddress(instance, t.public),
			"certificate": inputs.After(peer.CertPem.ApplyT(certificateFingerprint).(pulumi.StringOutput), parameter),
		}
		t.out.Members[n.key] = EtcdMember{CertificateExpires: server.ValidityEndTime}
	}
	return nil
}

func certificateFingerprint(text string) (string, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return "", errors.New("the tls provider returned a certificate that is not in PEM")
	}
	return etcdtier.Fingerprint(block.Bytes), nil
}

func asJSON(v any) (string, error) {
	text, err := json.Marshal(v)
	return string(text), err
}
