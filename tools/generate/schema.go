package main

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const (
	tokenPrefix = "kubetier:index:"
	typePrefix  = "#/types/" + tokenPrefix
)

var (
	stringType = schema.TypeSpec{Type: "string"}
	// plainLeaves are the Go types that cannot hold an Output.
	plainLeaves = map[string]schema.TypeSpec{
		"string":            stringType,
		"int":               {Type: "integer"},
		"bool":              {Type: "boolean"},
		"[]string":          {Type: "array", Items: &stringType},
		"map[string]string": {Type: "object", AdditionalProperties: &stringType},
	}
	// pulumiLeaves are keyed by the X of pulumi.XInput and pulumi.XOutput.
	pulumiLeaves = map[string]schema.TypeSpec{
		"String":      plainLeaves["string"],
		"Int":         plainLeaves["int"],
		"Bool":        plainLeaves["bool"],
		"StringArray": plainLeaves["[]string"],
		"StringMap":   plainLeaves["map[string]string"],
		"Map":         {Type: "object", AdditionalProperties: &schema.TypeSpec{Ref: "pulumi.json#/Any"}},
	}
)

type schemaBuilder struct {
	*api
	types map[string]schema.ComplexTypeSpec
	// claimed maps each type name to the struct that has it.
	claimed  map[string]*goStruct
	problems []error
}

func buildSchema(a *api) (*schema.PackageSpec, error) {
	b := &schemaBuilder{api: a, types: map[string]schema.ComplexTypeSpec{}, claimed: map[string]*goStruct{}}
	spec := &schema.PackageSpec{
		Name:        "kubetier",
		Version:     a.version,
		Description: "Talos Kubernetes on AWS, with etcd on machines of its own if you want it.",
		Keywords:    []string{"pulumi", "kind/component", "aws", "talos", "kubernetes", "etcd"},
		Types:       b.types,
		Resources:   map[string]schema.ResourceSpec{},
	}
	for _, component := range a.components {
		b.claimed[component.name] = component
	}
	for _, component := range a.components {
		args := a.args(component)
		if args == nil {
			return nil, fmt.Errorf("the component %[1]s has no %[1]sArgs", component.name)
		}
		inputs := b.object(args, true)
		spec.Resources[tokenPrefix+component.name] = schema.ResourceSpec{
			IsComponent:     true,
			ObjectTypeSpec:  b.object(component, false),
			InputProperties: inputs.Properties,
			RequiredInputs:  inputs.Required,
		}
	}
	return spec, errors.Join(b.problems...)
}

func (b *schemaBuilder) fail(f goField, format string, args ...any) {
	b.problems = append(b.problems, fmt.Errorf("%s %s", f.position, fmt.Sprintf(format, args...)))
}

// object describes a struct. plain is false in outputs and wires, which travel as one Output.
func (b *schemaBuilder) object(s *goStruct, plain bool) schema.ObjectTypeSpec {
	object := schema.ObjectTypeSpec{Type: "object", Description: s.doc, Properties: map[string]schema.PropertySpec{}}
	for _, f := range s.fields {
		if f.doc == "" {
			b.fail(f, "has no doc comment; write one, since users of every language read it")
		}
		property := schema.PropertySpec{TypeSpec: b.typeOf(f, f.goType, plain && b.needsValue(f)), Description: f.doc, Secret: f.secret}
		if f.enum != "" {
			property.TypeSpec = schema.TypeSpec{Ref: b.enum(f), Plain: property.Plain}
		}
		if f.fallback != "" {
			b.setDefault(f, &property)
		}
		// Pulumi encrypts an output as a whole when any part of it is secret.
		if inner := b.structOf(f); inner != nil && slices.Contains(b.components, s) {
			property.Secret = f.secret || slices.ContainsFunc(inner.fields, func(f goField) bool { return f.secret })
		}
		object.Properties[f.name] = property
		if !f.optional {
			object.Required = append(object.Required, f.name)
		}
	}
	return object
}

// needsValue says whether a field is, or holds, something that cannot wait for an Output: a plain leaf or a map's keys.
func (b *schemaBuilder) needsValue(f goField) bool {
	if inner := b.structs[strings.TrimPrefix(f.goType, "*")]; inner != nil {
		return !inner.wire && slices.ContainsFunc(inner.fields, b.needsValue)
	}
	return !strings.HasPrefix(f.goType, "pulumi.")
}

func (b *schemaBuilder) typeOf(f goField, goType string, plain bool) schema.TypeSpec {
	if name, ok := strings.CutPrefix(goType, "pulumi."); ok {
		if leaf, ok := pulumiLeaves[strings.TrimSuffix(strings.TrimSuffix(name, "Input"), "Output")]; ok {
			return leaf
		}
	}
	if leaf, ok := plainLeaves[goType]; ok {
		item := &schema.TypeSpec{Type: "string", Plain: plain}
		if leaf.Plain = plain; leaf.Items != nil {
			leaf.Items = item
		} else if leaf.AdditionalProperties != nil {
			leaf.AdditionalProperties = item
		}
		return leaf
	}
	if elem, ok := strings.CutPrefix(goType, "map[string]"); ok {
		item := b.typeOf(f, elem, plain)
		return schema.TypeSpec{Type: "object", AdditionalProperties: &item, Plain: plain}
	}
	s, ok := b.structs[strings.TrimPrefix(goType, "*")]
	if !ok {
		b.fail(f, "has the type %s, which the schema cannot express; use a Pulumi input, a plain value or an exported struct of this package", goType)
		return stringType
	}
	// The SDKs add the suffix themselves.
	name := strings.TrimSuffix(s.name, "Args")
	if owner := b.claimed[name]; owner == nil {
		b.claimed[name] = s
		b.types[tokenPrefix+name] = schema.ComplexTypeSpec{ObjectTypeSpec: b.object(s, plain)}
	} else if owner != s {
		b.fail(f, "has the type %s, whose name in the SDKs clashes with %s; rename one", s.name, owner.name)
	}
	return schema.TypeSpec{Ref: typePrefix + name, Plain: plain}
}

func (b *schemaBuilder) enum(f goField) (ref string) {
	name, choices, _ := strings.Cut(f.enum, ":")
	enum := schema.ComplexTypeSpec{ObjectTypeSpec: schema.ObjectTypeSpec{Type: "string"}}
	for choice := range strings.SplitSeq(choices, ",") {
		enum.Enum = append(enum.Enum, schema.EnumValueSpec{Value: choice})
	}
	if earlier, ok := b.types[tokenPrefix+name]; ok && !reflect.DeepEqual(earlier, enum) {
		b.fail(f, "gives the enum %s other values than it has elsewhere; make them the same", name)
	}
	b.types[tokenPrefix+name] = enum
	return typePrefix + name
}

func (b *schemaBuilder) setDefault(f goField, property *schema.PropertySpec) {
	var err error
	switch property.Type {
	case "integer":
		property.Default, err = strconv.Atoi(f.fallback)
	case "boolean":
		property.Default, err = strconv.ParseBool(f.fallback)
	case "array", "object":
		// A schema has defaults for scalars only. The plugin fills this one in.
		property.Description += fmt.Sprintf(" Defaults to `%s`.", f.fallback)
	default:
		property.Default = f.fallback
	}
	if err != nil {
		b.fail(f, "has the default %q, which is not of its type", f.fallback)
	}
}
