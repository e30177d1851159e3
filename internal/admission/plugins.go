package admission

import (
	"maps"
	"slices"
)

// The minor versions of Kubernetes 1 that the table covers.
const (
	oldestMinor = 30
	newestMinor = 36
)

const nodeRestriction = "NodeRestriction"

// plugin is one row of the table.
type plugin struct {
	// added is the first minor version with the plugin; zero means before oldestMinor.
	added int
	// removed is the first minor version without it; zero means that it still exists.
	removed int
	// on says that kube-apiserver runs the plugin unless it is disabled.
	on bool
	// instead is what took the place of a removed plugin.
	instead string
}

// plugins follows pkg/kubeapiserver/options/plugins.go in Kubernetes 1.30 to 1.36. It also holds the removed
// plugins that older guides still recommend, so that an error can say what replaced them.
var plugins = map[string]plugin{
	"AlwaysAdmit":                          {},
	"AlwaysDeny":                           {},
	"AlwaysPullImages":                     {},
	"CertificateApproval":                  {on: true},
	"CertificateSigning":                   {on: true},
	"CertificateSubjectRestriction":        {on: true},
	"ClusterTrustBundleAttest":             {on: true},
	"DefaultIngressClass":                  {on: true},
	"DefaultStorageClass":                  {on: true},
	"DefaultTolerationSeconds":             {on: true},
	"DenyServiceExternalIPs":               {},
	"EventRateLimit":                       {},
	"ExtendedResourceToleration":           {},
	"ImagePolicyWebhook":                   {},
	"JobValidation":                        {on: true, added: 36},
	"LimitPodHardAntiAffinityTopology":     {},
	"LimitRanger":                          {on: true},
	"MutatingAdmissionPolicy":              {on: true, added: 32},
	"MutatingAdmissionWebhook":             {on: true},
	"NamespaceAutoProvision":               {},
	"NamespaceExists":                      {},
	"NamespaceLifecycle":                   {on: true},
	"NodeDeclaredFeatureValidator":         {on: true, added: 35},
	nodeRestriction:                        {},
	"OwnerReferencesPermissionEnforcement": {},
	"PersistentVolumeClaimResize":          {on: true},
	"PersistentVolumeLabel":                {removed: 31, instead: "a CSI driver, which labels its volumes"},
	"PodGroupProtection":                   {on: true, added: 36},
	"PodGroupWorkloadExists":               {on: true, added: 36},
	"PodNodeSelector":                      {},
	"PodResizeValidator":                   {on: true, added: 36},
	"PodSecurity":                          {on: true},
	"PodSecurityPolicy":                    {removed: 25, instead: "PodSecurity"},
	"PodTolerationRestriction":             {},
	"PodTopologyLabels":                    {on: true, added: 33},
	"Priority":                             {on: true},
	"ResourceQuota":                        {on: true},
	"RuntimeClass":                         {on: true},
	"SecurityContextDeny":                  {removed: 30, instead: "PodSecurity"},
	"ServiceAccount":                       {on: true},
	"StorageObjectInUseProtection":         {on: true},
	"TaintNodesByCondition":                {on: true},
	"ValidatingAdmissionPolicy":            {on: true},
	"ValidatingAdmissionWebhook":           {on: true},
}

func (p plugin) existsIn(minor int) bool {
	return p.added <= minor && (p.removed == 0 || minor < p.removed)
}

// Plugins returns the sorted names of the plugins in Kubernetes 1.minor.
func Plugins(minor int) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(plugins)), func(name string) bool {
		return !plugins[name].existsIn(minor)
	})
}

// Defaults returns the sorted names of the plugins that kube-apiserver 1.minor runs when it is given no flags.
func Defaults(minor int) []string {
	return slices.DeleteFunc(Plugins(minor), func(name string) bool { return !plugins[name].on })
}
