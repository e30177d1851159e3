package lab

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/tests/lab/archive"
)

// The example's project, and its stack in a lab.
const (
	Project = "kubetier-example"
	Stack   = "lab"
)

// ProjectDir is the directory of the lab's copy of the example project.
func (l *Lab) ProjectDir() string { return l.path("project") }

// WriteProject makes ProjectDir run the prebuilt example on a stack file, with what the file cannot know:
// the lab's own etcd archive. For `access: private` it routes the deployer into the VPCs.
func (l *Lab) WriteProject(stackFile []byte) error {
	// The file stays a tree of nodes, so that the program reads every value as it was typed.
	var document yaml.Node
	if err := yaml.Unmarshal(stackFile, &document); err != nil {
		return err
	}
	if len(document.Content) == 0 || child(document.Content[0], "config") == nil {
		return errors.New("there is no `config` section: see examples/stack.yaml for the form")
	}
	root := document.Content[0]
	cluster := child(child(root, "config"), Project+":cluster")
	for _, tier := range []string{"etcd", "events"} {
		if err := l.addArchive(child(cluster, tier)); err != nil {
			return err
		}
	}
	if access := child(cluster, "access"); access != nil && strings.EqualFold(strings.TrimSpace(access.Value), "private") {
		if err := l.Call("RouteDeployer", true, nil); err != nil {
			return err
		}
	}

	stackPath := filepath.Join(l.ProjectDir(), "Pulumi."+Stack+".yaml")
	if err := keepSalt(root, stackPath); err != nil {
		return err
	}
	if err := os.MkdirAll(l.ProjectDir(), 0o700); err != nil {
		return err
	}
	binary := cmp.Or(l.Example, filepath.Join(l.Checkout, "bin", "example"))
	runtime := map[string]any{"name": "go", "options": map[string]string{"binary": binary}}
	return errors.Join(
		writeYAML(filepath.Join(l.ProjectDir(), "Pulumi.yaml"), map[string]any{"name": Project, "runtime": runtime}),
		writeYAML(stackPath, &document),
	)
}

func (l *Lab) addArchive(etcd *yaml.Node) error {
	version := child(etcd, "version")
	// A preview needs no archive, and CheckVersions names one that is missing.
	if version == nil || archive.Check(l.Tools(), archive.Bare(version.Value)) != nil {
		return nil
	}
	sums, err := archive.Sums(l.Tools(), version.Value)
	if err != nil {
		return err
	}
	if err := setDefault(etcd, "archive", map[string]any{}); err != nil {
		return err
	}
	section := child(etcd, "archive")
	return errors.Join(setDefault(section, "url", archive.URL), setDefault(section, "sha256", sums))
}

// keepSalt carries over the salt that Pulumi stored in the earlier stack file.
func keepSalt(root *yaml.Node, stackPath string) error {
	var earlier struct{ EncryptionSalt string }
	text, err := os.ReadFile(stackPath)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, &earlier); err != nil || earlier.EncryptionSalt == "" {
		return err
	}
	return setDefault(root, "encryptionsalt", earlier.EncryptionSalt)
}

// child returns the value of a key, or nil if the node is no mapping or lacks it.
func child(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if value := mapping.Content[i+1]; mapping.Content[i].Value == key {
			if value.Alias != nil {
				return value.Alias
			}
			return value
		}
	}
	return nil
}

func setDefault(mapping *yaml.Node, key string, value any) error {
	if mapping.Kind != yaml.MappingNode || child(mapping, key) != nil {
		return nil
	}
	var entry yaml.Node
	if err := entry.Encode(map[string]any{key: value}); err != nil {
		return err
	}
	mapping.Content = append(mapping.Content, entry.Content...)
	return nil
}

func writeYAML(path string, value any) error {
	text, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}
