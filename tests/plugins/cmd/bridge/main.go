// Command bridge is the lab's pulumi-resource-aws or pulumi-resource-tls, according
// to the name that it is installed under. Run once as `NAME describe SDK-DIRECTORY`
// before Pulumi uses it.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/bridge"
	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/catalog"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	plugin, ok := catalog.Plugins[strings.TrimPrefix(filepath.Base(self), "pulumi-resource-")]
	if !ok {
		return fmt.Errorf("%s is not the name of a plugin in the catalog; run `make plugins`", self)
	}
	files, err := bridge.Locate(filepath.Dir(filepath.Dir(self)), plugin.Name)
	if err != nil {
		return err
	}
	if len(os.Args) == 3 && os.Args[1] == "describe" {
		return bridge.Describe(ctx, plugin, files, os.Args[2])
	}
	return bridge.Serve(ctx, plugin, files)
}
