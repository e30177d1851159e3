package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/version"
	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

// distVariable is what docs/install.md calls the folder of a release. The lab's process inherits it.
const distVariable = "KUBETIER_TEST_DIST"

var buildDist sync.Mutex

// RunOutside is labtest.Run for a user who has a release and no checkout: the kubetier plugin is not on PATH,
// and package managers use only what the checkout's tools have downloaded.
func RunOutside(t *testing.T, body func(t *testing.T, l *labtest.Lab)) {
	t.Helper()
	checkout := labtest.Checkout(t)
	if !testing.Short() {
		ensureDist(t, checkout)
	}
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		languages := filepath.Join(checkout, ".tools", "languages")
		path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, "pulumi-resource-kubetier"))
			return err == nil
		})
		modules := strings.TrimSpace(Shell(t, checkout, "go env GOMODCACHE"))
		for name, value := range map[string]string{
			"PATH":              strings.Join(append([]string{filepath.Join(languages, "bin")}, path...), ":"),
			"DIST":              os.Getenv(distVariable),
			"VERSION":           version.Version,
			"GIT_CONFIG_GLOBAL": filepath.Join(t.TempDir(), "gitconfig"),
			"GOPROXY":           "file://" + filepath.Join(modules, "cache", "download"),
			"GOSUMDB":           "off",
			// Pulumi links a Go program each time that it runs one, which is quicker without symbols.
			"GOFLAGS":                       os.Getenv("GOFLAGS") + " -ldflags=-s",
			"PIP_NO_INDEX":                  "1",
			"PIP_FIND_LINKS":                filepath.Join(languages, "wheels"),
			"PIP_DISABLE_PIP_VERSION_CHECK": "1",
			"npm_config_offline":            "true",
			"npm_config_audit":              "false",
		} {
			setenv(t, name, value)
		}
		body(t, l)
	})
}

func ensureDist(t *testing.T, checkout string) {
	t.Helper()
	buildDist.Lock()
	defer buildDist.Unlock()
	if os.Getenv(distVariable) == "" {
		Shell(t, checkout, "make sdk-tools dist PLATFORMS=host DIST_DIR=.tools/dist")
		setenv(t, distVariable, filepath.Join(checkout, ".tools", "dist"))
	}
}

// setenv does what t.Setenv refuses to do in a parallel test. A test in a lab has its process to itself.
func setenv(t testing.TB, name, value string) {
	t.Helper()
	if err := os.Setenv(name, value); err != nil {
		t.Fatal(err)
	}
}

// Shell runs a script in a directory, and returns its output and errors together.
func Shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, out)
	}
	return string(out)
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// InstallSteps returns the shell blocks of a section of docs/install.md.
func InstallSteps(t testing.TB, heading string) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(labtest.Checkout(t), "docs", "install.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range shellBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "linux-amd64", "linux-"+runtime.GOARCH))
	}
	if len(blocks) == 0 {
		t.Fatalf("docs/install.md has no commands under %q", heading)
	}
	return blocks
}

// Project is a Pulumi project outside the checkout.
type Project struct {
	Dir string
	// Stack is the stack that Open returns.
	Stack string
	t     testing.TB
	lab   *labtest.Lab
}

// CopyProject copies a folder of the checkout, such as examples/python, out of it.
func CopyProject(t testing.TB, l *labtest.Lab, folder string) *Project {
	t.Helper()
	p := &Project{Dir: t.TempDir(), Stack: labtest.Stack, t: t, lab: l.With(t)}
	if err := os.CopyFS(p.Dir, os.DirFS(filepath.Join(labtest.Checkout(t), folder))); err != nil {
		t.Fatal(err)
	}
	return p
}

// Shell runs a script in the project.
func (p *Project) Shell(script string) string {
	p.t.Helper()
	return Shell(p.t, p.Dir, script)
}

// Install follows a section of docs/install.md in the project.
func (p *Project) Install(heading string) *Project {
	p.t.Helper()
	tools := filepath.Join(labtest.Checkout(p.t), ".tools", "languages")
	switch heading {
	case "TypeScript":
		// npm cannot resolve versions offline, so what it would download is put in place first.
		p.Shell("cp -a '" + tools + "/node_modules' .")
	case "Go":
		p.Shell("go mod init example.test/infra")
	}
	p.Shell(InstallSteps(p.t, heading)[0])
	return p
}

// Open returns the project's stack with a config.
func (p *Project) Open(config map[string]any) *Stack {
	p.t.Helper()
	stack := kubetiertest.Open(p.t, p.Dir, p.Stack)
	stack.Keep()
	values := map[string]map[string]any{"aws:region": {"value": "eu-west-1"}}
	for key, value := range config {
		if text, ok := value.(string); ok {
			values[key] = map[string]any{"value": text}
		} else {
			values[key] = map[string]any{"value": p.encode(value), "objectValue": value}
		}
	}
	if err := stack.Auto.SetAllConfigJson(p.t.Context(), p.encode(values), nil); err != nil {
		p.t.Fatal(err)
	}
	return Wrap(p.t, p.lab, stack)
}

func (p *Project) encode(value any) string {
	p.t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(encoded)
}
