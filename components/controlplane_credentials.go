package components

import (
	"encoding/base64"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumiverse/pulumi-talos/sdk/go/talos"
	talosmachine "github.com/pulumiverse/pulumi-talos/sdk/go/talos/machine"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"

	"github.com/kubetier/pulumi-kubetier/internal/controlplane"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

const (
	adminDays = 365
	// nodeAdminDays is as long as Talos's CAs last: a worker is drained with the certificate in its stored state, however old.
	nodeAdminDays = 3650
)

// clusterSecrets returns the user's secrets, or makes new ones.
func (c *controlPlaneBuilder) clusterSecrets() (pulumi.StringOutput, error) {
	if c.secrets.Set {
		return c.secrets.AsString(c.secrets.V), nil
	}
	provider, err := talos.NewProvider(c.ctx, c.name, nil, c.options()...)
	if err != nil {
		return pulumi.StringOutput{}, err
	}
	made, err := talosmachine.NewSecrets(c.ctx, c.name, &talosmachine.SecretsArgs{TalosVersion: pulumi.String(talosconfig.SecretsVersion)},
		c.options(pulumi.Provider(provider), pulumi.IgnoreChanges([]string{"talosVersion"}),
			pulumi.AdditionalSecretOutputs([]string{"machineSecrets", "clientConfiguration"}))...)
	if err != nil {
		return pulumi.StringOutput{}, err
	}
	return made.MachineSecrets.ApplyT(formatSecrets).(pulumi.StringOutput), nil
}

func formatSecrets(from talosmachine.MachineSecrets) (string, error) {
	var failure error
	decode := func(text string) []byte {
		pem, err := base64.StdEncoding.DecodeString(text)
		failure = errors.Join(failure, err)
		return pem
	}
	pair := func(c talosmachine.Certificate) *talosconfig.KeyPair {
		return &talosconfig.KeyPair{Crt: decode(c.Cert), Key: decode(c.Key)}
	}
	s := talosconfig.PlaceholderSecrets()
	s.Cluster.ID, s.Cluster.Secret, s.TrustdInfo.Token = from.Cluster.Id, from.Cluster.Secret, from.Trustdinfo.Token
	s.Secrets.BootstrapToken, s.Secrets.SecretboxEncryptionSecret = from.Secrets.BootstrapToken, from.Secrets.SecretboxEncryptionSecret
	s.Certs.OS, s.Certs.K8s, s.Certs.K8sAggregator, s.Certs.Etcd = pair(from.Certs.Os), pair(from.Certs.K8s), pair(from.Certs.K8sAggregator), pair(from.Certs.Etcd)
	s.Certs.K8sServiceAccount.Key = decode(from.Certs.K8sServiceaccount.Key)
	if failure != nil {
		return "", failure
	}
	return talosconfig.FormatSecrets(s)
}

func (c *controlPlaneBuilder) fromSecrets(derive func(*talosconfig.Secrets) (string, error)) pulumi.StringOutput {
	return c.anchor.Secrets.ApplyT(func(text string) (string, error) {
		secrets, err := talosconfig.ParseSecrets(text)
		if err != nil {
			return "", err
		}
		return derive(secrets)
	}).(pulumi.StringOutput)
}

type clientCertificate struct {
	pulumi.CustomResourceState
	Cert pulumi.StringOutput `pulumi:"cert"`
	Key  pulumi.StringOutput `pulumi:"key"`
	ca   pulumi.StringOutput
}

func kubernetesCA(s *talosconfig.Secrets) *talosconfig.KeyPair { return s.Certs.K8s }
func talosCA(s *talosconfig.Secrets) *talosconfig.KeyPair      { return s.Certs.OS }

func (c *controlPlaneBuilder) clientCertificate(name string, ca func(*talosconfig.Secrets) *talosconfig.KeyPair, user, group string, days int) (*clientCertificate, error) {
	certificate := &clientCertificate{
		ca: pulumi.Unsecret(c.fromSecrets(func(s *talosconfig.Secrets) (string, error) { return string(ca(s).Crt), nil })).(pulumi.StringOutput),
	}
	return certificate, c.custom(controlplane.Certificate.Token, c.child(name), pulumi.Map{
		"caCert": certificate.ca,
		"caKey":  c.fromSecrets(func(s *talosconfig.Secrets) (string, error) { return string(ca(s).Key), nil }),
		"user":   pulumi.String(user), "group": pulumi.String(group), "days": pulumi.Int(days),
	}, certificate)
}

// credentials makes the kubeconfig and the talosconfig. Neither uses the private zone, which the deployer cannot resolve.
func (c *controlPlaneBuilder) credentials() error {
	host := c.balancerHost
	if c.publicName.Set {
		host = c.publicName.AsString(c.publicName.V)
	}
	name := c.clusterName.AsString(c.clusterName.V)
	endpoint := host.ApplyT(apiURL).(pulumi.StringOutput)
	c.out.InternalEndpoint = c.host.AsString(c.config.Endpoint)

	admin, err := c.clientCertificate("kubeconfig", kubernetesCA, "admin", controlplane.KubernetesAdmins, adminDays)
	if err != nil {
		return err
	}
	kubeconfig := secretText(func(v []string) (string, error) {
		return kube.Access{Server: v[1], CA: v[2], Cert: v[3], Key: v[4]}.Kubeconfig(v[0], "admin")
	}, name, endpoint, admin.ca, admin.Cert, admin.Key)

	if admin, err = c.clientCertificate("talosconfig", talosCA, "admin", controlplane.TalosAdmins, adminDays); err != nil {
		return err
	}
	parts := []pulumi.StringInput{name, host, admin.ca, admin.Cert, admin.Key}
	for _, node := range c.nodes {
		parts = append(parts, c.out.Machines[node.key].PrivateIP)
	}
	talosClient := secretText(func(v []string) (string, error) {
		config := clientconfig.NewConfig(v[0], []string{v[1]}, []byte(v[2]), &talosconfig.KeyPair{Crt: []byte(v[3]), Key: []byte(v[4])})
		config.Contexts[v[0]].Nodes = v[5:]
		text, err := config.Bytes()
		return string(text), err
	}, parts...)
	c.out.early = EarlyOutputs{Endpoint: endpoint, Kubeconfig: kubeconfig, Talosconfig: talosClient}
	c.out.Endpoint, c.out.Kubeconfig, c.out.Talosconfig = c.whenConverged(endpoint), c.whenConverged(kubeconfig), c.whenConverged(talosClient)
	return c.ctx.RegisterComponentResourceV2(controlplane.AdminConfigsToken, controlplane.AdminConfigsName(c.name),
		pulumi.Map{"kubeconfig": kubeconfig, "talosconfig": talosClient}, &pulumi.ResourceState{}, c.options()...)
}

func secretText(format func([]string) (string, error), parts ...pulumi.StringInput) pulumi.StringOutput {
	return pulumi.ToSecret(pulumi.StringArray(parts).ToStringArrayOutput().ApplyT(format)).(pulumi.StringOutput)
}

// reference holds nothing that comes from a machine, so replacing one never shows as a change to the workers.
func (c *controlPlaneBuilder) reference() error {
	nodeAdmin, err := c.clientCertificate("node-admin", kubernetesCA, "kubetier:node-admin", kube.NodeAdminGroup, nodeAdminDays)
	if err != nil {
		return err
	}
	talosReader, err := c.clientCertificate("talos-reader", talosCA, "kubetier:reader", controlplane.TalosReaders, adminDays)
	if err != nil {
		return err
	}
	join := c.fromSecrets(func(secrets *talosconfig.Secrets) (string, error) {
		cluster := c.config.Cluster
		cluster.Secrets = secrets
		return cluster.JoinConfig()
	})
	if origin := inputs.From(c.host, c.kubernetes, c.podCIDR, c.serviceCIDR); origin.Unknown {
		join = pulumi.ToSecret(origin.AsString("")).(pulumi.StringOutput)
	}
	c.out.JoinConfig, c.out.early.JoinConfig = c.whenConverged(join), join
	c.out.Ref = &ClusterRef{
		Name:                  c.clusterName.AsString(c.clusterName.V),
		TalosVersion:          c.version.AsString(talosconfig.Tag(c.version.V)),
		KubernetesVersion:     c.kubernetes.AsString(c.kubernetes.V),
		Network:               c.network,
		WorkerSecurityGroupID: c.whenWorkersMayBoot(c.workers.group),
		JoinConfig:            join,
		Server:                c.whenConverged(c.balancerHost.ApplyT(apiURL).(pulumi.StringOutput)),
		CaCert:                nodeAdmin.ca,
		ClientCert:            nodeAdmin.Cert,
		ClientKey:             nodeAdmin.Key,
		TalosCaCert:           talosReader.ca,
		TalosClientCert:       talosReader.Cert,
		TalosClientKey:        talosReader.Key,
		Anchor:                c.anchor.URN().ToStringOutput(),
	}
	if c.aws.clusterID.Set {
		c.out.Ref.AwsClusterID = c.out.AwsClusterID
	}
	return nil
}
