package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const checkout = "../.."

// sample stands in for components/. A raw string cannot hold backquotes, so its tags are written with '.
var sample = strings.ReplaceAll(`package components

// TierArgs are inputs.
type TierArgs struct {
	// How to
	// run.
	Mode string 'pulumi:"mode" default:"fast" enum:"Mode:fast,safe"'
	// Machines.
	Nodes map[string]NodeArgs 'pulumi:"nodes"'
	// For every machine.
	All *NodeArgs 'pulumi:"all,optional"'
	// Where they go.
	Site *SiteRef 'pulumi:"site"'
}

// NodeArgs is a machine.
type NodeArgs struct {
	// Disk size.
	Size pulumi.IntInput 'pulumi:"size,optional"'
}

// SiteRef is passed from one component to another.
type SiteRef struct {
	// Its key.
	Key pulumi.StringInput 'pulumi:"key" secret:"true"'
}

func (s *SiteRef) Output() {}

// Tier is a component.
type Tier struct {
	pulumi.ResourceState
	// A token.
	Token pulumi.StringOutput 'pulumi:"token" secret:"true"'
	// The site.
	Ref *SiteRef 'pulumi:"ref"'
}
`, "'", "`")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sampleCheckout(t *testing.T, components string) string {
	t.Helper()
	dir := t.TempDir()
	check(t, files{
		"components/sample.go":               []byte(components),
		"internal/plugin/version/version.go": []byte(`const Version = "1.2.3"`),
		"internal/plugin/locate/missing.txt": []byte("Get {version}."),
	}.write(dir))
	return dir
}

func generated(t *testing.T, dir string) files {
	t.Helper()
	all, err := generate(dir, "")
	check(t, err)
	return all
}

var generateCheckoutOnce = sync.OnceValues(func() (files, error) { return generate(checkout, "") })

// generatedFromCheckout returns files that the tests share, so none may change them.
func generatedFromCheckout(t *testing.T) files {
	t.Helper()
	all, err := generateCheckoutOnce()
	check(t, err)
	return all
}

func TestCommittedFilesAreCurrent(t *testing.T) {
	stale, err := generatedFromCheckout(t).stale(checkout)
	check(t, err)
	if len(stale) > 0 {
		t.Errorf("run `make generate`; these files differ from their source:\n  %s", strings.Join(stale, "\n  "))
	}
}

func TestUsersSeeFourComponents(t *testing.T) {
	resources := parse(t, generatedFromCheckout(t)["internal/plugin/schema/schema.json"]).Resources
	for _, name := range []string{"Network", "EtcdTier", "ControlPlane", "WorkerGroup"} {
		if !resources[tokenPrefix+name].IsComponent {
			t.Errorf("%s is not a component of the schema", name)
		}
	}
	if len(resources) != 4 {
		t.Errorf("the schema has %d resources", len(resources))
	}
}

func TestTagsReachTheSchemaAndTheReference(t *testing.T) {
	all := generated(t, sampleCheckout(t, sample))
	for _, row := range []string{
		"| `mode` | `fast` or `safe`, plain | `fast` | How to run. |",
		"| `nodes` | map of [Node](#node), plain | **required** | Machines. |",
		"| `site` | [SiteRef](#siteref) | **required** | Where they go. |",
		"| `all` | [Node](#node) |  | For every machine. |",
		"| `size` | integer |  | Disk size. |",
		"| `ref` | [SiteRef](#siteref), secret | The site. |",
	} {
		if !strings.Contains(string(all["docs/reference.md"]), row) {
			t.Errorf("the reference lacks %s", row)
		}
	}
	spec := parse(t, all["internal/plugin/schema/schema.json"])
	tier := spec.Resources[tokenPrefix+"Tier"]
	if spec.Version != "1.2.3" || tier.InputProperties["mode"].Default != "fast" || !slices.Equal(tier.RequiredInputs, []string{"nodes", "site"}) {
		t.Errorf("the schema is:\n%s", all["schema.yaml"])
	}
}

func TestMistakesNameTheField(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{"// Disk size.", "", "NodeArgs.Size has no doc comment"},
		{"pulumi.IntInput", "float64", "NodeArgs.Size has the type float64"},
		{`"size,optional"`, `"size" default:"big"`, `NodeArgs.Size has the default "big"`},
		{"SiteRef", "Node", "clashes with NodeArgs"},
	} {
		_, err := generate(sampleCheckout(t, strings.ReplaceAll(sample, test.old, test.new)), "")
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestEditedAndLeftoverFilesAreStale(t *testing.T) {
	dir := sampleCheckout(t, sample)
	all := generated(t, dir)
	check(t, all.write(dir))
	touched := []string{"schema.yaml", "sdk/nodejs/removed.ts"}
	for _, path := range touched {
		check(t, os.WriteFile(filepath.Join(dir, path), []byte("edited"), 0o644))
	}
	for _, want := range [][]string{touched, nil} {
		stale, err := all.stale(dir)
		check(t, err)
		if !slices.Equal(stale, want) {
			t.Errorf("stale files are %v, want %v", stale, want)
		}
		check(t, all.write(dir))
	}
}

func TestReleaseLocationReachesEverySDK(t *testing.T) {
	const location = "https://releases.example.test/kubetier"
	all, err := generate(sampleCheckout(t, sample), location)
	check(t, err)
	for _, path := range []string{"sdk/nodejs/utilities.ts", pythonPackage + "/_utilities.py", "sdk/go/kubetier/internal/pulumiUtilities.go"} {
		if !strings.Contains(string(all[path]), location) {
			t.Errorf("%s lacks the release location", path)
		}
	}
}
