package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestNext(t *testing.T) {
	// Each case starts from one worker that is as it should be.
	other := func(node Node) func(*View) {
		return func(v *View) { node.Name = "other"; v.Nodes = append(v.Nodes, node) }
	}
	both := func(edits ...func(*View)) func(*View) {
		return func(v *View) {
			for _, edit := range edits {
				edit(v)
			}
		}
	}
	noNode, early := func(v *View) { v.Nodes = nil }, func(v *View) { v.GraceOver = false }
	rebooted, ownCNI := func(v *View) { v.Machines[0].Rebooted = true }, func(v *View) { v.NeedsReady = false }
	otherRange := func(v *View) { v.Nodes[0].PodRanges = []string{"10.244.9.0/24"} }
	silent := func(v *View) { v.Machines[0].Problem, v.Machines[0].NodeName = errors.New("timeout"), "" }
	for name, test := range map[string]struct {
		edit func(*View)
		want string
	}{
		"all is well":                            {func(*View) {}, ""},
		"a machine without a Node":               {noNode, "reboot n"},
		"one that may still register":            {both(noNode, early), "wait n"},
		"one that has been rebooted":             {both(noNode, rebooted), "wait n"},
		"one that does not answer":               {both(silent, func(v *View) { v.Nodes[0].Heard, v.Nodes[0].InstanceID = false, "" }), "wait "},
		"the Node of an earlier machine":         {func(v *View) { v.Nodes[0].InstanceID = "i-dead" }, "delete n"},
		"a Node with another pod range":          {otherRange, "delete n"},
		"the same during the reboot":             {both(otherRange, rebooted), "wait n"},
		"the same with the user's CNI":           {both(otherRange, ownCNI), ""},
		"a Node without a pod range yet":         {func(v *View) { v.Nodes[0].PodRanges = nil }, "wait n"},
		"a machine without a bridge":             {func(v *View) { v.Machines[0].PodRange = "" }, ""},
		"a Node from the middle of a drain":      {func(v *View) { v.Nodes[0].Leaving = true }, "uncordon n"},
		"a Node that is Ready only in the data":  {func(v *View) { v.Nodes[0].Heard = false }, "wait n"},
		"a Node without its labels":              {func(v *View) { v.Nodes[0].InGroup = false }, "wait n"},
		"a Node that is not Ready":               {func(v *View) { v.Nodes[0].Ready = false }, "wait n"},
		"the same when the user brings the CNI":  {both(func(v *View) { v.Nodes[0].Ready = false }, ownCNI), ""},
		"a terminated worker":                    {other(Node{InGroup: true, InstanceID: "i-dead", Address: "10.0.0.9"}), "delete other"},
		"one whose address a stopped one has":    {other(Node{InGroup: true, InstanceID: "i-dead", Address: "10.0.0.2"}), "delete other"},
		"a terminated machine of a pool":         {other(Node{InGroup: true, Address: "10.0.0.9"}), "delete other"},
		"one whose address a running one has":    {other(Node{InGroup: true, Address: "10.0.0.1"}), "delete other"},
		"one that may still be heard from":       {both(other(Node{InGroup: true, Address: "10.0.0.9"}), early), "wait other"},
		"one launched after the list was made":   {other(Node{InGroup: true, Address: "10.0.0.9", Heard: true}), ""},
		"a stopped worker":                       {other(Node{InGroup: true, InstanceID: "i-stopped", Address: "10.0.0.2"}), ""},
		"a stopped machine of a pool":            {other(Node{InGroup: true, Address: "10.0.0.2"}), ""},
		"a worker that was joined by hand":       {other(Node{InstanceID: "i-dead", Address: "10.0.0.9"}), ""},
		"a Node with our label and no address":   {other(Node{InGroup: true}), ""},
		"a recovery that knows of no instances":  {both(other(Node{InGroup: true, Address: "10.0.0.9"}), func(v *View) { v.Instances = nil }), ""},
		"a control-plane Node is in no group":    {func(v *View) { v.Machines[0].Worker, v.Nodes[0].InGroup = false, false }, ""},
		"a missing Node and a dead one together": {both(noNode, other(Node{InGroup: true, Address: "10.0.0.9"})), "reboot n, delete other"},
	} {
		v := View{
			Machines:  []Machine{{InstanceID: "i-1", PrivateIP: "10.0.0.1", Worker: true, NodeName: "n", PodRange: "10.244.1.0/24"}},
			Nodes:     []Node{{Name: "n", Address: "10.0.0.1", InstanceID: "i-1", PodRanges: []string{"10.244.1.0/24"}, InGroup: true, Heard: true, Ready: true}},
			Instances: map[string]string{"i-1": "10.0.0.1", "i-stopped": "10.0.0.2"}, NeedsReady: true, GraceOver: true,
		}
		test.edit(&v)
		var got []string
		for _, step := range Next(v) {
			got = append(got, fmt.Sprint(map[Action]string{Wait: "wait", Reboot: "reboot", DeleteNode: "delete", Uncordon: "uncordon"}[step.Action], " ", step.Node))
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
