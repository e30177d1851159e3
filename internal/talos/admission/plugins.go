package admission

import (
	"maps"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
)

const nodeRestriction = "NodeRestriction"

// plugin is what is known about one admission plugin.
type plugin struct {
	// added is the first Kubernetes minor with the plugin, or zero if it is older than every known minor.
	added int
	// removed is the first Kubernetes minor without it, or zero if it still exists.
	removed int
	// onByDefault says that kube-apiserver runs the plugin unless it is disabled.
	onByDefault bool
	// replacement is what users should use in place of a removed plugin.
	replacement string
}

// basePlugins holds the plugins that are older than the Kubernetes rows in package compat, which list every later change.
// It follows pkg/kubeapiserver/options/plugins.go in Kubernetes. PodSecurityPolicy is here because older guides still
// recommend it, so an error should say what replaced it.
var basePlugins = map[string]plugin{
	"AlwaysAdmit":                          {},
	"AlwaysDeny":                           {},
	"AlwaysPullImages":                     {},
	"CertificateApproval":                  {onByDefault: true},
	"CertificateSigning":                   {onByDefault: true},
	"CertificateSubjectRestriction":        {onByDefault: true},
	"ClusterTrustBundleAttest":             {onByDefault: true},
	"DefaultIngressClass":                  {onByDefault: true},
	"DefaultStorageClass":                  {onByDefault: true},
	"DefaultTolerationSeconds":             {onByDefault: true},
	"DenyServiceExternalIPs":               {},
	"EventRateLimit":                       {},
	"ExtendedResourceToleration":           {},
	"ImagePolicyWebhook":                   {},
	"LimitPodHardAntiAffinityTopology":     {},
	"LimitRanger":                          {onByDefault: true},
	"MutatingAdmissionWebhook":             {onByDefault: true},
	"NamespaceAutoProvision":               {},
	"NamespaceExists":                      {},
	"NamespaceLifecycle":                   {onByDefault: true},
	nodeRestriction:                        {},
	"OwnerReferencesPermissionEnforcement": {},
	"PersistentVolumeClaimResize":          {onByDefault: true},
	"PersistentVolumeLabel":                {},
	"PodNodeSelector":                      {},
	"PodSecurity":                          {onByDefault: true},
	"PodSecurityPolicy":                    {removed: 25, replacement: "PodSecurity"},
	"PodTolerationRestriction":             {},
	"Priority":                             {onByDefault: true},
	"ResourceQuota":                        {onByDefault: true},
	"RuntimeClass":                         {onByDefault: true},
	"ServiceAccount":                       {onByDefault: true},
	"StorageObjectInUseProtection":         {onByDefault: true},
	"TaintNodesByCondition":                {onByDefault: true},
	"ValidatingAdmissionPolicy":            {onByDefault: true},
	"ValidatingAdmissionWebhook":           {onByDefault: true},
}

// allPlugins returns every plugin of any known Kubernetes minor, by name.
func allPlugins() map[string]plugin {
	plugins := maps.Clone(basePlugins)
	for minor, changes := range compat.AdmissionHistory() {
		for _, name := range changes.AddedOn {
			plugins[name] = plugin{added: minor, onByDefault: true}
		}
		for _, name := range changes.AddedOff {
			plugins[name] = plugin{added: minor}
		}
		for name, replacement := range changes.Removed {
			p := plugins[name]
			p.removed, p.replacement = minor, replacement
			plugins[name] = p
		}
	}
	return plugins
}

func (p plugin) existsIn(minor int) bool {
	return p.added <= minor && (p.removed == 0 || minor < p.removed)
}

// Plugins returns the sorted names of the plugins in Kubernetes 1.minor.
func Plugins(minor int) []string {
	return pluginNames(func(p plugin) bool { return p.existsIn(minor) })
}

// Defaults returns the sorted names of the plugins that kube-apiserver 1.minor runs when it is given no flags.
func Defaults(minor int) []string {
	return pluginNames(func(p plugin) bool { return p.existsIn(minor) && p.onByDefault })
}

func pluginNames(keep func(plugin) bool) []string {
	plugins := allPlugins()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(plugins)), func(name string) bool { return !keep(plugins[name]) })
}
