// Package bridge serves a Terraform provider as a Pulumi plugin with the tokens,
// property names and replacement rules of the published plugin.
package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	v5 "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/vendored/tfplugin5"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/catalog"
	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/sdkshape"
	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/tfclient"
)

// description is all that is slow to learn about a plugin. It is saved at build
// time, because every pulumi command starts the plugin anew.
type description struct {
	// Schema is the provider's protobuf schema, cut down to the catalog.
	Schema   []byte
	Settings sdkshape.Object
	// Shapes is keyed by token.
	Shapes map[string]sdkshape.Object
}

// Describe saves what Serve needs, from the Terraform provider and the Go SDK in sdkDir.
func Describe(ctx context.Context, plugin catalog.Plugin, files Files, sdkDir string) error {
	client, err := tfclient.Start(files.Provider)
	if err != nil {
		return err
	}
	full, err := client.GetSchema(ctx, &v5.GetProviderSchema_Request{}, grpc.MaxCallRecvMsgSize(256<<20))
	if err != nil {
		return fmt.Errorf("reading the provider's schema: %w", err)
	}

	sdk := sdkshape.Open(sdkDir)
	d := description{Shapes: map[string]sdkshape.Object{}}
	if d.Settings, err = sdk.Provider(); err != nil {
		return err
	}
	schema := &v5.GetProviderSchema_Response{Provider: full.Provider}
	if schema.ResourceSchemas, err = d.add(sdk, plugin.Resources, full.ResourceSchemas); err != nil {
		return err
	}
	if schema.DataSourceSchemas, err = d.add(sdk, plugin.DataSources, full.DataSourceSchemas); err != nil {
		return err
	}
	if d.Schema, err = proto.Marshal(schema); err != nil {
		return err
	}
	// A property without an attribute should fail the build, not some later scenario.
	if _, err := d.providerInfo(ctx, plugin, files); err != nil {
		return err
	}
	data, err := json.Marshal(d)
	if err != nil {
		return err
	}
	// Plugins of a running lab may be reading the old file.
	if err := os.WriteFile(files.Description+".new", data, 0o644); err != nil {
		return err
	}
	return os.Rename(files.Description+".new", files.Description)
}

// add records the entries' shapes and returns their schemas.
func (d *description) add(sdk *sdkshape.SDK, entries map[string]catalog.Entry, all map[string]*v5.Schema) (map[string]*v5.Schema, error) {
	kept := map[string]*v5.Schema{}
	for name, entry := range entries {
		if kept[name] = all[name]; kept[name] == nil {
			return nil, fmt.Errorf("the Terraform provider has no %s", name)
		}
		shape, err := sdk.Token(entry.Token)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, property := range entry.Absent {
			delete(shape, property)
		}
		d.Shapes[entry.Token] = shape
	}
	return kept, nil
}

func loadDescription(path string) (*description, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; run `make plugins`", err)
	}
	var d description
	if err := json.Unmarshal(data, &d); err != nil {
		return nil, fmt.Errorf("%s: %w; remove it and run `make plugins`", path, err)
	}
	return &d, nil
}
