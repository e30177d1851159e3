package controlplane

import (
	"errors"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

func TestUpgradeIsJudgedByWhatRan(t *testing.T) {
	check := func(version string) error {
		return Machines.Check(t.Context(), &provider.Call[MachinesInputs, MachinesOutputs]{
			In: MachinesInputs{KubernetesVersion: version}, OldIn: &MachinesInputs{KubernetesVersion: "1.34.3"}, Old: &MachinesOutputs{KubernetesVersion: "1.33.4"},
		})
	}
	if err := check("1.33.4"); err != nil {
		t.Errorf("an upgrade that never ran cannot be called off: %v", err)
	}
	if err := check("1.35.0"); err == nil || !strings.Contains(err.Error(), "upgrade to 1.34 first") {
		t.Errorf("got %v", err)
	}
}

func TestMoveStaysUntilItHasFinished(t *testing.T) {
	machines := func(name string) *MachinesInputs {
		return &MachinesInputs{Stacked: topologies[name].Stacked, Move: topologies[name].Move}
	}
	for _, test := range []struct {
		story, from, moving, to string
		want                    error
	}{
		{"no move", "linked", "", "linked", nil},
		{"moving in", "stacked", "", "in", nil},
		{"moving out", "linked", "", "out", nil},
		{"after the move in", "in", "", "linked", nil},
		{"after the move out", "out", "", "stacked", nil},
		{"running a failed move again", "in", reconcile.In, "in", nil},
		{"going back to the control plane", "in", reconcile.In, "out", nil},
		{"going back to the tier", "out", reconcile.Out, "in", nil},
		{"the move in failed", "in", reconcile.In, "linked", plan.ErrMoving},
		{"the move out failed", "out", reconcile.Out, "stacked", plan.ErrMoving},
		// A killed deployment records nothing.
		{"the move in was killed", "stacked", "", "linked", plan.ErrMoving},
		{"the move out was killed", "linked", "", "stacked", plan.ErrMoving},
		{"the way back was killed", "in", reconcile.In, "stacked", plan.ErrMoving},
	} {
		call := &provider.Call[MachinesInputs, MachinesOutputs]{In: *machines(test.to), OldIn: machines(test.from), Old: &MachinesOutputs{Moving: test.moving}}
		if err := checkMove(call); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", test.story, err, test.want)
		}
	}
}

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
