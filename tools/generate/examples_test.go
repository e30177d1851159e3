package main

import (
	"fmt"
	"go/ast"
	"go/doc/comment"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"go.yaml.in/yaml/v4"
)

// The linters compile and type-check the TypeScript, Python and Go examples. These tests check the
// YAML ones, and that every example reaches the place where its readers see it.

func forEachExample(t *testing.T, test func(t *testing.T, component string, e example)) {
	t.Helper()
	a, err := readAPI(checkout)
	check(t, err)
	for _, component := range a.components {
		t.Run(component.name, func(t *testing.T) { test(t, component.name, a.examples[component.name]) })
	}
}

func TestEveryComponentHasAnExampleInEachLanguage(t *testing.T) {
	var spec schema.PackageSpec
	check(t, yaml.Unmarshal(generatedFromCheckout(t)["schema.yaml"], &spec))
	constructors := map[string]string{
		"typescript": "new kubetier.%s(", "python": "kubetier.%s(", "go": "kubetier.New%s(", "yaml": "type: kubetier:%s\n",
	}
	forEachExample(t, func(t *testing.T, component string, e example) {
		if e.title == "" {
			t.Errorf("%s/Pulumi.yaml needs a description, which is the example's title", exampleDir(component))
		}
		for _, language := range exampleLanguages {
			shown := codegen.FilterExamples(spec.Resources[tokenPrefix+component].Description, language.name)
			if want := fmt.Sprintf(constructors[language.name], component); !strings.Contains(shown, want) {
				t.Errorf("the schema has no %s example with %q; write one in %s/%s", language.title, want, exampleDir(component), language.file)
			}
		}
	})
}

func TestThePackageHasWhatTheRegistryShows(t *testing.T) {
	spec := parse(t, generatedFromCheckout(t)["internal/plugin/schema/schema.json"])
	if spec.DisplayName == "" || spec.Publisher == "" {
		t.Errorf("the display name is %q and the publisher is %q", spec.DisplayName, spec.Publisher)
	}
	if !slices.Contains(spec.Keywords, "kind/component") || !slices.Contains(spec.Keywords, "category/cloud") {
		t.Errorf("the keywords are %q", spec.Keywords)
	}
}

var commentMarkers = regexp.MustCompile(`(?m)^\s*(\*|//)`)

// withoutLayout drops the comment markers and white space that differ between a program and its copy in a doc comment.
func withoutLayout(text string) string {
	for commentMarkers.MatchString(text) {
		text = commentMarkers.ReplaceAllString(text, "")
	}
	return strings.Join(strings.Fields(text), " ")
}

func goSDKFile(component string) string {
	return "sdk/go/kubetier/" + strings.ToLower(component[:1]) + component[1:] + ".go"
}

func TestEachSDKShowsOnlyItsOwnExample(t *testing.T) {
	all := generatedFromCheckout(t)
	forEachExample(t, func(t *testing.T, component string, e example) {
		for sdk, path := range map[string]string{
			"typescript": "sdk/nodejs/" + strings.ToLower(component[:1]) + component[1:] + ".ts",
			"python":     pythonPackage + "/" + python.PyName(component) + ".py",
			"go":         goSDKFile(component),
		} {
			for language, program := range e.programs {
				if shown := strings.Contains(withoutLayout(string(all[path])), withoutLayout(program)); shown != (language == sdk) {
					t.Errorf("whether %s shows the %s example is %t", path, language, shown)
				}
			}
		}
	})
}

func TestGoDocShowsTheExampleAsOneCodeBlock(t *testing.T) {
	all := generatedFromCheckout(t)
	forEachExample(t, func(t *testing.T, component string, e example) {
		file, err := parser.ParseFile(token.NewFileSet(), "", all[goSDKFile(component)], parser.ParseComments)
		check(t, err)
		var blocks []string
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok && strings.HasPrefix(decl.Doc.Text(), component+" ") {
				for _, block := range new(comment.Parser).Parse(decl.Doc.Text()).Content {
					if code, ok := block.(*comment.Code); ok {
						blocks = append(blocks, code.Text)
					}
				}
			}
		}
		if len(blocks) != 1 || withoutLayout(blocks[0]) != withoutLayout(e.programs["go"]) {
			t.Errorf("the code blocks of the doc comment are:\n%s", strings.Join(blocks, "\n-----\n"))
		}
	})
}

func TestOnlyTheSchemaHasShortcodes(t *testing.T) {
	for path, content := range generatedFromCheckout(t) {
		isSchema := path == "schema.yaml" || path == "internal/plugin/schema/schema.json"
		if found := strings.Contains(string(content), "{{%"); found != isSchema {
			t.Errorf("whether %s has shortcodes is %t", path, found)
		}
	}
}

// yamlProgram is the part of a Pulumi YAML program that the schema describes.
type yamlProgram struct {
	Resources map[string]struct {
		Type       string
		Properties map[string]any
	}
	Outputs map[string]string
}

func parseProgram(t *testing.T, source string) yamlProgram {
	t.Helper()
	var program yamlProgram
	check(t, yaml.Unmarshal([]byte(source), &program))
	return program
}

// programChecker collects the places where a YAML program does not fit the schema.
type programChecker struct {
	spec     *schema.PackageSpec
	program  yamlProgram
	mistakes []string
}

