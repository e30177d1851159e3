package talosconfig

import (
	"cmp"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
)

func hostname(cfg config.Provider) string {
	if named := cfg.NetworkHostnameConfig(); named != nil {
		return named.Hostname()
	}
	return ""
}

// MemberName returns the name of the machine's etcd member, given the short host name that it has without a config.
func (c *Config) MemberName(platform string) string {
	short, _, _ := strings.Cut(hostname(c.provider), ".")
	return cmp.Or(short, platform)
}

// FixedName returns the name that a config gives its machine in the cluster, or "" if it leaves the name to EC2 or to
// Talos, or cannot be read. That is the name of a worker's Node, and of a control-plane machine's etcd member.
func FixedName(text string) string {
	cfg, err := configloader.NewFromBytes([]byte(text))
	if err != nil || cfg.RawV1Alpha1() == nil {
		return ""
	}
	host, kubelet := hostname(cfg), cfg.Machine().Kubelet()
	short, _, _ := strings.Cut(host, ".")
	override := kubelet.ExtraArgs()["hostname-override"]
	switch {
	case cfg.Machine().Type().IsControlPlane():
		host = cmp.Or(short, override)
	case kubelet.RegisterWithFQDN():
		host = cmp.Or(override, host)
	default:
		host = cmp.Or(override, short)
	}
	// Talos makes a Node's name of the host name in this way (FromHostname in its controllers/k8s/internal/nodename).
	return strings.Trim(strings.ReplaceAll(strings.ToLower(host), "_", "-"), "-.")
}
