package etcd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/etcd"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec/spectest"
)

func TestHowEtcdStarts(t *testing.T) {
	const placeholder = "cluster: {etcd: {extraArgs: {initial-cluster: 'default=http://localhost:2380', initial-cluster-state: new}}}"
	for name, c := range map[string]struct {
		patch string
		start etcd.Start
		want  string
	}{
		"joins by default":  {"", etcd.Start{Empty: true}, "existing joined https://10.0.1.5:2380"},
		"founds when told":  {"", etcd.Start{Empty: true, Bootstrap: true}, "new ip-10-0-1-5=https://10.0.1.5:2380"},
		"resumes with data": {"", etcd.Start{Bootstrap: true}, " "},
		"founds itself":     {placeholder, etcd.Start{Empty: true}, "new default=http://localhost:2380"},
		"state alone joins": {"cluster: {etcd: {extraArgs: {initial-cluster-state: new}}}", etcd.Start{Empty: true}, "new joined https://10.0.1.5:2380"},
	} {
		joins := 0
		c.start.Join = func(_ string, peerURLs []string) (string, error) {
			joins++
			return "joined " + peerURLs[0], nil
		}
		args, err := etcd.Args(spectest.ControlPlane(t, c.patch), c.start)
		if got := args["initial-cluster-state"] + " " + args["initial-cluster"]; err != nil || got != c.want || joins != strings.Count(c.want, "joined") {
			t.Errorf("%s: got %q after %d joins, %v; want %q", name, got, joins, err, c.want)
		}
	}
}

func TestDeniedFlags(t *testing.T) {
	for _, flag := range []string{"name", "data-dir", "listen-client-urls", "listen-peer-urls", "trusted-ca-file"} {
		_, err := etcd.Args(spectest.ControlPlane(t, "cluster: {etcd: {extraArgs: {"+flag+": x}}}"), etcd.Start{})
		if want := fmt.Sprintf("extra arg %q is not allowed", flag); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
