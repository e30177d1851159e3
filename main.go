// This is the plugin as Pulumi builds it from source, which it does in the folder of PulumiPlugin.yaml.
// Releases are built from cmd/pulumi-resource-kubetier.
package main

import (
	"embed"

	"github.com/kubetier/pulumi-kubetier/internal/plugin"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/agents"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/locate"
)

// source is what the plugin builds the agent from. It could not find these files later, because Pulumi builds it with
// -trimpath into a temporary file, and runs it in the user's project.
//
//go:embed go.mod go.sum cmd/kubetier-agent internal
var source embed.FS

func main() {
	agents.Source = source
	locate.FromSource = true
	plugin.Main()
}
