package components

import (
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/admission"
	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// controlPlaneSettings is a ControlPlane's checked arguments.
type controlPlaneSettings struct {
	talosFleet
	clusterName, kubernetes, podCIDR, serviceCIDR inputs.Value[string]
	publicName, secrets, deadline                 inputs.Value[string]
	maskSize                                      inputs.Value[int]
	sticky, allocate                              inputs.Value[bool]
	adminCIDRs                                    inputs.Value[[]string]
	// host is the endpoint's DNS name.
	host  inputs.Value[string]
	group talosNode
	nodes []talosNode
	aws   awsSettings
	// move is the linked tier's.
	move string

	// config lacks the secrets, the load balancer's name and the nodes' patches. configured is its origin.
	config     talosconfig.ControlPlane
	configured inputs.Origin
	// readable holds each node's config without secrets.
	readable   pulumi.StringMap
	fixedNames []fixedName
}

func readControlPlane(r *inputs.Reader, name string, args *ControlPlaneArgs, offers *catalog) *controlPlaneSettings {
	args.Network = args.Network.tidy(r, "network")
	s := &controlPlaneSettings{
		talosFleet: talosFleet{
			network: args.Network, public: args.Access == "public", profile: args.InstanceProfile,
			extra: readExtraGroups(r, args.SecurityGroupIDs), images: map[string]pulumi.StringOutput{}, settings: map[string]any{},
		},
		clusterName: r.String("name", args.Name).Default(name).Check(names.Label),
		adminCIDRs:  readCIDRs(r, "adminCidrs", args.AdminCidrs),
		sticky:      r.Bool("stickiness", args.Stickiness),
		deadline:    r.String("deadline", args.Deadline).Check(names.Duration),
		secrets:     r.Text("secrets", args.Secrets),
	}
	s.secrets.Secret = true
	s.secrets = s.secrets.Check(func(text string) (string, error) {
		_, err := talosconfig.ParseSecrets(text)
		return text, err
	})
	s.version, s.kubernetes = readVersions(r.String("talosVersion", args.TalosVersion), r.String("kubernetesVersion", args.KubernetesVersion))
	s.readMachines(r, args)
	s.readNames(r, args)
	s.readAws(r, args.Aws)
	s.readPodNetwork(r, args)
	s.readManifests(r, args)
	s.readAdmission(r, args.AdmissionPlugins)
	s.readLink(r, args)
	s.checkConfigs(r)
	s.checkExposure(r)
	if s.aws.clusterID.Set && args.InstanceProfile == nil {
		s.group.tags.checkForRole(r)
	}
	s.findImages(r, offers, s.nodes)
	return s
}

// checkExposure judges adminCidrs that admit everyone.
func (s *controlPlaneSettings) checkExposure(r *inputs.Reader) {
	switch {
	case !s.public || !slices.ContainsFunc(s.adminCIDRs.V, names.Internet):
	case s.move != "":
		s.adminCIDRs.Fail("opens these machines' etcd to the internet during a move; give only the ranges that you work from")
	default:
		r.Warn("adminCidrs", "the Kubernetes and Talos APIs are open to the internet; give only the ranges that you work from, or set access to private")
	}
}

// configure notes what the config is made from.
func (s *controlPlaneSettings) configure(from ...inputs.Source) {
	s.configured = inputs.From(append(from, s.configured)...)
}

// maxControlPlaneNodes is within AWS's default quota of 60 rules in a security group, even while all are replaced.
const maxControlPlaneNodes = 25

func (s *controlPlaneSettings) readMachines(r *inputs.Reader, args *ControlPlaneArgs) {
	tags := tagSet{}.with("kubetier:cluster", s.clusterName.V, s.clusterName).with("kubetier:tier", string(firewall.ControlPlane))
	s.group = readTalosNode(r, "", TalosNode{
		InstanceType: args.InstanceType, Disk: args.Disk, Image: args.Image, Tags: args.Tags, ConfigPatches: args.ConfigPatches,
	}, talosNode{hardware: hardware{tags: tags}})
	s.nodes = readTalosNodes(r, args.Nodes, s.group, args.Network, s.public)
	switch count := len(s.nodes); {
	case count == 0 && args.Nodes != nil:
		r.Fail("nodes", nil, "is empty; give at least one, such as a: {zone: eu-west-1a}")
	case count > maxControlPlaneNodes:
		r.Fail("nodes", nil, "has %d machines; give at most %d", count, maxControlPlaneNodes)
		s.nodes = nil
	case count > 0 && count%2 == 0 && args.Etcd == nil:
		r.Warn("nodes", "stacked etcd with %d members survives no more failures than with %d; use an odd number, or an EtcdTier", count, count-1)
	}
	scheduling := r.Bool("allowScheduling", args.AllowScheduling)
	s.config.AllowScheduling = scheduling.V
	s.configure(scheduling)
}

func (s *controlPlaneSettings) readNames(r *inputs.Reader, args *ControlPlaneArgs) {
	domain := args.Network.readDomain(r)
	s.host = inputs.Plain(r, "name", "api."+s.clusterName.V+"."+domain.V)
	s.host.Origin = inputs.From(s.clusterName, domain)
	sans := inputs.Each(r.Strings("certSans", args.CertSans), certSAN)
	s.config.CertSANs = append([]string{"localhost", "127.0.0.1", s.host.V}, sans.V...)
	if args.PublicDNS != nil {
		s.publicName = r.String("publicDns.name", args.PublicDNS.Name).Check(names.Domain)
		s.config.CertSANs = append(s.config.CertSANs, s.publicName.V)
	}
	s.config.Name, s.config.Endpoint, s.config.KubernetesVersion = s.clusterName.V, apiURL(s.host.V), s.kubernetes.V
	s.configure(s.host, sans, s.publicName, s.kubernetes)
	if s.public && args.Network != nil && args.Network.EgressIps == nil {
		r.Fail("network.egressIps", nil, "is required with public access, since workers reach the load balancer from there; give the NAT gateways' addresses")
	}
}

func apiURL(host string) string { return fmt.Sprintf("https://%s:%d", host, firewall.KubernetesPort) }

func certSAN(text string) (string, error) {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String(), nil
	}
	rest, wildcard := strings.CutPrefix(text, "*.")
	name, err := names.Domain(rest)
	if err != nil {
		return "", errors.New("is neither a DNS name nor an address; write it like k8s.example.com, without a scheme or a port")
	}
	if wildcard {
		name = "*." + name
	}
	return name, nil
}

