package kubelet_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kubelet"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec/spectest"
)

func TestSettingsThatStopTheKubelet(t *testing.T) {
	for settings, want := range map[string]string{
		"extraArgs: {node-labels: 'pool=a,node.kubernetes.io/x=b'}":       "<nil>",
		"extraArgs: {node-labels: 'node-role.kubernetes.io/worker='}":     "may not hold",
		"extraArgs: {kubeconfig: x}":                                      "is not allowed",
		"extraConfig: {registerWithTaints: [{key: a, effect: Sometime}]}": "invalid taint",
		"extraConfig: {registerWithTaints: [{key: a, efect: NoExecute}]}": "unknown field",
		"extraConfig: {maxPod: 5}":                                        "unknown field",
		"nodeIP: {validSubnets: [192.168.0.0/16]}":                        "no suitable node IP",
	} {
		_, err := kubelet.NewSettings(spectest.ControlPlane(t, "machine: {kubelet: {"+settings+"}}"), "amd64")
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", settings, err, want)
		}
	}
}

func TestMarksTouchOnlyWhatTalosOwns(t *testing.T) {
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "theirs", Effect: corev1.TaintEffectNoExecute}}}}
	node.Labels = map[string]string{"theirs": "kept", "same": "1"}
	for _, step := range []struct {
		marks kubelet.Marks
		want  string
	}{
		{
			kubelet.Marks{Labels: map[string]string{"theirs": "ours", "same": "1", "new": "1"}, Taints: map[string]string{"theirs": "NoSchedule", "t": "v:NoSchedule"}, Cordoned: true},
			"map[new:1 same:1 theirs:kept] theirs:NoExecute t=v:NoSchedule true",
		},
		{kubelet.Marks{Labels: map[string]string{"same": "2"}}, "map[same:2 theirs:kept] theirs:NoExecute false"},
	} {
		step.marks.Edit(node)
		got := fmt.Sprint(node.Labels)
		for _, taint := range node.Spec.Taints {
			got += " " + taint.ToString()
		}
		if got += fmt.Sprint(" ", node.Spec.Unschedulable); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
}
