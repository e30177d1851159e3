package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/kubetier/pulumi-kubetier/internal/pki"
)

// UserManifest is an inline manifest or a manifest's URL, from an input or from a patch.
type UserManifest struct {
	// ID is the one under which Talos keeps it.
	ID string
	// Name is for messages. A digest stands for a URL's credentials and query.
	Name string
	// Inline is "" for a URL.
	Inline string
}

// UserManifests returns the manifests in the order in which Talos creates their objects.
func (c *Config) UserManifests() (manifests []UserManifest) {
	cluster := c.provider.Cluster()
	add := func(priority string, urls []string) {
		for _, text := range urls {
			name := "a manifest's URL"
			if parsed, err := url.Parse(text); err == nil {
				name = parsed.Scheme + "://" + parsed.Host + parsed.Path
			}
			if name != text {
				name += " (" + pki.Digest(text, 2) + ")"
			}
			manifests = append(manifests, UserManifest{ID: priority + "-" + text, Name: name})
		}
	}
	add("05", cluster.Network().CNI().URLs())
	add("30", cluster.ExternalCloudProvider().ManifestURLs())
	add("99", cluster.ExtraManifestURLs())
	for _, inline := range cluster.InlineManifests() {
		if inline.Contents() != "" {
			manifests = append(manifests, UserManifest{ID: "99-" + inline.Name(), Name: "inlineManifests." + inline.Name(), Inline: inline.Contents()})
		}
	}
	slices.SortStableFunc(manifests, func(a, b UserManifest) int { return strings.Compare(a.ID, b.ID) })
	return manifests
}

// Addon is one of Talos's own manifests that a config can change or turn off.
type Addon struct {
	Name string
	// IDPrefix begins the IDs under which Talos keeps its parts.
	IDPrefix string
	Enabled  bool
	// Settings is equal for two configs from which one release of Talos renders the same objects.
	Settings any
}

// Addons returns the same add-ons in the same order for every config.
func (c *Config) Addons() []Addon {
	cluster, raw := c.provider.Cluster(), c.provider.RawV1Alpha1().ClusterConfig
	prism := c.provider.Machine().Features().KubePrism()
	return []Addon{
		{"Flannel", "05-flannel", cluster.Network().CNI().Name() == constants.FlannelCNI, []any{cluster.Network().CNI().Flannel(), prism}},
		{"kube-proxy", "10-kube-proxy", cluster.Proxy().Enabled(), raw.ProxyConfig},
		{"CoreDNS", "11-core-dns", cluster.CoreDNS().Enabled(), []any{raw.CoreDNSConfig, cluster.Network().DNSDomain()}},
	}
}

// DiffersOnlyInManifests reports whether the configs are equal apart from their inline manifests and extraManifests.
func (c *Config) DiffersOnlyInManifests(other *Config) bool {
	strip := func(raw *v1alpha1.Config) {
		raw.ClusterConfig.ClusterInlineManifests, raw.ClusterConfig.ExtraManifests = nil, nil
	}
	ours, ourErr := c.edit(strip)
	theirs, theirErr := other.edit(strip)
	return ourErr == nil && theirErr == nil && ours.Text == theirs.Text
}