// kube-apiserver and kube-controller-manager refuse to start beyond these.
const (
	largestServiceCIDR  = 12
	smallestServiceCIDR = 28 // Talos puts the DNS service at the tenth address.
	maxNodeCIDRBits     = 16
	defaultNodeCIDRMask = 24
)

func (s *controlPlaneSettings) readPodNetwork(r *inputs.Reader, args *ControlPlaneArgs) {
	s.podCIDR = r.String("podCidr", args.PodCidr).Check(names.Routable)
	s.serviceCIDR = r.String("serviceCidr", args.ServiceCidr).Check(names.Routable).Check(func(cidr string) (string, error) {
		if bits := netip.MustParsePrefix(cidr).Bits(); bits < largestServiceCIDR || bits > smallestServiceCIDR {
			return "", fmt.Errorf("has a size that Kubernetes cannot use; use /%d to /%d", largestServiceCIDR, smallestServiceCIDR)
		}
		return cidr, nil
	})
	vpc := args.Network.readRange(r)
	refuseOverlap(s.serviceCIDR, s.podCIDR, vpc)
	refuseOverlap(s.podCIDR, vpc)

	allocate, proxy := r.Bool("allocateNodeCidrs", args.AllocateNodeCidrs), r.Bool("kubeProxy", args.KubeProxy)
	s.maskSize = r.Int("nodeCidrMaskSize", args.NodeCidrMaskSize).Check(inputs.Between(8, 28))
	if allocate.V && s.maskSize.Known() && s.podCIDR.Known() {
		if bits := netip.MustParsePrefix(s.podCIDR.V).Bits(); s.maskSize.V <= bits || s.maskSize.V > bits+maxNodeCIDRBits {
			s.maskSize.Fail("does not divide podCidr, a /%d, among nodes; use %d to %d, or another podCidr", bits, bits+1, bits+maxNodeCIDRBits)
		}
	}
	s.allocate = allocate
	s.checkRoom(len(s.nodes))
	for _, needed := range []inputs.Value[bool]{allocate, proxy} {
		if args.Cni == "flannel" && needed.Known() && !needed.V {
			needed.Fail("does not work with flannel; leave it on, or set cni to none and install a CNI that does without it")
		}
	}
	s.config.PodCIDR, s.config.ServiceCIDR = s.podCIDR.V, s.serviceCIDR.V
	s.config.NoNodeCIDRs, s.config.NoCNI, s.config.NoKubeProxy = !allocate.V, args.Cni == "none", !proxy.V
	if s.maskSize.V != defaultNodeCIDRMask {
		s.config.NodeCIDRMaskSize = s.maskSize.V
	}
	s.configure(s.podCIDR, s.serviceCIDR, s.maskSize, allocate, proxy)
}

