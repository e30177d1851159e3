package main

import (
	"os"
	"path/filepath"
	"syscall"

	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/tests/lab"
)

// goHost becomes Pulumi's Go language host. The installed host takes a project's `binary` option as a flag,
// which the CLI does not pass, and would otherwise compile the program on every run.
func goHost(l *lab.Lab, args []string) error {
	var project struct {
		Runtime struct{ Options struct{ Binary string } }
	}
	// A runtime that is a plain name has no options, and the CLI reports a broken file.
	if text, err := os.ReadFile("Pulumi.yaml"); err == nil && yaml.Unmarshal(text, &project) == nil {
		if binary := project.Runtime.Options.Binary; binary != "" {
			args = append([]string{"-binary", binary}, args...)
		}
	}
	host := filepath.Join(l.Tools(), "bin", "pulumi-language-go")
	return syscall.Exec(host, append([]string{host}, args...), os.Environ())
}
