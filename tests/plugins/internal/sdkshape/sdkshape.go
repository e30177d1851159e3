// Package sdkshape reads property names and shapes from the source of a
// published Pulumi Go SDK. Parsing takes a second; compiling the AWS SDK against
// the bridge's version of Pulumi would take minutes.
package sdkshape

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
)

// Object maps Pulumi property names to their shapes.
type Object map[string]Property

// Property is what the bridge must know of a property beyond its Terraform type.
type Property struct {
	List    bool   `json:"list,omitempty"`
	Integer bool   `json:"integer,omitempty"`
	Fields  Object `json:"fields,omitempty"`
}

// SDK reads the Go SDK whose root package is in one directory.
type SDK struct {
	dir     string
	parsed  map[string]bool
	structs map[structKey]*ast.StructType
}

type structKey struct{ module, name string }

// Open returns a reader for the SDK in dir.
func Open(dir string) *SDK {
	return &SDK{dir: dir, parsed: map[string]bool{}, structs: map[structKey]*ast.StructType{}}
}

// Provider returns the provider's settings.
func (s *SDK) Provider() (Object, error) {
	return s.read("", "provider", "providerArgs")
}

// Token returns the inputs and outputs of a resource or function, such as aws:ec2/vpc:Vpc.
func (s *SDK) Token(tok string) (Object, error) {
	parts := strings.FieldsFunc(tok, func(r rune) bool { return r == ':' || r == '/' })
	if len(parts) != 4 {
		return nil, fmt.Errorf("token %q is not of the form package:module/file:Name", tok)
	}
	module, file := strings.TrimPrefix(parts[1], "index"), parts[2]
	if noun, ok := strings.CutPrefix(parts[3], "get"); ok {
		// A function is named Lookup where Get would clash with a resource's getter.
		return s.read(module, file, "Get"+noun+"Args", "Get"+noun+"Result", "Lookup"+noun+"Args", "Lookup"+noun+"Result")
	}
	return s.read(module, file, file+"State")
}

func (s *SDK) read(module, file string, names ...string) (Object, error) {
	files, err := filepath.Glob(filepath.Join(s.dir, module, "pulumiTypes*.go"))
	if err != nil {
		return nil, err
	}
	for _, path := range append(files, filepath.Join(s.dir, module, file+".go")) {
		if err := s.parse(module, path); err != nil {
			return nil, err
		}
	}
	object := Object{}
	for _, name := range names {
		for key, property := range s.shape(module, ast.NewIdent(name)).Fields {
			object[key] = property
		}
	}
	if len(object) == 0 {
		return nil, fmt.Errorf("%s.go declares none of %v", filepath.Join(s.dir, module, file), names)
	}
	return object, nil
}

func (s *SDK) parse(module, path string) error {
	if s.parsed[path] {
		return nil
	}
	s.parsed[path] = true
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if spec, ok := node.(*ast.TypeSpec); ok {
			if body, ok := spec.Type.(*ast.StructType); ok {
				s.structs[structKey{module, spec.Name.Name}] = body
			}
		}
		_, isFunc := node.(*ast.FuncDecl)
		return !isFunc
	})
	return nil
}

func (s *SDK) shape(module string, expr ast.Expr) Property {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		return s.shape(module, expr.X)
	case *ast.ArrayType:
		return Property{List: true, Fields: s.shape(module, expr.Elt).Fields}
	case *ast.Ident:
		body, ok := s.structs[structKey{module, expr.Name}]
		if !ok {
			return Property{Integer: expr.Name == "int"}
		}
		fields := Object{}
		for _, field := range body.Fields.List {
			if field.Tag != nil {
				name := reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("pulumi")
				fields[name] = s.shape(module, field.Type)
			}
		}
		return Property{Fields: fields}
	}
	return Property{}
}
