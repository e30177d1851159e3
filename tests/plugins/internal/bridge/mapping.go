package bridge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/inflector"
	tfproto "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/pf/proto"
	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	shim "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfshim"
	v5 "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/vendored/tfplugin5"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/proto"

	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/catalog"
	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/sdkshape"
	"github.com/kubetier/pulumi-kubetier/tests/plugins/internal/tfclient"
)

func (d *description) providerInfo(ctx context.Context, plugin catalog.Plugin, files Files) (tfbridge.ProviderInfo, error) {
	var schema v5.GetProviderSchema_Response
	if err := proto.Unmarshal(d.Schema, &schema); err != nil {
		return tfbridge.ProviderInfo{}, err
	}
	server, err := tfclient.NewServer(files.Provider, &schema)
	if err != nil {
		return tfbridge.ProviderInfo{}, err
	}
	provider := tfproto.New(ctx, server)
	var m mapper
	info := tfbridge.ProviderInfo{
		P:            provider,
		Name:         plugin.Name,
		Version:      plugin.Version,
		MetadataInfo: tfbridge.NewProviderMetadata(nil),
		Config:       m.fields("provider", provider.Schema(), d.Settings, nil),
		Resources:    map[string]*tfbridge.ResourceInfo{},
		DataSources:  map[string]*tfbridge.DataSourceInfo{},
	}
	for name, entry := range plugin.Resources {
		fields := m.fields(name, provider.ResourcesMap().Get(name).Schema(), d.Shapes[entry.Token], entry.Renames)
		addDefaults(fields, entry)
		info.Resources[name] = &tfbridge.ResourceInfo{
			Tok:                 tokens.Type(entry.Token),
			Fields:              fields,
			DeleteBeforeReplace: entry.DeleteBeforeReplace,
		}
	}
	for name, entry := range plugin.DataSources {
		info.DataSources[name] = &tfbridge.DataSourceInfo{
			Tok:    tokens.ModuleMember(entry.Token),
			Fields: m.fields("data."+name, provider.DataSourcesMap().Get(name).Schema(), d.Shapes[entry.Token], entry.Renames),
		}
	}
	return info, errors.Join(m.unmatched...)
}

func addDefaults(fields map[string]*tfbridge.SchemaInfo, entry catalog.Entry) {
	for attribute, value := range entry.Defaults {
		fields[attribute].Default = &tfbridge.DefaultInfo{Value: value}
	}
	if auto := entry.AutoName; auto.Attribute != "" {
		var transform func(string) string
		if auto.Lowercase {
			transform = strings.ToLower
		}
		fields[auto.Attribute] = tfbridge.AutoNameTransform(fields[auto.Attribute].Name, auto.MaxLength, transform)
	}
}

// mapper pairs Terraform attributes with the SDK's properties.
type mapper struct {
	// unmatched reports properties that a program could set and the provider would never see.
	unmatched []error
}

func (m *mapper) fields(path string, attributes shim.SchemaMap, sdk sdkshape.Object, renames map[string]string) map[string]*tfbridge.SchemaInfo {
	unused := map[string]string{}
	for property := range sdk {
		unused[fold(property)] = property
	}
	fields := map[string]*tfbridge.SchemaInfo{}
	attributes.Range(func(attribute string, schema shim.Schema) bool {
		spellings := []string{renames[attribute], attribute}
		if plural := inflector.Pluralize(attribute); isList(schema) {
			if _, taken := attributes.GetOk(plural); !taken {
				spellings = append(spellings, plural)
			}
		}
		for _, spelling := range spellings {
			if property, ok := unused[fold(spelling)]; ok {
				delete(unused, fold(spelling))
				fields[attribute] = m.field(path+"."+attribute, schema, sdk[property])
				fields[attribute].Name = property
				break
			}
		}
		return true
	})
	for _, property := range unused {
		m.unmatched = append(m.unmatched, fmt.Errorf("%s has no attribute for the property %s; add a rename to the catalog", path, property))
	}
	return fields
}

func (m *mapper) field(path string, schema shim.Schema, property sdkshape.Property) *tfbridge.SchemaInfo {
	info := &tfbridge.SchemaInfo{}
	if property.Integer && schema.Type() == shim.TypeString {
		info.Type = "integer"
	}
	if isList(schema) {
		info.MaxItemsOne = tfbridge.BoolRef(!property.List)
	}
	switch elem := schema.Elem().(type) {
	case shim.Resource:
		info.Elem = &tfbridge.SchemaInfo{Fields: m.fields(path, elem.Schema(), property.Fields, nil)}
	case shim.Schema:
		info.Elem = m.field(path, elem, sdkshape.Property{List: true, Fields: property.Fields})
	}
	return info
}

func isList(schema shim.Schema) bool {
	return schema.Type() == shim.TypeList || schema.Type() == shim.TypeSet
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
