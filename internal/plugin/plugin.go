// Package plugin lists what the kubetier plugin serves.
package plugin

import (
	"fmt"
	"os"
	"slices"

	"github.com/kubetier/pulumi-kubetier/components"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/locate"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/schema"
	"github.com/kubetier/pulumi-kubetier/internal/resource/controlplane"
	etcdresource "github.com/kubetier/pulumi-kubetier/internal/resource/etcd"
	"github.com/kubetier/pulumi-kubetier/internal/resource/halt"
	"github.com/kubetier/pulumi-kubetier/internal/resource/worker"
	sdk "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Main serves the plugin until the engine stops it.
func Main() {
	locate.InPlugin = true
	err := sdk.Main("kubetier", func(host *sdk.HostClient) (pulumirpc.ResourceProviderServer, error) {
		return &provider.Server{
			Host:   host,
			Schema: schema.JSON,
			Components: map[string]provider.Constructor{
				"kubetier:index:Network":      provider.Component(components.NewNetwork),
				"kubetier:index:EtcdTier":     provider.Component(components.NewEtcdTier),
				"kubetier:index:ControlPlane": provider.Component(components.NewControlPlane),
				"kubetier:index:WorkerGroup":  provider.Component(components.NewWorkerGroup),
			},
			Resources: slices.Concat(etcdresource.Resources(), controlplane.Resources(), worker.Resources(), []provider.Handler{halt.Resource}),
		}, nil
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