func refuseOverlap(cidr inputs.Value[string], others ...inputs.Value[string]) {
	var overlapped []string
	for _, other := range others {
		if cidr.Known() && other.Known() && netip.MustParsePrefix(cidr.V).Overlaps(netip.MustParsePrefix(other.V)) {
			overlapped = append(overlapped, other.Path)
		}
	}
	if len(overlapped) > 0 {
		cidr.Fail("overlaps %s; choose ranges that are apart", strings.Join(overlapped, " and "))
	}
}

// room returns how many nodes can get a part of the pod range, if that is known.
func (s *controlPlaneSettings) room() (nodes int, known bool) {
	if !s.allocate.V || !s.maskSize.Known() || !s.podCIDR.Known() {
		return 0, false
	}
	return 1 << (s.maskSize.V - netip.MustParsePrefix(s.podCIDR.V).Bits()), true
}

// checkRoom refuses a pod range that leaves some of the nodes without a part of it.
func (s *controlPlaneSettings) checkRoom(nodes int) {
	if room, known := s.room(); known && nodes > room {
		s.podCIDR.Fail("has room for %d nodes at a nodeCidrMaskSize of %d, and there are %d; use a /%d, which also holds their replacements, or a higher nodeCidrMaskSize; if your CNI hands out addresses itself, set allocateNodeCidrs to false",
			room, s.maskSize.V, nodes, s.maskSize.V-bits.Len(uint(2*nodes-1)))
	}
}

func (s *controlPlaneSettings) readManifests(r *inputs.Reader, args *ControlPlaneArgs) {
	urls := inputs.Each(r.Strings("extraManifests", args.ExtraManifests), func(text string) (string, error) {
		text = strings.TrimSpace(text)
		if parsed, err := url.Parse(text); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
			return "", errors.New("is not an http or https URL; for a manifest's text, use inlineManifests")
		}
		return text, nil
	})
	inline := inputs.Entries(r.StringMap("inlineManifests", args.InlineManifests), func(_, text string) error { return talosconfig.CheckManifest(text) })
	s.config.ManifestURLs, s.config.InlineManifests = urls.V, inline.V
	s.configure(urls, inline)
}

func (s *controlPlaneSettings) readAdmission(r *inputs.Reader, args *AdmissionPlugins) {
	if args == nil {
		return
	}
	const path = "admissionPlugins"
	enable, disable := r.Strings(path+".enable", args.Enable), r.Strings(path+".disable", args.Disable)
	configuration := r.Map(path+".configuration", args.Configuration)
	origin := inputs.From(enable, disable, configuration)
	if s.configure(origin); origin.Unknown || !s.kubernetes.Known() {
		return
	}
	var problems []admission.Problem
	s.config.Admission, problems = admission.Resolve(admission.Request{
		KubernetesVersion: s.kubernetes.V, Enable: enable.V, Disable: disable.V, Configuration: configuration.V,
	})
	for _, problem := range problems {
		if origin.Secret {
			problem.Value = nil
		}
		r.Fail(strings.TrimSuffix(path+"."+problem.Path, "."), problem.Value, "%s", problem.Message)
	}
}

// checkConfigs makes every node's config with stand-ins for what does not exist yet, so the first preview finds bad patches.
func (s *controlPlaneSettings) checkConfigs(r *inputs.Reader) {
	s.readable = pulumi.StringMap{}
	// Other mistakes would only come back as complaints about the config.
	sound := r.Err() == nil
	for _, node := range s.nodes {
		config, origin := s.config, inputs.From(s.configured, node.patched)
		if !sound || s.configured.Unknown {
			config = talosconfig.ControlPlane{Cluster: talosconfig.PlaceholderCluster(s.kubernetes.V), Link: s.config.Link}
		}
		config.Patches, config.CloudController = node.patches, s.config.CloudController
		text, err := config.Redacted()
		if err != nil && !node.patched.Unknown {
			node.failConfig(r, err)
		}
		s.readable[node.key] = origin.AsString(text)
		for _, name := range talosconfig.FixedNames(text) {
			s.fixedNames = append(s.fixedNames, node.fixedName(name, s.group))
		}
	}
	checkFixedNames(r, s.fixedNames)
}
