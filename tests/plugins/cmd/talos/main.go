// Command talos is the lab's pulumi-resource-talos.
package main

import (
	"fmt"
	"os"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/talos"
)

func main() {
	err := provider.Main("talos", func(*provider.HostClient) (pulumirpc.ResourceProviderServer, error) {
		return &talos.Provider{Now: time.Now}, nil
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "pulumi-resource-talos:", err)
		os.Exit(1)
	}
}
