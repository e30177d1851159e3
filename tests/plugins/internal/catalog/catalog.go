// Package catalog lists what the lab's aws and tls plugins serve, and what the
// published plugins add to the Terraform providers that they wrap.
package catalog

// Plugin is a Pulumi plugin that wraps a Terraform provider.
type Plugin struct {
	Name    string
	Version string
	// Resources and DataSources are keyed by Terraform type name.
	Resources   map[string]Entry
	DataSources map[string]Entry
}

// Entry is one resource or data source. Its property names are read from the
// published Go SDK, so most entries need only a token.
type Entry struct {
	Token               string
	DeleteBeforeReplace bool
	// AutoName is the attribute that gets a random name when it is left out.
	AutoName AutoName
	// Renames maps Terraform attributes to Pulumi properties that are not spelt alike.
	Renames map[string]string
	// Absent lists properties of the SDK that are newer than the Terraform provider.
	Absent []string
	// Defaults maps Terraform attributes to values that the published plugin fills in.
	Defaults map[string]any
}

// AutoName describes a generated name. The zero value means that there is none.
type AutoName struct {
	Attribute string
	MaxLength int
	Lowercase bool
}

// Plugins holds every bridged plugin by name.
var Plugins = map[string]Plugin{"aws": aws, "tls": tls}

var tls = Plugin{
	Name:    "tls",
	Version: "5.6.2",
	Resources: map[string]Entry{
		"tls_cert_request":        {Token: "tls:index/certRequest:CertRequest", Absent: writeOnly("privateKeyPem")},
		"tls_locally_signed_cert": {Token: "tls:index/locallySignedCert:LocallySignedCert", Absent: writeOnly("caPrivateKeyPem")},
		"tls_private_key":         {Token: "tls:index/privateKey:PrivateKey"},
		"tls_self_signed_cert":    {Token: "tls:index/selfSignedCert:SelfSignedCert", Absent: writeOnly("privateKeyPem")},
	},
}

func writeOnly(property string) []string { return []string{property + "Wo", property + "WoVersion"} }
