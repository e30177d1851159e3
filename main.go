// This is the plugin as Pulumi builds it from source, which it does in the folder of PulumiPlugin.yaml.
// Releases are built from cmd/pulumi-resource-kubetier.
package main

import (
	"github.com/kubetier/pulumi-kubetier/internal/plugin"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/locate"
)

func main() {
	locate.FromSource = true
	plugin.Main()
}
