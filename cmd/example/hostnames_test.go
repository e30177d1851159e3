package main

import (
	"fmt"
	"strings"
	"testing"
)

// named is an edit that gives a section the fixed host name.
func named(section, name string) string {
	return fmt.Sprintf("%s.configPatches=[{apiVersion: v1alpha1, kind: HostnameConfig, hostname: %s}]", section, name)
}

func TestTwoMachinesCannotShareAName(t *testing.T) {
	const general, box1 = "workerGroups.general", `the fixed host name "box1"`
	for _, test := range []struct {
		want  string
		edits []string
	}{
		{general + ".configPatches: give node b " + box1 + ", which node a has too", []string{named(general, "box1")}},
		{"controlPlane.configPatches: give node b " + box1, []string{"controlPlane.configPatches=[{machine: {network: {hostname: box1}}}]"}},
		{general + ".nodes.b.configPatches: give node b " + box1, []string{named(general+".nodes.a", "Box1"), named(general+".nodes.b", "box1.example.test")}},
		{general + ".configPatches: give node b " + box1, []string{general + ".configPatches=[{machine: {kubelet: {extraArgs: {hostname-override: box1}}}}]"}},
		{general + ".nodes.a.configPatches: give node a " + box1 + ", which controlPlane.nodes.b has too",
			[]string{named("controlPlane.nodes.b", "box1"), named(general+".nodes.a", "box1")}},
		{"controlPlane.nodes.b.configPatches: give node b " + box1, []string{"controlPlane.configPatches=[{machine: {kubelet: {extraArgs: {hostname-override: box1}}}}]",
			named("controlPlane.nodes.a", "one"), named("controlPlane.nodes.b", "two")}},
		{"workerGroups.p.configPatches: give all the pool's machines " + box1, []string{"workerGroups.p.pool={minSize: 1, maxSize: 1}", named("workerGroups.p", "box1")}},
	} {
		t.Run(test.want, func(t *testing.T) { wantMistakes(t, stack(t, example, test.edits...), test.want) })
	}
}

func TestOnlyStackedMachinesCannotShareAShortName(t *testing.T) {
	edits := []string{
		"controlPlane.configPatches=[{machine: {kubelet: {registerWithFQDN: true}}}]",
		named("controlPlane.nodes.a", "box1.a.example.test"), named("controlPlane.nodes.b", "box1.b.example.test"),
	}
	if _, err := deploy(stack(t, example, edits...)); err != nil {
		t.Errorf("linked machines have a Node each, and share no etcd: %v", err)
	}
	wantMistakes(t, stack(t, example, append(edits, "etcd=null")...), `controlPlane.nodes.b.configPatches: give node b the fixed host name "box1"`)
}

func TestOnlyAWorkerWithAFixedNameIsHeldBack(t *testing.T) {
	made, err := deploy(stack(t, example, named("controlPlane.nodes.a", "box1"), named("workerGroups.general.nodes.b", "box2"),
		"workerGroups.general.nodes.a.configPatches=[{apiVersion: v1alpha1, kind: HostnameConfig, auto: stable}]"))
	var held []string
	for name, inputs := range made {
		if strings.Contains(name, "kubetier:internal:WorkerHostname") {
			held = append(held, inputs["key"].StringValue()+"="+inputs["name"].StringValue())
		}
	}
	if err != nil || fmt.Sprint(held) != "[b=box2]" {
		t.Errorf("got %q, %v", held, err)
	}
}
