package talosconfig

import (
	"cmp"
	"slices"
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

// FixedNames returns the names that a config gives its machine in the cluster: its Node's, and its etcd member's if it is
// stacked and that is another. A name that it leaves to EC2 or to Talos is left out, and so is all of an unreadable config.
func FixedNames(text string) []string {
	cfg, err := configloader.NewFromBytes([]byte(text))
	if err != nil || cfg.RawV1Alpha1() == nil {
		return nil
	}
	host, kubelet := hostname(cfg), cfg.Machine().Kubelet()
	short, _, _ := strings.Cut(host, ".")
	if !kubelet.RegisterWithFQDN() {
		host = short
	}
	names := []string{nodeName(cmp.Or(kubelet.ExtraArgs()["hostname-override"], host))}
	if cfg.Machine().Type().IsControlPlane() && !(&Config{provider: cfg}).IsLinked() {
		names = append(names, nodeName(short))
	}
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// nodeName does to a host name what Talos does (FromHostname in its controllers/k8s/internal/nodename).
func nodeName(host string) string {
	return strings.Trim(strings.ReplaceAll(strings.ToLower(host), "_", "-"), "-.")
}
