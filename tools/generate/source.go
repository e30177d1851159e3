package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// api is what the generator reads from the checkout, chiefly the exported structs of components/.
// Their field tags are the ones that internal/inputs reads at run time.
type api struct {
	version string
	// missingPlugin is the warning that the SDKs print when the plugin is not installed.
	missingPlugin string
	structs       map[string]*goStruct
	// components are the structs that embed pulumi.ResourceState. Each comes after those whose ref it takes.
	components []*goStruct
	// examples holds each component's example, by the component's name.
	examples map[string]example
}

type goStruct struct {
	name, doc string
	fields    []goField
	// isRef marks a struct such as NetworkRef, which is an output of one component and an input
	// of another. The generator recognizes it by its Output method.
	isRef bool
}

type goField struct {
	// name is the name in the schema.
	name, doc string
	// goType is the type as the source spells it, such as pulumi.StringInput.
	goType string
	// position names the field and its place in the source, for error messages.
	position           string
	optional, secret   bool
	defaultValue, enum string
}

var versionPattern = regexp.MustCompile(`(?m)^const Version = "(.+)"$`)

func readAPI(checkout string) (*api, error) {
	source, err := os.ReadFile(filepath.Join(checkout, "internal", "plugin", "version", "version.go"))
	if err != nil {
		return nil, err
	}
	version := versionPattern.FindSubmatch(source)
	if version == nil {
		return nil, fmt.Errorf("internal/plugin/version/version.go has no line that matches %s", versionPattern)
	}
	missing, err := os.ReadFile(filepath.Join(checkout, "internal", "plugin", "locate", "missing.txt"))
	if err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(filepath.Join(checkout, "components", "*.go"))
	if err != nil {
		return nil, err
	}
	a := &api{version: string(version[1]), missingPlugin: strings.TrimSpace(string(missing)), structs: map[string]*goStruct{}, examples: map[string]example{}}
	positions := token.NewFileSet()
	var refs []string
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.GenDecl:
				a.addStructs(positions, decl)
			case *ast.FuncDecl:
				if decl.Recv != nil && decl.Name.Name == "Output" {
					refs = append(refs, strings.TrimPrefix(types.ExprString(decl.Recv.List[0].Type), "*"))
				}
			}
		}
	}
	for name, s := range a.structs {
		s.isRef = slices.Contains(refs, name)
	}
	slices.SortFunc(a.components, func(x, y *goStruct) int {
		return cmp.Or(cmp.Compare(a.depth(x), a.depth(y)), cmp.Compare(x.name, y.name))
	})
	for _, component := range a.components {
		if a.examples[component.name], err = readExample(checkout, component.name); err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *api) addStructs(positions *token.FileSet, decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		spec, ok := spec.(*ast.TypeSpec)
		if !ok || !spec.Name.IsExported() {
			continue
		}
		body, ok := spec.Type.(*ast.StructType)
		if !ok {
			continue
		}
		s := &goStruct{name: spec.Name.Name, doc: unwrap(cmp.Or(spec.Doc, decl.Doc))}
		a.structs[s.name] = s
		for _, field := range body.Fields.List {
			if len(field.Names) == 0 && types.ExprString(field.Type) == "pulumi.ResourceState" {
				a.components = append(a.components, s)
			}
			if len(field.Names) > 0 && field.Names[0].IsExported() && field.Tag != nil {
				s.addField(positions, field)
			}
		}
	}
}

func (s *goStruct) addField(positions *token.FileSet, field *ast.Field) {
	tag := reflect.StructTag(strings.Trim(field.Tag.Value, "`"))
	name, flags, _ := strings.Cut(tag.Get("pulumi"), ",")
	if name == "" {
		return
	}
	s.fields = append(s.fields, goField{
		name:         name,
		doc:          unwrap(field.Doc),
		goType:       types.ExprString(field.Type),
		position:     fmt.Sprintf("%s: %s.%s", positions.Position(field.Pos()), s.name, field.Names[0]),
		optional:     flags == "optional" || tag.Get("default") != "",
		secret:       tag.Get("secret") == "true",
		defaultValue: tag.Get("default"),
		enum:         tag.Get("enum"),
	})
}

// args returns the struct that holds a component's inputs, or nil.
func (a *api) args(component *goStruct) *goStruct { return a.structs[component.name+"Args"] }

// structOf returns the struct that a field holds, directly or in a map, or nil.
func (a *api) structOf(f goField) *goStruct {
	return a.structs[strings.TrimPrefix(strings.TrimPrefix(f.goType, "map[string]"), "*")]
}

// depth is the length of the longest chain of refs that leads to a component: 0 for Network, which takes none.
func (a *api) depth(component *goStruct) int {
	depth := 0
	for _, input := range cmp.Or(a.args(component), &goStruct{}).fields {
		ref := a.structOf(input)
		for _, other := range a.components {
			outputsRef := slices.ContainsFunc(other.fields, func(f goField) bool { return a.structOf(f) == ref })
			if ref != nil && ref.isRef && outputsRef && other != component {
				depth = max(depth, a.depth(other)+1)
			}
		}
	}
	return depth
}

// unwrap joins the lines of each paragraph of a comment.
func unwrap(comment *ast.CommentGroup) string {
	paragraphs := strings.Split(strings.TrimSpace(comment.Text()), "\n\n")
	for i, paragraph := range paragraphs {
		paragraphs[i] = strings.Join(strings.Fields(paragraph), " ")
	}
	return strings.Join(paragraphs, "\n\n")
}
