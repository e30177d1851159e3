package bridge

import (
	"context"
	"encoding/json"
	"io"
	"os"

	pf "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/pf/tfbridge"
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfgen"
	"github.com/pulumi/pulumi/pkg/v3/resource/provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/spf13/afero"

	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/catalog"
)

// Serve runs the plugin until the engine stops it.
func Serve(ctx context.Context, p catalog.Plugin, files Files) error {
	d, err := loadDescription(files.Description)
	if err != nil {
		return err
	}
	info, err := d.providerInfo(ctx, p, files)
	if err != nil {
		return err
	}
	metadata := pf.ProviderMetadata{XGetSchema: func(context.Context, plugin.GetSchemaRequest) ([]byte, error) {
		return packageSchema(info)
	}}
	return provider.Main(p.Name, func(host *provider.HostClient) (pulumirpc.ResourceProviderServer, error) {
		server, err := pf.NewProviderServer(ctx, host, info, metadata)
		if err != nil {
			return nil, err
		}
		return newNameAware(server, info), nil
	})
}

// packageSchema is made on demand, since only YAML programs ask for it.
func packageSchema(info tfbridge.ProviderInfo) ([]byte, error) {
	generator, err := tfgen.NewGenerator(tfgen.GeneratorOptions{
		Package:       info.Name,
		Version:       info.Version,
		Language:      tfgen.Schema,
		ProviderInfo:  info,
		Root:          afero.NewMemMapFs(),
		Sink:          diag.DefaultSink(io.Discard, os.Stderr, diag.FormatOptions{Color: colors.Never}),
		SkipDocs:      true,
		SkipExamples:  true,
		XInMemoryDocs: true,
	})
	if err != nil {
		return nil, err
	}
	result, err := generator.Generate()
	if err != nil {
		return nil, err
	}
	result.PackageSpec.Version = info.Version
	return json.Marshal(result.PackageSpec)
}
