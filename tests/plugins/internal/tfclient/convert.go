package tfclient

import (
	"fmt"

	v6 "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	v5 "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/vendored/tfplugin5"
)

func valueToV5(value *v6.DynamicValue) *v5.DynamicValue {
	if value == nil {
		return nil
	}
	return &v5.DynamicValue{Msgpack: value.MsgPack, Json: value.JSON}
}

func valueToV6(value *v5.DynamicValue) *v6.DynamicValue {
	if value == nil {
		return nil
	}
	return &v6.DynamicValue{MsgPack: value.Msgpack, JSON: value.Json}
}

func each[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func pathToV6(path *v5.AttributePath) *tftypes.AttributePath {
	if path == nil {
		return nil
	}
	return tftypes.NewAttributePathWithSteps(each(path.Steps, func(step *v5.AttributePath_Step) tftypes.AttributePathStep {
		switch step.Selector.(type) {
		case *v5.AttributePath_Step_ElementKeyInt:
			return tftypes.ElementKeyInt(step.GetElementKeyInt())
		case *v5.AttributePath_Step_ElementKeyString:
			return tftypes.ElementKeyString(step.GetElementKeyString())
		default:
			return tftypes.AttributeName(step.GetAttributeName())
		}
	}))
}

func diagnosticsToV6(diagnostics []*v5.Diagnostic) []*v6.Diagnostic {
	return each(diagnostics, func(d *v5.Diagnostic) *v6.Diagnostic {
		return &v6.Diagnostic{
			Severity:  v6.DiagnosticSeverity(d.Severity),
			Summary:   d.Summary,
			Detail:    d.Detail,
			Attribute: pathToV6(d.Attribute),
		}
	})
}

func schemasToV6(schemas map[string]*v5.Schema) (map[string]*v6.Schema, error) {
	converted := map[string]*v6.Schema{}
	for name, schema := range schemas {
		block, err := blockToV6(schema.Block)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		converted[name] = &v6.Schema{Version: schema.Version, Block: block}
	}
	return converted, nil
}

func blockToV6(block *v5.Schema_Block) (*v6.SchemaBlock, error) {
	converted := &v6.SchemaBlock{Version: block.GetVersion()}
	for _, a := range block.GetAttributes() {
		typ, err := tftypes.ParseJSONType(a.Type) //nolint:staticcheck // The only public parser of the wire format.
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.Name, err)
		}
		converted.Attributes = append(converted.Attributes, &v6.SchemaAttribute{
			Name: a.Name, Type: typ,
			Required: a.Required, Optional: a.Optional, Computed: a.Computed,
			Sensitive: a.Sensitive, WriteOnly: a.WriteOnly,
		})
	}
	for _, nested := range block.GetBlockTypes() {
		inner, err := blockToV6(nested.Block)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", nested.TypeName, err)
		}
		converted.BlockTypes = append(converted.BlockTypes, &v6.SchemaNestedBlock{
			TypeName: nested.TypeName, Block: inner,
			Nesting:  v6.SchemaNestedBlockNestingMode(nested.Nesting),
			MinItems: nested.MinItems, MaxItems: nested.MaxItems,
		})
	}
	return converted, nil
}