func schemaMistakes(spec *schema.PackageSpec, program yamlProgram) []string {
	c := &programChecker{spec: spec, program: program}
	for name, resource := range program.Resources {
		if component := c.component(name); component.IsComponent {
			c.object(name, resource.Properties, component.InputProperties, component.RequiredInputs)
		} else {
			c.report(name, "has an unknown type")
		}
	}
	for name, value := range program.Outputs {
		if _, ok := c.output(value); !ok {
			c.report(name, "names no output")
		}
	}
	return c.mistakes
}

func (c *programChecker) report(path, problem string) {
	c.mistakes = append(c.mistakes, path+" "+problem)
}

func (c *programChecker) component(resource string) schema.ResourceSpec {
	return c.spec.Resources[strings.Replace(c.program.Resources[resource].Type, "kubetier:", tokenPrefix, 1)]
}

// output returns the output that an expression such as ${network.ref} names.
func (c *programChecker) output(expression string) (schema.PropertySpec, bool) {
	resource, name, _ := strings.Cut(strings.Trim(expression, "${}"), ".")
	output, ok := c.component(resource).Properties[name]
	return output, ok
}

func (c *programChecker) object(path string, fields map[string]any, properties map[string]schema.PropertySpec, required []string) {
	for _, name := range required {
		if fields[name] == nil {
			c.report(path+"."+name, "is missing")
		}
	}
	for name, value := range fields {
		if property, ok := properties[name]; !ok {
			c.report(path+"."+name, "is not an input")
		} else if !c.fits(path+"."+name, value, property.TypeSpec) {
			c.report(path+"."+name, "has the wrong type")
		}
	}
}

func (c *programChecker) fits(path string, value any, want schema.TypeSpec) bool {
	named := c.spec.Types[strings.TrimPrefix(want.Ref, "#/types/")]
	switch value := value.(type) {
	case bool:
		return want.Type == "boolean"
	case int:
		return want.Type == "integer"
	case string:
		if strings.HasPrefix(value, "${") {
			output, ok := c.output(value)
			return ok && !want.Plain && output.Type == want.Type && output.Ref == want.Ref
		}
		return want.Type == "string" || slices.ContainsFunc(named.Enum, func(e schema.EnumValueSpec) bool { return e.Value == value })
	case []any:
		return want.Items != nil && !slices.ContainsFunc(value, func(item any) bool { return !c.fits(path, item, *want.Items) })
	case map[string]any:
		if named.Type == "object" {
			c.object(path, value, named.Properties, named.Required)
			return true
		}
		for key, item := range value {
			if want.AdditionalProperties == nil || !c.fits(path+"."+key, item, *want.AdditionalProperties) {
				return false
			}
		}
		return true
	}
	return false
}

func TestYAMLExamplesFitTheSchema(t *testing.T) {
	spec := parse(t, generatedFromCheckout(t)["internal/plugin/schema/schema.json"])
	forEachExample(t, func(t *testing.T, _ string, e example) {
		for _, mistake := range schemaMistakes(spec, parseProgram(t, e.programs["yaml"])) {
			t.Error(mistake)
		}
	})
}

func TestMistakesInAYAMLExampleAreFound(t *testing.T) {
	spec := parse(t, generatedFromCheckout(t)["internal/plugin/schema/schema.json"])
	e, err := readExample(checkout, "WorkerGroup")
	check(t, err)
	for _, test := range []struct{ old, new, want string }{
		{"kubetier:Network", "kubetier:Vpc", "network has an unknown type"},
		{"talosVersion:", "talos:", "controlPlane.talosVersion is missing"},
		{"{zone:", "{zoen:", "general.nodes.a.zoen is not an input"},
		{"minSize: 1", "minSize: one", "batch.pool.minSize has the wrong type"},
		{"[203.0.113.0/24]", "[203]", "controlPlane.adminCidrs has the wrong type"},
		{"talosVersion:", "access: open\n      talosVersion:", "controlPlane.access has the wrong type"},
		{"${controlPlane.ref}", "${network.ref}", "general.cluster has the wrong type"},
		{"${controlPlane.kubeconfig}", "${controlPlane.config}", "kubeconfig names no output"},
	} {
		got := schemaMistakes(spec, parseProgram(t, strings.ReplaceAll(e.programs["yaml"], test.old, test.new)))
		if !slices.Contains(got, test.want) {
			t.Errorf("%s to %s: got %q, want %q", test.old, test.new, got, test.want)
		}
	}
}

var versionNumber = regexp.MustCompile(`[ "]v?(\d+\.\d+\.\d+)["\n]`)

func versionsIn(text string) []string {
	versions := map[string]bool{}
	for _, match := range versionNumber.FindAllStringSubmatch(text, -1) {
		versions[match[1]] = true
	}
	return slices.Sorted(maps.Keys(versions))
}

// No type checker notices a release that has lost its support. The scenarios deploy examples/stack.yaml, so its releases work.
func TestExamplesUseTheReleasesThatScenariosDeploy(t *testing.T) {
	stack, err := os.ReadFile(filepath.Join(checkout, "examples", "stack.yaml"))
	check(t, err)
	deployed := versionsIn(string(stack))
	if len(deployed) != 3 {
		t.Fatalf("examples/stack.yaml has the releases %q, want one each of Talos, Kubernetes and etcd", deployed)
	}
	forEachExample(t, func(t *testing.T, _ string, e example) {
		for language, program := range e.programs {
			for _, version := range versionsIn(program) {
				if !slices.Contains(deployed, version) {
					t.Errorf("the %s example uses %s, and examples/stack.yaml uses %q", language, version, deployed)
				}
			}
		}
	})
}
