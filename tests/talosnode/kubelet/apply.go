package kubelet

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Marks are what Talos, not the kubelet, keeps on a Node.
type Marks struct {
	Labels, Annotations map[string]string
	// Taints maps a key to "value:effect" or "effect".
	Taints   map[string]string
	Cordoned bool
}

// NewMarks follows node_label_spec.go and node_taint_spec.go in Talos's controllers/k8s.
func NewMarks(m spec.Machine) Marks {
	marks := Marks{Labels: map[string]string{}, Annotations: m.Machine().NodeAnnotations(), Taints: map[string]string{}}
	maps.Copy(marks.Labels, m.Machine().NodeLabels())
	if m.IsControlPlane() {
		marks.Labels[constants.LabelNodeRoleControlPlane] = ""
		if !m.Cluster().ScheduleOnControlPlanes() {
			marks.Taints[constants.LabelNodeRoleControlPlane] = string(corev1.TaintEffectNoSchedule)
		}
	}
	maps.Copy(marks.Taints, m.Machine().NodeTaints())
	return marks
}

// Apply makes one update of the Node, so one refused mark holds back all of them (node_apply.go).
func (marks Marks) Apply(ctx context.Context, client *kube.Client, nodename string) error {
	node := &corev1.Node{}
	if err := client.Get(ctx, nodesPath+"/"+nodename, node); err != nil {
		return err
	}
	before := node.DeepCopy()
	if marks.Edit(node); equality.Semantic.DeepEqual(before, node) {
		return nil
	}
	return client.Do(ctx, http.MethodPut, nodesPath+"/"+nodename, node, nil)
}

// Edit changes only what Talos owns: keys that it added, or that it found with the wanted value.
func (marks Marks) Edit(node *corev1.Node) {
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	if node.Annotations == nil {
		node.Annotations = map[string]string{}
	}
	editOwned(node, constants.AnnotationOwnedLabels, node.Labels, marks.Labels)
	editOwned(node, constants.AnnotationOwnedAnnotations, node.Annotations, marks.Annotations)
	marks.editTaints(node)
	_, ours := node.Annotations[constants.AnnotationCordonedKey]
	if marks.Cordoned && !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		node.Annotations[constants.AnnotationCordonedKey] = constants.AnnotationCordonedValue
	} else if !marks.Cordoned && node.Spec.Unschedulable && ours {
		node.Spec.Unschedulable = false
		delete(node.Annotations, constants.AnnotationCordonedKey)
	}
}

func (marks Marks) editTaints(node *corev1.Node) {
	text := func(taint corev1.Taint) string { return taint.Value + ":" + string(taint.Effect) }
	before, wanted := map[string]string{}, map[string]string{}
	for _, taint := range node.Spec.Taints {
		before[taint.Key] = text(taint)
	}
	for key, value := range marks.Taints {
		if wanted[key] = value; !strings.Contains(value, ":") {
			wanted[key] = ":" + value
		}
	}
	after := maps.Clone(before)
	editOwned(node, constants.AnnotationOwnedTaints, after, wanted)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return after[taint.Key] != before[taint.Key] })
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if after[key] != before[key] {
			value, effect, _ := strings.Cut(after[key], ":")
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
}

// editOwned brings current to wanted, and keeps the list of owned keys in an annotation.
func editOwned(node *corev1.Node, annotation string, current, wanted map[string]string) {
	var wasOwned, owned []string
	_ = json.Unmarshal([]byte(node.Annotations[annotation]), &wasOwned) // Without the annotation nothing is owned.
	for _, key := range wasOwned {
		delete(current, key)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if value, exists := current[key]; !exists || value == wanted[key] {
			current[key], owned = wanted[key], append(owned, key)
		}
	}
	delete(node.Annotations, annotation)
	if encoded, err := json.Marshal(owned); err == nil && len(owned) > 0 {
		node.Annotations[annotation] = string(encoded)
	}
}
