package locate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/version"
)

func TestAdviceOnlyWhenThisVersionCannotBeHad(t *testing.T) {
	for _, test := range []struct {
		name, file, downloadURL string
		advised                 bool
	}{
		{name: "another version", file: "plugins/resource-kubetier-v0.0.1/pulumi-resource-kubetier", advised: true},
		{name: "in the cache", file: "plugins/resource-kubetier-v" + version.Version + "/pulumi-resource-kubetier"},
		{name: "on PATH", file: "bin/pulumi-resource-kubetier"},
		{name: "released", file: "unrelated", downloadURL: "https://releases.example.test"},
	} {
		t.Run(test.name, func(t *testing.T) {
			home := t.TempDir()
			t.Setenv("PULUMI_HOME", home)
			t.Setenv("PATH", filepath.Join(home, "bin"))
			version.DownloadURL = test.downloadURL
			t.Cleanup(func() { version.DownloadURL = "" })
			path := filepath.Join(home, test.file)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, nil, 0o755); err != nil {
				t.Fatal(err)
			}
			advice := Advice()
			if advised := strings.Contains(advice, "pulumi plugin install resource kubetier "+version.Version); advised != test.advised {
				t.Errorf("the advice is %q", advice)
			}
		})
	}
}
