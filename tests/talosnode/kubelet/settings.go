package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	sideronet "github.com/siderolabs/net"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Settings are a kubelet's flags and configuration. Talos restarts it when they change.
type Settings struct {
	Nodename, NodeIP, Version, Arch, ProviderID string
	Endpoint, Token                             string
	CAs                                         []byte
	Labels                                      map[string]string
	Taints                                      []corev1.Taint
	MaxPods                                     int64
	Mounts                                      []string
	ExternalCloud, Standalone                   bool
	// Rest fingerprints the settings that have no other effect in the lab.
	Rest string
}

// NewSettings follows controllers/k8s/kubelet_spec.go in Talos. An error means that no kubelet would run.
func NewSettings(m spec.Machine, arch string) (Settings, error) {
	given := m.Machine().Kubelet()
	args := spec.Args{"hostname-override": m.Nodename()}
	if m.Cluster().ExternalCloudProvider().Enabled() {
		args["cloud-provider"] = "external"
	}
	if err := args.Merge(given.ExtraArgs(), spec.Policy{
		Denied: []string{"bootstrap-kubeconfig", "kubeconfig", "container-runtime", "container-runtime-endpoint", "config", "cert-dir"},
	}); err != nil {
		return Settings{}, err
	}
	var extra kubeletconfig.KubeletConfiguration
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(given.ExtraConfig(), &extra, true); err != nil {
		return Settings{}, fmt.Errorf("error unmarshalling extra kubelet configuration: %w", err)
	}
	name, tag := container.Reference(given.Image())
	if name != "kubelet" {
		return Settings{}, fmt.Errorf("failed to pull image %q: the lab has no program for it", given.Image())
	}
	s := Settings{
		Nodename: args["hostname-override"], Version: tag, Arch: arch, ProviderID: cmp.Or(args["provider-id"], extra.ProviderID),
		Endpoint: m.KubeletEndpoint(), Token: m.Cluster().Token().ID() + "." + m.Cluster().Token().Secret(), CAs: pki.KubernetesCAs(m),
		MaxPods: int64(cmp.Or(extra.MaxPods, 110)), ExternalCloud: args["cloud-provider"] == "external", Standalone: given.SkipNodeRegistration(),
		Rest: spec.Digest(args, given.ExtraConfig(), given.Image(), given.ClusterDNS()),
	}
	for _, mount := range given.ExtraMounts() {
		s.Mounts = append(s.Mounts, mount.Destination)
	}
	var ipErr, labelsErr, taintsErr error
	if s.NodeIP = args["node-ip"]; s.NodeIP == "" {
		s.NodeIP, ipErr = nodeIP(m)
	}
	s.Labels, labelsErr = parseLabels(args["node-labels"])
	s.Taints, taintsErr = parseTaints(extra.RegisterWithTaints, args["register-with-taints"])
	if m.IsControlPlane() && !m.Cluster().ScheduleOnControlPlanes() && args["register-with-taints"] == "" &&
		!slices.ContainsFunc(s.Taints, func(t corev1.Taint) bool { return t.Key == constants.LabelNodeRoleControlPlane }) {
		s.Taints = append(s.Taints, corev1.Taint{Key: constants.LabelNodeRoleControlPlane, Effect: corev1.TaintEffectNoSchedule})
	}
	return s, errors.Join(ipErr, labelsErr, taintsErr)
}

// nodeIP follows controllers/k8s/nodeip.go.
func nodeIP(m spec.Machine) (string, error) {
	addrs := m.Routed()
	if subnets := m.Machine().Kubelet().NodeIP().ValidSubnets(); len(subnets) > 0 {
		if !slices.ContainsFunc(subnets, func(subnet string) bool { return !strings.HasPrefix(subnet, "!") }) {
			subnets = append([]string{"0.0.0.0/0"}, subnets...)
		}
		var err error
		if addrs, err = sideronet.FilterIPs(addrs, subnets); err != nil {
			return "", err
		}
	}
	if len(addrs) == 0 {
		return "", errors.New("no suitable node IP found: check .machine.kubelet.nodeIP and the pod and service subnets")
	}
	return addrs[0].String(), nil
}

// parseLabels refuses what the kubelet's own check of --node-labels does (cmd/kubelet/app/options/options.go).
func parseLabels(flag string) (map[string]string, error) {
	allowed := []string{
		corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelOSStable, corev1.LabelArchStable,
		corev1.LabelInstanceType, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
	}
	labels := map[string]string{}
	for entry := range strings.FieldsFuncSeq(flag, func(r rune) bool { return r == ',' }) {
		key, value, ok := strings.Cut(strings.TrimSpace(entry), "=")
		prefix, _, hasPrefix := strings.Cut(key, "/")
		under := func(domain string) bool { return hasPrefix && strings.HasSuffix("."+prefix, "."+domain) }
		reserved := (under("kubernetes.io") || under("k8s.io")) && !under("kubelet.kubernetes.io") && !under("node.kubernetes.io")
		if !ok || reserved && !slices.Contains(allowed, key) || len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return nil, fmt.Errorf("failed to validate kubelet flags: --node-labels may not hold %q", entry)
		}
		labels[key] = value
	}
	return labels, nil
}

// parseTaints reads the configuration's taints, or the flag's, which replace them.
func parseTaints(taints []corev1.Taint, flag string) ([]corev1.Taint, error) {
	if flag != "" {
		taints = nil
		for entry := range strings.SplitSeq(flag, ",") {
			pair, effect, _ := strings.Cut(entry, ":")
			key, value, _ := strings.Cut(pair, "=")
			taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, taint := range taints {
		if !slices.Contains(effects, taint.Effect) || len(validation.IsQualifiedName(taint.Key))+len(validation.IsValidLabelValue(taint.Value)) > 0 {
			return nil, fmt.Errorf("invalid configuration: invalid taint %s", taint.ToString())
		}
	}
	return taints, nil
}
