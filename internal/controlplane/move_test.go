package controlplane

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/link"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// topologies holds the plan's inputs for the four things that a program can say about etcd.
var topologies = map[string]PlanInputs{
	"stacked": {Stacked: true},
	"in":      {Move: etcdtier.In, EtcdCA: "ca", EtcdGroup: "sg-1"},
	"linked":  {EtcdCA: "ca", EtcdGroup: "sg-1"},
	"out":     {Stacked: true, Move: etcdtier.Out, EtcdCA: "ca", EtcdGroup: "sg-1"},
}

func allKnown(...string) bool { return true }

// says reports whether an error holds a text, or is nil when there is none.
func says(err error, text string) bool {
	if err == nil || text == "" {
		return err == nil && text == ""
	}
	return strings.Contains(err.Error(), text)
}

func TestDataChangesPlacesOnlyByAMove(t *testing.T) {
	refusals := map[[2]string]string{
		{"stacked", "linked"}: "set move to in on a new EtcdTier",
		{"in", "stacked"}:     "set move to out",
		{"linked", "stacked"}: "set move to out",
		{"out", "linked"}:     "set move to in to go back",
	}
	for from, old := range topologies {
		for to, in := range topologies {
			if err, want := checkLink(old, in, allKnown), refusals[[2]string{from, to}]; !says(err, want) {
				t.Errorf("from %s to %s: got %v, want %q", from, to, err, want)
			}
		}
	}
}

func TestMoveNeedsTheRightTier(t *testing.T) {
	for _, test := range []struct {
		from, to      string
		change        func(*PlanInputs)
		unknown, want string
	}{
		{"stacked", "in", func(in *PlanInputs) { in.EtcdClusterID = "c1" }, "", "already runs an etcd cluster"},
		{"stacked", "in", func(in *PlanInputs) { in.EtcdCA, in.EtcdGroup = "", "" }, "etcdCa", ""},
		// Once the move has begun, the cluster that the tier runs is this one.
		{"in", "in", func(in *PlanInputs) { in.EtcdClusterID = "c1" }, "", ""},
		{"out", "in", func(in *PlanInputs) { in.EtcdClusterID = "c1" }, "", ""},
		{"in", "in", func(in *PlanInputs) { in.EtcdGroup = "sg-2" }, "", "not the tier"},
		{"in", "out", func(in *PlanInputs) { in.EtcdGroup = "" }, "etcdGroup", "not the tier"},
		{"linked", "in", func(in *PlanInputs) { in.EtcdGroup = "sg-2" }, "", "not the tier"},
		{"linked", "out", func(in *PlanInputs) { in.EtcdCA = "another" }, "", "not the tier"},
		{"out", "in", func(in *PlanInputs) { in.EtcdGroup = "sg-2" }, "", "not the tier"},
		{"out", "out", func(in *PlanInputs) { in.EtcdCA = "" }, "etcdCa", ""},
	} {
		in := topologies[test.to]
		test.change(&in)
		err := checkLink(topologies[test.from], in, func(names ...string) bool { return !slices.Contains(names, test.unknown) })
		if !says(err, test.want) {
			t.Errorf("from %s to %+v: got %v, want %q", test.from, in, err, test.want)
		}
	}
}

func TestNewClusterHasNothingToMove(t *testing.T) {
	for name, want := range map[string]string{"stacked": "", "linked": "", "in": "needs a live cluster", "out": "needs a live cluster"} {
		if err := Plan.Check(t.Context(), &provider.Call[PlanInputs, PlanOutputs]{In: topologies[name]}); !says(err, want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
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
		{"running a failed move again", "in", etcdtier.In, "in", nil},
		{"going back to the control plane", "in", etcdtier.In, "out", nil},
		{"going back to the tier", "out", etcdtier.Out, "in", nil},
		{"the move in failed", "in", etcdtier.In, "linked", errMoving},
		{"the move out failed", "out", etcdtier.Out, "stacked", errMoving},
		// A killed deployment records nothing.
		{"the move in was killed", "stacked", "", "linked", errMoving},
		{"the move out was killed", "linked", "", "stacked", errMoving},
		{"the way back was killed", "in", etcdtier.In, "stacked", errMoving},
	} {
		call := &provider.Call[MachinesInputs, MachinesOutputs]{In: *machines(test.to), OldIn: machines(test.from), Old: &MachinesOutputs{Moving: test.moving}}
		if err := checkMove(call); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", test.story, err, test.want)
		}
	}
}

func machineRunning(t *testing.T, tier *talosconfig.Link) *status {
	t.Helper()
	text, err := talosconfig.ControlPlane{Cluster: talosconfig.PlaceholderCluster("1.34.3"), Link: tier}.Render()
	if err != nil {
		t.Fatal(err)
	}
	config, err := talosconfig.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return &status{phase: configured, config: config}
}

func TestTopologyIsJudgedByWhatRuns(t *testing.T) {
	stacked := machineRunning(t, nil)
	linked := machineRunning(t, &talosconfig.Link{
		Patch: link.Patch(link.Tiers{Main: []string{"etcd.test.internal"}}, link.DefaultImage), CA: &talosconfig.KeyPair{Crt: []byte("cert"), Key: []byte("key")},
	})
	fresh, silent := &status{phase: maintenance}, &status{phase: unreachable}
	for _, test := range []struct {
		story, wanted string
		found         view
		want          error
	}{
		{"a stacked roll", "stacked", view{machines: []*status{fresh, silent, stacked}}, nil},
		{"a linked roll", "linked", view{machines: []*status{fresh, silent, linked}}, nil},
		{"a linked machine is left", "stacked", view{machines: []*status{stacked, linked}}, errMoving},
		{"a stacked machine is left", "linked", view{machines: []*status{linked, stacked}}, errMoving},
		{"the tier still has members", "stacked", view{machines: []*status{stacked}, shared: true}, errMoving},
		{"half way in", "in", view{machines: []*status{linked, stacked}}, nil},
		{"half way out", "out", view{machines: []*status{stacked, linked}, shared: true}, nil},
	} {
		r := &rollout{in: MachinesInputs{Stacked: topologies[test.wanted].Stacked, Move: topologies[test.wanted].Move}}
		if err := r.checkTopology(test.found); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", test.story, err, test.want)
		}
	}
}
