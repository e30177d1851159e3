// Package schema holds the package's schema in the form that the plugin serves.
package schema

import (
	_ "embed"
	"encoding/json"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/version"
)

// generated is schema.yaml as JSON, the only form that Pulumi takes from a plugin.
//
//go:embed schema.json
var generated []byte

// JSON returns the schema, with this build's release location if it has one.
func JSON() ([]byte, error) {
	if version.DownloadURL == "" {
		return generated, nil
	}
	var spec map[string]any
	if err := json.Unmarshal(generated, &spec); err != nil {
		return nil, err
	}
	spec["pluginDownloadURL"] = version.DownloadURL
	return json.Marshal(spec)
}
