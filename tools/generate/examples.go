package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"
)

// exampleLanguages gives the file that holds a component's example in each language. The names
// are the ones by which Pulumi's SDK generators and its Registry recognize a fenced code block.
var exampleLanguages = []struct{ name, title, file string }{
	{"typescript", "TypeScript", "example.ts"},
	{"python", "Python", "example.py"},
	{"go", "Go", "example.go"},
	{"yaml", "YAML", "Pulumi.yaml"},
}

// example is one program that uses a component, written once in each language.
type example struct {
	// title is the description in the YAML program.
	title string
	// programs holds the source text by language.
	programs map[string]string
}

// exampleDir returns the folder of a component's example, relative to the checkout.
func exampleDir(component string) string {
	return path.Join("examples", "components", strings.ToLower(component))
}

// readExample leaves out a language that has no file, so that a new component's SDKs
// can be generated before the examples that need them are written.
func readExample(checkout, component string) (example, error) {
	dir := filepath.Join(checkout, exampleDir(component))
	programs := map[string]string{}
	for _, language := range exampleLanguages {
		source, err := os.ReadFile(filepath.Join(dir, language.file))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return example{}, err
		}
		programs[language.name] = strings.TrimSpace(string(source))
	}
	var project struct{ Description string }
	if err := yaml.Unmarshal([]byte(programs["yaml"]), &project); err != nil {
		return example{}, fmt.Errorf("the YAML program in %s: %w", dir, err)
	}
	return example{title: project.Description, programs: programs}, nil
}

// markdown returns the section to append to a component's description. The Registry shows each
// code block as a tab, and each SDK generator keeps only the block in its own language.
func (e example) markdown() string {
	if len(e.programs) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n\n{{% examples %}}\n## Example Usage\n\n{{% example %}}\n### " + e.title + "\n\n")
	for _, language := range exampleLanguages {
		if program, ok := e.programs[language.name]; ok {
			text.WriteString("```" + language.name + "\n" + program + "\n```\n")
		}
	}
	text.WriteString("{{% /example %}}\n{{% /examples %}}")
	return text.String()
}

// goDoc returns the same section in the syntax of Go's doc comments, which have no fenced code.
// gofmt would reflow the unindented lines of a fenced block as prose.
func (e example) goDoc() string {
	program, ok := e.programs["go"]
	if !ok {
		return ""
	}
	return "\n\n# Example\n\n" + e.title + ":\n\n\t" + strings.ReplaceAll(program, "\n", "\n\t")
}
