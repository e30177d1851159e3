package controlplane

import (
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

func configNamed(t *testing.T, hostname string) *talosconfig.Config {
	t.Helper()
	plane := talosconfig.ControlPlane{Cluster: talosconfig.PlaceholderCluster("1.34.3")}
	if hostname != "" {
		plane.Patches = []talosconfig.Patch{{Text: "machine: {network: {hostname: " + hostname + "}}"}}
	}
	text, err := plane.Redacted()
	if err != nil {
		t.Fatal(err)
	}
	config, err := talosconfig.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestAReplacementCannotTakeALiveMachinesName(t *testing.T) {
	old := Machine{InstanceID: "i-old", Address: "192.0.2.1"}
	for _, test := range []struct {
		what, key, instance, was, name string
		terminated, refused            bool
	}{
		{what: "no change", key: "a", instance: "i-old", was: "box1", name: "box1"},
		{what: "a replacement in preview", key: "a", was: "box1", name: "box1", refused: true},
		{what: "a new key", key: "b", instance: "i-new", was: "box1", name: "box1", refused: true},
		{what: "a replacement with a new name", key: "a", instance: "i-new", was: "box1", name: "box2"},
		{what: "a replacement that EC2 names", key: "a", instance: "i-new"},
		{what: "a terminated machine's replacement", key: "a", instance: "i-new", was: "box1", name: "box1", terminated: true},
	} {
		in := MachinesInputs{
			Machines: map[string]Machine{test.key: {InstanceID: test.instance}},
			Readable: map[string]string{test.key: configNamed(t, test.name).Text},
		}
		if !test.terminated {
			in.Running = []string{old.Address}
		}
		err := Machines.Check(t.Context(), &provider.Call[MachinesInputs, MachinesOutputs]{
			In: in, Old: &MachinesOutputs{Machines: []Machine{old}},
			OldIn: &MachinesInputs{Machines: map[string]Machine{"a": old}, Readable: map[string]string{"a": configNamed(t, test.was).Text}},
		})
		if (err != nil) != test.refused || err != nil && !strings.Contains(err.Error(), `"box1", which node a (i-old`) {
			t.Errorf("%s: got %v", test.what, err)
		}
	}
}

func TestNoConfigIsSentWithTheNameOfAMachineThatRuns(t *testing.T) {
	box1 := configNamed(t, "box1")
	old, blank := &status{phase: configured, config: box1}, &status{Machine: Machine{Key: "a"}, wanted: true, phase: maintenance}
	renamed := assignRoles([]*status{{Machine: Machine{PrivateIP: "10.0.0.1"}, phase: configured, config: configNamed(t, "")}},
		[]*talosapi.EtcdMember{{Hostname: "box1", PeerUrls: []string{"https://10.0.0.1:2380"}}})[0]
	r := &rollout{call: &provider.Call[MachinesInputs, MachinesOutputs]{}, configs: map[string]*talosconfig.Config{"a": box1}}
	for _, holder := range []*status{old, renamed} {
		if err := r.join(t.Context(), view{machines: []*status{blank, holder}}, blank); err == nil || !strings.Contains(err.Error(), `"box1"`) {
			t.Errorf("got %v", err)
		}
	}
	if err := r.checkHostname(t.Context(), view{machines: []*status{blank, old}}, old, box1); err != nil {
		t.Errorf("a machine cannot keep its own name: %v", err)
	}
}
