package worker

import (
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

func TestAFixedNameIsFreeOnlyWithoutAnotherLiveMachine(t *testing.T) {
	for _, test := range []struct {
		what, key, ready string
		replacing, free  bool
	}{
		{"its own Node, after an upgrade of the package", "a", "True", false, true},
		{"the machine that it replaces", "a", "True", true, false},
		{"another key's machine that is not Ready", "b", "False", false, false},
		{"a dead machine", "a", "Unknown", true, true},
	} {
		c := newCluster(t)
		_, _ = c.join(t, "ours", "box1", test.ready, "")
		c.nodes["box1"].Metadata.Labels = talosconfig.WorkerLabels("g", test.key, "zone")
		call := &hostnameCall{In: HostnameInputs{Name: "box1", Group: "g", Key: "a", Machine: "new"}}
		if test.replacing {
			call.OldIn = &HostnameInputs{Machine: "old"}
		}
		if err := checkNameIsFree(t.Context(), c.api, call); (err == nil) != test.free {
			t.Errorf("%s: got %v", test.what, err)
		}
	}
}
