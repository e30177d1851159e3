// Package locate tells Pulumi which kubetier plugin to run, and users how to get it.
package locate

import (
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/version"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

var (
	// InPlugin says that this process is the plugin, and not a program that imports the components.
	InPlugin bool
	// FromSource says that Pulumi built this plugin from a repository or a folder.
	FromSource bool
)

// missing tells users how to install the plugin. The generator puts the same text into the TypeScript and Python SDKs.
//
//go:embed missing.txt
var missing string

// Options returns the options of a provider that runs the same plugin as this code.
func Options() []pulumi.ResourceOption {
	if FromSource {
		// Pulumi identifies such a plugin by its repository and revision, which only the engine knows.
		// If a provider names no version and no URL, the engine gives it the plugin that the program uses.
		return nil
	}
	return []pulumi.ResourceOption{pulumi.Version(version.Version), pulumi.PluginDownloadURL(version.DownloadURL)}
}

// Advice says how to get the plugin, or is empty if Pulumi will find it. Pulumi's own error
// suggests a download, which cannot work for a build without a release location.
func Advice() string {
	if InPlugin || version.DownloadURL != "" || installed() {
		return ""
	}
	return strings.ReplaceAll(strings.TrimSpace(missing), "{version}", version.Version)
}

func installed() bool {
	if _, err := exec.LookPath("pulumi-resource-kubetier"); err == nil {
		return true
	}
	home := os.Getenv("PULUMI_HOME")
	if home == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return false
		}
		home = filepath.Join(user, ".pulumi")
	}
	_, err := os.Stat(filepath.Join(home, "plugins", "resource-kubetier-v"+version.Version))
	return err == nil
}
