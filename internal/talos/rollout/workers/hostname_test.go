package workers

import (
	"testing"

	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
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
		c.nodes["box1"].Labels = talosconfig.WorkerLabels("g", test.key, "zone")
		name := FixedName{Name: "box1", Group: "g", Key: "a", MayBeOwn: !test.replacing}
		if err := name.AwaitFree(t.Context(), c.api, silentConsole{}); (err == nil) != test.free {
			t.Errorf("%s: got %v", test.what, err)
		}
	}
}
