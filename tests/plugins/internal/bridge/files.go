package bridge

import (
	"fmt"
	"path/filepath"
	"runtime"
)

// Files are what a plugin needs beside its own executable.
type Files struct {
	// Provider is the Terraform provider's executable.
	Provider string
	// Description is written by Describe and read by Serve.
	Description string
}

// Locate finds the files of the named plugin in the checkout's tools directory.
func Locate(tools, name string) (Files, error) {
	pattern := filepath.Join(tools, "conda", "plugins", "*", "hashicorp", name, "*",
		runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-"+name+"_*")
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return Files{}, err
	}
	if len(matches) != 1 {
		return Files{}, fmt.Errorf("found %d Terraform providers at %s, want one; run `make plugins`", len(matches), pattern)
	}
	return Files{Provider: matches[0], Description: filepath.Join(tools, "share", name+".json")}, nil
}
