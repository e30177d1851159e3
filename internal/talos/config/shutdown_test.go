package config

import (
	"maps"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/talos/link"
)

func TestShutdownPeriodsYieldToTheUsers(t *testing.T) {
	for setting, want := range map[string]tree{
		"maxPods: 50":              {"maxPods": 50, "shutdownGracePeriod": "50s", "shutdownGracePeriodCriticalPods": "30s"},
		"shutdownGracePeriod: 20s": {"shutdownGracePeriod": "20s"},
	} {
		c := linked()
		c.Patches = patches("machine: {kubelet: {extraConfig: {" + setting + "}}}")
		if got := must(Parse(must(c.Render()))).provider.Machine().Kubelet().ExtraConfig(); !maps.Equal(got, want) {
			t.Errorf("with %s the kubelet has %v, want %v", setting, got, want)
		}
	}
}

func TestOnlyTheLinksOwnPodChangesTheLink(t *testing.T) {
	mirrored, patched := linked(), linked()
	mirrored.Link.Patch = link.Patch(link.Tiers{Main: []string{"etcd.cluster.internal"}}, "mirror.test/haproxy:3.2")
	patched.Patches = patches("machine: {pods: [{apiVersion: v1, kind: Pod, metadata: {name: mine}, spec: {containers: [{name: a, image: b}]}}]}")
	changes := func(c ControlPlane) bool {
		return must(Parse(must(c.Render()))).ChangesLink(must(Parse(must(linked().Render()))))
	}
	if !changes(mirrored) || changes(patched) {
		t.Errorf("a new image changes it: %t; another pod does: %t", changes(mirrored), changes(patched))
	}
}
