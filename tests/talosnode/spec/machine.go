// Package spec holds Talos's rules about a machine config, as pure functions.
// Source files named here are under internal/app/machined/pkg in Talos.
package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/platform"
)

// Machine is a machine config together with the instance that it is active on.
type Machine struct {
	config.Provider
	Instance platform.Metadata
}

// IsControlPlane reports whether the machine runs etcd and the Kubernetes control plane.
func (m Machine) IsControlPlane() bool { return m.Machine().Type().IsControlPlane() }

// Hostname returns the short and the full name. A name in the config beats the platform's, which
// beats an automatic one (controllers/network/hostname_config.go). An invalid name is ignored.
func (m Machine) Hostname() (short, fqdn string) {
	candidates := []string{m.Instance.Hostname, "talos-" + Digest(m.Instance.InstanceID)[:6]}
	if m.Provider != nil && m.NetworkHostnameConfig() != nil {
		candidates = slices.Insert(candidates, 0, m.NetworkHostnameConfig().Hostname())
	}
	for _, candidate := range candidates {
		var name network.HostnameSpecSpec
		if name.ParseFQDN(candidate) == nil {
			return name.Hostname, name.FQDN()
		}
	}
	return "", ""
}

// Hostnames returns the short name, and the full name if it differs.
func (m Machine) Hostnames() []string {
	short, fqdn := m.Hostname()
	return slices.Compact([]string{short, fqdn})
}

// Nodename is the machine's name in Kubernetes (controllers/k8s/nodename.go).
func (m Machine) Nodename() string {
	name, fqdn := m.Hostname()
	if m.Machine().Kubelet().RegisterWithFQDN() {
		name = fqdn
	}
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	return strings.Trim(strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-.", r) {
			return r
		}
		return -1
	}, name), "-.")
}

// Routed returns the interface addresses. Talos disowns any inside the pod or service ranges
// (controllers/k8s/address_filter.go), so a VPC that overlaps them leaves a machine with none.
func (m Machine) Routed() []netip.Addr {
	ranges := slices.Concat(m.Cluster().Network().PodCIDRs(), m.Cluster().Network().ServiceCIDRs())
	return slices.DeleteFunc(slices.Clone(m.Instance.Private), func(addr netip.Addr) bool {
		return slices.ContainsFunc(ranges, func(cidr string) bool {
			prefix, err := netip.ParsePrefix(cidr)
			return err == nil && prefix.Contains(addr)
		})
	})
}

// Addresses returns the routed addresses and the public ones.
func (m Machine) Addresses() []netip.Addr { return slices.Concat(m.Routed(), m.Instance.Public) }

// LocalEndpoint is where programs on a control-plane machine find Kubernetes (controllers/secrets/root.go).
func (m Machine) LocalEndpoint() string {
	if prism := m.Machine().Features().KubePrism(); prism.Enabled() {
		return fmt.Sprintf("https://127.0.0.1:%d", prism.Port())
	}
	return fmt.Sprintf("https://localhost:%d", m.Cluster().LocalAPIServerPort())
}

// KubeletEndpoint is where the kubelet finds Kubernetes (controllers/secrets/kubelet.go).
func (m Machine) KubeletEndpoint() string {
	if m.IsControlPlane() || m.Machine().Features().KubePrism().Enabled() {
		return m.LocalEndpoint()
	}
	return m.Cluster().Endpoint().String()
}

// Digest fingerprints plain values, to tell when they have changed.
func Digest(values ...any) string {
	encoded, err := json.Marshal(values)
	if err != nil {
		encoded = fmt.Append(nil, values...)
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}
