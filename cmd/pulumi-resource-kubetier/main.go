// The kubetier plugin serves the components to every language, and runs their custom resources.
package main

import (
	"fmt"
	"os"

	"github.com/kubetier/pulumi-kubetier/components"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	sdk "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

func main() {
	err := sdk.Main("kubetier", func(host *sdk.HostClient) (pulumirpc.ResourceProviderServer, error) {
		return &provider.Server{
			Host:   host,
			Schema: func() ([]byte, error) { return []byte("{}"), nil },
			Components: map[string]provider.Constructor{
				"kubetier:index:Network": provider.Component(components.NewNetwork),
			},
			Resources: []provider.Handler{},
		}, nil
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
