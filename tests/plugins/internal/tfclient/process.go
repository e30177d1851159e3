// Package tfclient runs a Terraform provider that speaks protocol 5, and presents
// it as the protocol 6 server that the bridge expects.
package tfclient

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	tofu "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/vendored/opentofu/plugin"
	v5 "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/vendored/tfplugin5"
)

// Start runs the provider at path. It ends when this process does, however that happens.
func Start(path string) (v5.ProviderClient, error) {
	var client v5.ProviderClient
	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the starting thread ends, so that thread must live on.
		runtime.LockOSThread()
		var err error
		client, err = connect(path)
		started <- err
		select {}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting the Terraform provider %s: %w", path, err)
	}
	return client, nil
}

func connect(path string) (v5.ProviderClient, error) {
	cmd := exec.Command(path)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// Providers log every request at trace level unless told not to. go-plugin
	// appends the real environment, so a user's own settings win.
	cmd.Env = []string{"TF_LOG_SDK=off", "TF_LOG_PROVIDER_AWS=off", "TF_LOG_PROVIDER_TLS=off", "GOGC=200"}
	process := plugin.NewClient(&plugin.ClientConfig{
		Cmd:              cmd,
		HandshakeConfig:  tofu.Handshake,
		VersionedPlugins: map[int]plugin.PluginSet{5: tofu.VersionedPlugins[5]},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: os.Stderr}),
	})
	protocol, err := process.Client()
	if err != nil {
		return nil, err
	}
	if err := protocol.Ping(); err != nil {
		return nil, err
	}
	// A killed provider cannot remove its socket, and the one connection is now open.
	if err := os.Remove(process.ReattachConfig().Addr.String()); err != nil {
		return nil, err
	}
	return v5.NewProviderClient(protocol.(*plugin.GRPCClient).Conn), nil
}
