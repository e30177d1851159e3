package agents

import (
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Source holds the module's files in a plugin that Pulumi has built from source, and is nil in any other.
var Source fs.FS

// buildCommand is the one way in which the agent is built, here and by make. The same source and the same Go then give
// the same bytes, so the way in which the plugin was installed is no reason to update a machine.
//
//go:embed build.txt
var buildCommand string

func compile(source fs.FS, architecture string) ([]byte, error) {
	folder, err := os.MkdirTemp("", "kubetier-agent")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	if err := os.CopyFS(folder, source); err != nil {
		return nil, err
	}
	environment, arguments, _ := strings.Cut(buildCommand, " go ")
	build := exec.Command("go", append(strings.Fields(arguments), "-o", fileName(architecture), "./cmd/kubetier-agent")...)
	build.Dir = folder
	build.Env = slices.Concat(os.Environ(), strings.Fields(environment), []string{"GOARCH=" + architecture})
	if output, err := build.CombinedOutput(); err != nil {
		return nil, incomplete(fmt.Errorf("building it failed: %w: %s", err, strings.TrimSpace(string(output))))
	}
	return os.ReadFile(filepath.Join(folder, fileName(architecture)))
}
