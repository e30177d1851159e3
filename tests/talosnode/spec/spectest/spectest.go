// Package spectest makes machines for unit tests.
package spectest

import (
	"net/netip"
	"sync"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/platform"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

var input = sync.OnceValues(func() (*generate.Input, error) {
	return generate.NewInput("test", "https://api.example.test:6443", "1.34.3")
})

// ControlPlane returns a machine with Talos's generated config and a strategic merge patch, which may be empty.
func ControlPlane(t *testing.T, patch string) spec.Machine {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	in, err := input()
	check(err)
	cfg, err := in.Config(machine.TypeControlPlane)
	check(err)
	if patch != "" {
		loaded, err := configpatcher.LoadPatch([]byte(patch))
		check(err)
		patched, err := configpatcher.Apply(configpatcher.WithConfig(cfg), []configpatcher.Patch{loaded})
		check(err)
		cfg, err = patched.Config()
		check(err)
	}
	return spec.Machine{Provider: cfg, Instance: platform.Metadata{
		Hostname: "ip-10-0-1-5.eu-west-1.compute.internal",
		Private:  []netip.Addr{netip.MustParseAddr("10.0.1.5")}, Public: []netip.Addr{netip.MustParseAddr("203.0.113.5")},
	}}
}
