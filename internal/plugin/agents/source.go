package agents

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// buildCommand is the one way in which the agent is built, here and by make. The same source and the same Go then give
// the same bytes, so the way in which the plugin was installed is no reason to update a machine.
//
//go:embed build.txt
var buildCommand string

const mainPackage = "./cmd/kubetier-agent"

// sourceFolder returns the root of the source that this plugin was built from.
func sourceFolder() (string, error) {
	_, file, _, _ := runtime.Caller(0)
	root := filepath.Join(filepath.Dir(file), "..", "..", "..")
	if _, err := os.Stat(filepath.Join(root, mainPackage)); err != nil {
		return "", incomplete(fmt.Errorf("it cannot find its source to build one: %w", err))
	}
	return root, nil
}

func compile(architecture string) ([]byte, error) {
	source, err := sourceFolder()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "kubetier-agent")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	program := filepath.Join(folder, fileName(architecture))
	environment, arguments, _ := strings.Cut(buildCommand, " go ")
	build := exec.Command("go", append(strings.Fields(arguments), "-o", program, mainPackage)...)
	build.Dir = source
	build.Env = slices.Concat(os.Environ(), strings.Fields(environment), []string{"GOARCH=" + architecture})
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the agent for etcd machines in %s: %w\n%s", source, err, output)
	}
	return os.ReadFile(program)
}
