// Package talosconfig turns plain values into Talos machine configs, and refuses the ones that a node would refuse.
// It does no I/O, and equal inputs give equal bytes.
package talosconfig

import (
	"fmt"
	"maps"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/internal/admission"
)

// Cluster is what the configs of all of a cluster's machines share.
type Cluster struct {
	Name string
	// Endpoint is the URL at which nodes reach the API. It is also the service-account issuer.
	Endpoint          string
	KubernetesVersion string
	PodCIDR           string
	ServiceCIDR       string
	Secrets           *Secrets
	// CloudController says that the AWS cloud controller initialises the Nodes.
	CloudController bool
}

// PlaceholderCluster stands in for a cluster whose settings are not known yet. The version may be empty or invalid.
func PlaceholderCluster(kubernetesVersion string) Cluster {
	if CheckKubernetesVersion(kubernetesVersion, "") != nil {
		kubernetesVersion = constants.DefaultKubernetesVersion
	}
	return Cluster{
		Name: "cluster", Endpoint: "https://api.cluster.internal:6443", KubernetesVersion: kubernetesVersion,
		PodCIDR: constants.DefaultIPv4PodNet, ServiceCIDR: constants.DefaultIPv4ServiceNet, Secrets: PlaceholderSecrets(),
	}
}

// Link ties a control plane to a dedicated etcd tier.
type Link struct {
	// Patch is the strategic patch that routes the API server's etcd connections to the tier.
	Patch string
	// CA is the tier's client CA.
	CA *KeyPair
}

// ControlPlane describes the config of one control-plane node.
type ControlPlane struct {
	Cluster
	// CertSANs go into the certificates of both the Kubernetes and the Talos API.
	CertSANs         []string
	AllowScheduling  bool
	NoNodeCIDRs      bool
	NodeCIDRMaskSize int
	NoCNI            bool
	NoKubeProxy      bool
	ManifestURLs     []string
	InlineManifests  map[string]string
	Admission        admission.Result
	// Link is nil when etcd is stacked.
	Link    *Link
	Patches []Patch
}

// apiServerArgs let the load balancer take a server out before it stops. The balancer's health check cannot
// authenticate, so /readyz has to be open; on SIGTERM it fails while the server goes on serving for longer than two
// checks take, and for less than the pod's 30 s of grace. It then asks its clients to reconnect, and ends their watches.
var apiServerArgs = map[string]string{
	"anonymous-auth":                          "true",
	"shutdown-delay-duration":                 "20s",
	"shutdown-watch-termination-grace-period": "3s",
}

// Render returns the machine config.
func (c ControlPlane) Render() (string, error) {
	cfg, err := c.build()
	if err != nil {
		return "", err
	}
	stamped, err := stamp(cfg, "")
	if err != nil {
		return "", err
	}
	return stamped.Text, nil
}

// Redacted returns the config without its secrets, for diffs. It needs no secrets and checks all that Render checks.
func (c ControlPlane) Redacted() (string, error) {
	c.Secrets = PlaceholderSecrets()
	if c.Link != nil {
		c.Link = &Link{Patch: c.Link.Patch, CA: placeholderPair()}
	}
	cfg, err := c.build()
	if err != nil {
		return "", err
	}
	cfg = cfg.RedactSecrets(redacted)
	// Talos overlooks these.
	for _, registry := range cfg.RawV1Alpha1().MachineConfig.MachineRegistries.RegistryConfig { //nolint:staticcheck // Patches may use the old form.
		if registry != nil && registry.RegistryAuth != nil {
			registry.RegistryAuth = &v1alpha1.RegistryAuthConfig{RegistryUsername: registry.RegistryAuth.RegistryUsername, RegistryPassword: redacted}
		}
		if registry != nil && registry.RegistryTLS != nil && registry.RegistryTLS.TLSClientIdentity != nil {
			registry.RegistryTLS.TLSClientIdentity.Key = []byte(redacted)
		}
	}
	return encode(cfg)
}

