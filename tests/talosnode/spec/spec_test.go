package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec/spectest"
)

func TestNeedsReboot(t *testing.T) {
	for patch, want := range map[string]string{
		"cluster: {apiServer: {extraArgs: {v: '2'}}}":                       "<nil>",
		"machine: {pods: [{kind: Pod}], nodeLabels: {a: b}, certSANs: [x]}": "<nil>",
		"machine: {features: {kubePrism: {port: 7446}}}":                    "<nil>",
		"machine: {files: [{path: /var/x, op: create, content: x}]}":        "machine.files",
		"machine: {env: {A: b}}":                                            "machine.env",
		"machine: {token: abcdef.0123456789abcdef}":                         "machine.token",
		"machine: {features: {diskQuotaSupport: false}}":                    "machine.features.diskQuotaSupport",
	} {
		got := fmt.Sprint(spec.NeedsReboot(spectest.ControlPlane(t, ""), spectest.ControlPlane(t, patch)))
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", patch, got, want)
		}
	}
}

func TestNodename(t *testing.T) {
	for patch, want := range map[string]string{
		"": "ip-10-0-1-5",
		"machine: {kubelet: {registerWithFQDN: true}}":                                      "ip-10-0-1-5.eu-west-1.compute.internal",
		"{apiVersion: v1alpha1, kind: HostnameConfig, auto: 'off', hostname: My_Node.site}": "my-node",
	} {
		if got := spectest.ControlPlane(t, patch).Nodename(); got != want {
			t.Errorf("%q: got %q, want %q", patch, got, want)
		}
	}
}

func TestAnAddressInTheServiceRangeIsNotTheMachines(t *testing.T) {
	if got := spectest.ControlPlane(t, "cluster: {network: {serviceSubnets: [10.0.0.0/16]}}").Routed(); len(got) != 0 {
		t.Errorf("got %v", got)
	}
}
