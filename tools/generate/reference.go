package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const referenceIntro = `# Inputs and outputs

This page spells names as TypeScript, YAML and the example's stack config do. Python spells them in snake case
(` + "`admin_cidrs`" + `), and Go starts them with a capital (` + "`AdminCidrs`" + `).

A *plain* input decides which resources exist, so it cannot be an Output. Every other input can be an Output,
even inside a plain map or object. A *secret* is encrypted in Pulumi's state.
`

// referenceWriter renders docs/reference.md. It takes types from the schema, and the order
// of the rows and their text from the Go structs.
type referenceWriter struct {
	bytes.Buffer
	*api
	spec *schema.PackageSpec
	// linked are the object types that rows have linked to so far. Each gets a table of its own.
	linked []*goStruct
}

func reference(a *api, spec *schema.PackageSpec) []byte {
	w := &referenceWriter{api: a, spec: spec}
	w.printf("<!-- %s -->\n\n%s", generatedNotice, referenceIntro)
	for _, component := range a.components {
		resource := spec.Resources[tokenPrefix+component.name]
		w.printf("\n## %s\n\n%s\n", component.name, component.doc)
		w.exampleLinks(component.name)
		w.table("Input", a.args(component), resource.InputProperties)
		w.table("Output", component, resource.Properties)
	}
	w.printf("\n## Types\n")
	// A table can link to further types, so the list grows during the loop.
	for i := 0; i < len(w.linked); i++ {
		name := strings.TrimSuffix(w.linked[i].name, "Args")
		object := spec.Types[tokenPrefix+name]
		w.printf("\n### %s\n\n%s\n", name, object.Description)
		w.table("Field", w.linked[i], object.Properties)
	}
	return w.Bytes()
}

func (w *referenceWriter) printf(format string, args ...any) {
	fmt.Fprintf(&w.Buffer, format, args...)
}

func (w *referenceWriter) exampleLinks(component string) {
	example := w.examples[component]
	var links []string
	for _, language := range exampleLanguages {
		if _, ok := example.programs[language.name]; ok {
			links = append(links, fmt.Sprintf("[%s](../%s/%s)", language.title, exampleDir(component), language.file))
		}
	}
	if len(links) > 0 {
		w.printf("\nExample: %s (%s).\n", example.title, strings.Join(links, ", "))
	}
}

var cellEscapes = strings.NewReplacer("|", `\|`, "\n\n", " ", "<", `\<`)

func (w *referenceWriter) table(heading string, s *goStruct, properties map[string]schema.PropertySpec) {
	hasDefaults := heading != "Output"
	if hasDefaults {
		w.printf("\n| %s | Type | Default | Description |\n|---|---|---|---|\n", heading)
	} else {
		w.printf("\n| %s | Type | Description |\n|---|---|---|\n", heading)
	}
	for _, f := range s.fields {
		property := properties[f.name]
		if inner := w.structOf(f); inner != nil && !slices.Contains(w.linked, inner) {
			w.linked = append(w.linked, inner)
		}
		kind := w.typeName(property.TypeSpec)
		if property.Plain {
			kind += ", plain"
		}
		if property.Secret {
			kind += ", secret"
		}
		cells := []string{"`" + f.name + "`", kind}
		if hasDefaults {
			cells = append(cells, defaultCell(f))
		}
		w.printf("| %s | %s |\n", strings.Join(cells, " | "), cellEscapes.Replace(f.doc))
	}
}

func defaultCell(f goField) string {
	switch {
	case f.defaultValue != "":
		return "`" + f.defaultValue + "`"
	case f.optional:
		return ""
	}
	return "**required**"
}

func (w *referenceWriter) typeName(t schema.TypeSpec) string {
	name, named := strings.CutPrefix(t.Ref, typePrefix)
	switch enum := w.spec.Types[tokenPrefix+name].Enum; {
	case len(enum) > 0:
		var values []string
		for _, value := range enum {
			values = append(values, fmt.Sprintf("`%v`", value.Value))
		}
		return strings.Join(values, " or ")
	case named:
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	case t.Ref != "":
		return "anything"
	case t.Items != nil:
		return "list of " + w.typeName(*t.Items)
	case t.AdditionalProperties != nil:
		return "map of " + w.typeName(*t.AdditionalProperties)
	}
	return t.Type
}
