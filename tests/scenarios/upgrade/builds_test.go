package upgrade_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// forEachRelease runs a scenario in a lab for the oldest commit in tools/releases.txt, or for each of them when thorough.
func forEachRelease(t *testing.T, scenario func(t *testing.T, l *labtest.Lab, release string)) {
	t.Helper()
	list := harness.Must(os.ReadFile(filepath.Join(labtest.Checkout(t), "tools", "releases.txt")))(t)
	for _, release := range harness.Cases(strings.Fields(string(list))...) {
		t.Run(release, func(t *testing.T) {
			labtest.Run(t, func(t *testing.T, l *labtest.Lab) { scenario(t, l, release) })
		})
	}
}

// build is a directory that holds the example and the plugin of one commit.
type build string

func thisBuild(t *testing.T) build { return build(filepath.Join(labtest.Checkout(t), "bin")) }

func releasedBuild(t *testing.T, release string) build {
	t.Helper()
	dir := filepath.Join(labtest.Checkout(t), ".tools", "releases", release, "bin")
	if _, err := os.Stat(filepath.Join(dir, "example")); err != nil {
		t.Fatalf("%v; `make releases` builds it", err)
	}
	return build(dir)
}

// up runs `pulumi up` with this build. All builds have one version number, so it checks which plugin Pulumi has run.
func (b build) up(t *testing.T, s *harness.Stack, config harness.Config) kubetiertest.Result {
	t.Helper()
	s.Lab.UseBuild(string(b))
	result := s.Apply(config)
	if plugin := filepath.Join(string(b), "pulumi-resource-kubetier"); !result.Said(plugin) {
		t.Fatalf("Pulumi does not say that it ran %s: %v", plugin, result.Messages)
	}
	return result
}
