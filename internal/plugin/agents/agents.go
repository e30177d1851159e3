// Package agents finds the builds of the agent that the plugin sends to etcd machines. They are files beside the
// plugin's executable, except that a plugin which Pulumi has built from source builds them too.
package agents

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/version"
)

// builds holds a build for each GOARCH, which is read or built at most once.
var builds = map[string]func() (client.Program, error){
	"amd64": sync.OnceValues(func() (client.Program, error) { return load("amd64") }),
	"arm64": sync.OnceValues(func() (client.Program, error) { return load("arm64") }),
}

// Bundled is the client.Programs of this plugin.
func Bundled(architecture string) (client.Program, error) {
	build, ok := builds[architecture]
	if !ok {
		return client.Program{}, fmt.Errorf("there is no agent for the architecture %q; use an x86-64 or Graviton instance type", architecture)
	}
	return build()
}

// Check fails if the plugin was installed without its agents. It reads and builds nothing.
// One build is enough, because only a running machine can say which one it needs.
func Check() error {
	if Source != nil {
		return nil
	}
	folder, err := pluginFolder()
	if err != nil {
		return err
	}
	for architecture := range builds {
		if _, err := os.Stat(filepath.Join(folder, fileName(architecture))); err == nil {
			return nil
		}
	}
	return incomplete(fmt.Errorf("%s holds neither %s nor %s", folder, fileName("amd64"), fileName("arm64")))
}

func load(architecture string) (client.Program, error) {
	data, err := read(architecture)
	if err != nil {
		return client.Program{}, err
	}
	return client.Program{Build: fmt.Sprintf("%x", sha256.Sum256(data)), Data: data}, nil
}

func read(architecture string) ([]byte, error) {
	if Source != nil {
		return compile(Source, architecture)
	}
	folder, err := pluginFolder()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(folder, fileName(architecture)))
	if err != nil {
		return nil, incomplete(err)
	}
	return data, nil
}

func fileName(architecture string) string { return "kubetier-agent-linux-" + architecture }

func pluginFolder() (string, error) {
	executable, err := os.Executable()
	if err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	return filepath.Dir(executable), err
}

func incomplete(cause error) error {
	return fmt.Errorf("the kubetier plugin lacks the agent for etcd machines (%w); run `make install-plugin` in a checkout of kubetier, "+
		"or `pulumi plugin install resource kubetier %s --reinstall --file ARCHIVE` with the archive for your platform", cause, version.Version)
}
