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
	// plainTypes maps the Go types that cannot hold an Output to their types in the schema.
	plainTypes = map[string]schema.TypeSpec{
		"string":            stringType,
		"int":               {Type: "integer"},
		"bool":              {Type: "boolean"},
		"[]string":          {Type: "array", Items: &stringType},
		"map[string]string": {Type: "object", AdditionalProperties: &stringType},
	}
	// pulumiTypes does the same for pulumi.XInput and pulumi.XOutput. The key is X.
	pulumiTypes = map[string]schema.TypeSpec{
		"String":      plainTypes["string"],
		"Int":         plainTypes["int"],
		"Bool":        plainTypes["bool"],
		"StringArray": plainTypes["[]string"],
		"StringMap":   plainTypes["map[string]string"],
		"Map":         {Type: "object", AdditionalProperties: &schema.TypeSpec{Ref: "pulumi.json#/Any"}},
	}
)

type schemaBuilder struct {
	*api
	types map[string]schema.ComplexTypeSpec
	// structByName maps each name in the schema to its Go struct, so that a clash of names is found.
	structByName map[string]*goStruct
	problems     []error
}

func buildSchema(a *api) (*schema.PackageSpec, error) {
	b := &schemaBuilder{api: a, types: map[string]schema.ComplexTypeSpec{}, structByName: map[string]*goStruct{}}
	spec := &schema.PackageSpec{
		Name:        "kubetier",
		DisplayName: "kubetier (Talos on AWS)",
		Publisher:   "kubetier",
		Version:     a.version,
		Description: "Talos Kubernetes clusters on AWS, with etcd on dedicated machines or on the control plane.",
		// The Registry files the package by its category/ and kind/ keywords.
		Keywords:  []string{"pulumi", "category/cloud", "kind/component", "aws", "talos", "kubernetes", "etcd"},
		Types:     b.types,
		Resources: map[string]schema.ResourceSpec{},
	}
	for _, component := range a.components {
		b.structByName[component.name] = component
	}
	for _, component := range a.components {
		args := a.args(component)
		if args == nil {
			return nil, fmt.Errorf("the component %[1]s has no %[1]sArgs", component.name)
		}
		inputs, outputs := b.object(args, true), b.object(component, false)
		outputs.Description += a.examples[component.name].markdown()
		spec.Resources[tokenPrefix+component.name] = schema.ResourceSpec{
			IsComponent:     true,
			ObjectTypeSpec:  outputs,
			InputProperties: inputs.Properties,
			RequiredInputs:  inputs.Required,
		}
	}
	return spec, errors.Join(b.problems...)
}

func (b *schemaBuilder) fail(f goField, format string, args ...any) {
	b.problems = append(b.problems, fmt.Errorf("%s %s", f.position, fmt.Sprintf(format, args...)))
}

// object describes a struct. With plain, its fields that cannot be an Output are marked as plain.
// plain is false for outputs and refs, because each of those is passed as one Output.
func (b *schemaBuilder) object(s *goStruct, plain bool) schema.ObjectTypeSpec {
	object := schema.ObjectTypeSpec{Type: "object", Description: s.doc, Properties: map[string]schema.PropertySpec{}}
	for _, f := range s.fields {
		if f.doc == "" {
			b.fail(f, "has no doc comment; write one, since users of every language read it")
		}
		property := schema.PropertySpec{TypeSpec: b.typeOf(f, f.goType, plain && b.mustBePlain(f)), Description: f.doc, Secret: f.secret}
		if f.enum != "" {
			property.TypeSpec = schema.TypeSpec{Ref: b.enum(f), Plain: property.Plain}
		}
		if f.defaultValue != "" {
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

// mustBePlain reports whether a field is, or contains, something that the constructor needs before
// any Output resolves: a plain Go value, or the keys of a map.
func (b *schemaBuilder) mustBePlain(f goField) bool {
	if inner := b.structs[strings.TrimPrefix(f.goType, "*")]; inner != nil {
		return !inner.isRef && slices.ContainsFunc(inner.fields, b.mustBePlain)
	}
	return !strings.HasPrefix(f.goType, "pulumi.")
}

func (b *schemaBuilder) typeOf(f goField, goType string, plain bool) schema.TypeSpec {
	if name, ok := strings.CutPrefix(goType, "pulumi."); ok {
		if spec, ok := pulumiTypes[strings.TrimSuffix(strings.TrimSuffix(name, "Input"), "Output")]; ok {
			return spec
		}
	}
	if spec, ok := plainTypes[goType]; ok {
		item := &schema.TypeSpec{Type: "string", Plain: plain}
		if spec.Plain = plain; spec.Items != nil {
			spec.Items = item
		} else if spec.AdditionalProperties != nil {
			spec.AdditionalProperties = item
		}
		return spec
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
	// The SDK generators add the suffix Args themselves.
	name := strings.TrimSuffix(s.name, "Args")
	if owner := b.structByName[name]; owner == nil {
		b.structByName[name] = s
		b.types[tokenPrefix+name] = schema.ComplexTypeSpec{ObjectTypeSpec: b.object(s, plain)}
	} else if owner != s {
		b.fail(f, "has the type %s, whose name in the SDKs clashes with %s; rename one", s.name, owner.name)
	}
	return schema.TypeSpec{Ref: typePrefix + name, Plain: plain}
}

// enum declares the type that a tag such as enum:"Access:public,private" describes.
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
		property.Default, err = strconv.Atoi(f.defaultValue)
	case "boolean":
		property.Default, err = strconv.ParseBool(f.defaultValue)
	case "array", "object":
		// A schema can hold a default only for a scalar, so the description states this one and the plugin applies it.
		property.Description += fmt.Sprintf(" Defaults to `%s`.", f.defaultValue)
	default:
		property.Default = f.defaultValue
	}
	if err != nil {
		b.fail(f, "has the default %q, which is not of its type", f.defaultValue)
	}
}
