package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/tests/lab"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

// Config is a stack file of the example. Its methods return an edited copy, so an earlier one can be applied again.
// Paths are keys joined by dots, from the cluster's section down: etcd.nodes.a.zone.
type Config struct {
	t    testing.TB
	text []byte
}

// ExampleConfig returns examples/stack.yaml: three etcd members, two control-plane nodes and two workers.
func ExampleConfig(t testing.TB) Config {
	t.Helper()
	return LoadConfig(t, filepath.Join(labtest.Checkout(t), "examples", "stack.yaml"))
}

// LoadConfig reads a stack file.
func LoadConfig(t testing.TB, path string) Config {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return Config{t: t, text: text}
}

// YAML returns the stack file.
func (c Config) YAML() []byte { return c.text }

// Set replaces the value at a path, making the sections above it if need be.
func (c Config) Set(path string, value any) Config {
	c.t.Helper()
	return c.edit(path, func(section map[string]any, key string) { section[key] = value })
}

// SetYAML is Set for a value that is written in YAML.
func (c Config) SetYAML(path, text string) Config {
	c.t.Helper()
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		c.t.Fatalf("the value for %s: %v", path, err)
	}
	return c.Set(path, value)
}

// Delete removes the values at some paths, which must exist.
func (c Config) Delete(paths ...string) Config {
	c.t.Helper()
	for _, path := range paths {
		c = c.edit(path, func(section map[string]any, key string) {
			if _, ok := section[key]; !ok {
				c.t.Fatalf("the config has no %s", path)
			}
			delete(section, key)
		})
	}
	return c
}

func (c Config) edit(path string, change func(section map[string]any, key string)) Config {
	c.t.Helper()
	var file map[string]any
	if err := yaml.Unmarshal(c.text, &file); err != nil {
		c.t.Fatal(err)
	}
	keys := append([]string{"config", lab.Project + ":cluster"}, strings.Split(path, ".")...)
	section := file
	for _, key := range keys[:len(keys)-1] {
		if section[key] == nil {
			section[key] = map[string]any{}
		}
		inner, ok := section[key].(map[string]any)
		if !ok {
			c.t.Fatalf("%s in %s is not a section", key, path)
		}
		section = inner
	}
	change(section, keys[len(keys)-1])
	text, err := yaml.Marshal(file)
	if err != nil {
		c.t.Fatal(err)
	}
	return Config{t: c.t, text: text}
}