func (c ControlPlane) build() (config.Provider, error) {
	cfg, err := c.generate(machine.TypeControlPlane,
		generate.WithAdditionalSubjectAltNames(slices.Compact(slices.Sorted(slices.Values(c.CertSANs)))),
		generate.WithAllowSchedulingOnControlPlanes(c.AllowScheduling))
	if err != nil {
		return nil, err
	}
	if cfg, err = cfg.PatchV1Alpha1(c.customize); err != nil {
		return nil, err
	}
	if len(c.Admission.Controls) > 0 {
		text, err := yaml.Marshal(tree{"cluster": tree{"apiServer": tree{"admissionControl": c.Admission.Controls}}})
		if err != nil {
			return nil, err
		}
		if cfg, err = applyPatch(cfg, string(text)); err != nil {
			return nil, fmt.Errorf("adding the admission configuration: %w", err)
		}
	}
	rules := []rule{keepsIdentity, keepsVersion, keepsArguments(c.Admission.Args), keepsNodeRestriction}
	if c.Link != nil {
		if cfg, err = applyPatch(cfg, c.Link.Patch); err != nil {
			return nil, fmt.Errorf("adding the etcd link: %w", err)
		}
		rules = append(rules, keepsLink(c.Link.Patch))
	} else {
		rules = append(rules, keepsStackedEtcd)
	}
	if cfg, err = applyUserPatches(cfg, c.Patches, rules); err != nil {
		return nil, err
	}
	return withShutdownPeriods(cfg)
}

func (c ControlPlane) customize(cfg *v1alpha1.Config) error {
	cluster := cfg.ClusterConfig
	cluster.APIServerConfig.ExtraArgsConfig = maps.Clone(apiServerArgs)
	maps.Copy(cluster.APIServerConfig.ExtraArgsConfig, c.Admission.Args)
	switch {
	case c.NoNodeCIDRs:
		cluster.ControllerManagerConfig.ExtraArgsConfig = map[string]string{"allocate-node-cidrs": "false"}
	case c.NodeCIDRMaskSize != 0:
		cluster.ControllerManagerConfig.ExtraArgsConfig = map[string]string{"node-cidr-mask-size": fmt.Sprint(c.NodeCIDRMaskSize)}
	}
	if c.NoCNI {
		cluster.ClusterNetwork.CNI = &v1alpha1.CNIConfig{CNIName: constants.NoneCNI}
	}
	if c.NoKubeProxy {
		cluster.ProxyConfig.Disabled = new(true)
	}
	cluster.ExtraManifests = c.ManifestURLs
	for _, name := range slices.Sorted(maps.Keys(c.InlineManifests)) {
		cluster.ClusterInlineManifests = append(cluster.ClusterInlineManifests,
			v1alpha1.ClusterInlineManifest{InlineManifestName: name, InlineManifestContents: clean(c.InlineManifests[name])})
	}
	if c.Link != nil {
		cluster.EtcdConfig.RootCA = c.Link.CA
	}
	return nil
}

func (c Cluster) generate(kind machine.Type, options ...generate.Option) (config.Provider, error) {
	input, err := generate.NewInput(c.Name, c.Endpoint, Bare(c.KubernetesVersion), append(options,
		generate.WithVersionContract(contract),
		generate.WithSecretsBundle(c.Secrets),
		// Nodes find each other through the endpoint, so the cluster need not depend on a public service.
		generate.WithClusterDiscovery(false))...)
	if err != nil {
		return nil, err
	}
	input.PodNet, input.ServiceNet = []string{c.PodCIDR}, []string{c.ServiceCIDR}
	cfg, err := input.Config(kind)
	if err != nil {
		return nil, err
	}
	return cfg.PatchV1Alpha1(func(cfg *v1alpha1.Config) error {
		// An AMI is already installed, and EC2 names the host. Left in, the second would also clash with a user's
		// HostnameConfig document.
		cfg.MachineConfig.MachineInstall = nil
		cfg.MachineConfig.MachineFeatures.StableHostname = nil //nolint:staticcheck // the contract sets this older field
		cfg.ClusterConfig.ClusterAESCBCEncryptionSecret = onControlPlane(kind, c.Secrets.Secrets.AESCBCEncryptionSecret)
		if c.CloudController {
			useCloudController(cfg)
		}
		return nil
	})
}

// onControlPlane keeps a secret from workers. The generator drops the AES-CBC key that an older cluster's secrets have.
func onControlPlane(kind machine.Type, secret string) string {
	if kind.IsControlPlane() {
		return secret
	}
	return ""
}

func encode(cfg config.Provider) (string, error) {
	return cfg.EncodeString(encoder.WithComments(encoder.CommentsDisabled))
}
