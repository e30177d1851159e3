package staticpod

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// Decode reads an entry of machine.pods. Unlike the kubelet, it refuses fields that it does not know.
func Decode(manifest map[string]any) (*corev1.Pod, error) {
	encoded, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict(encoded, pod); err != nil {
		return nil, err
	}
	if pod.APIVersion != "v1" || pod.Kind != "Pod" {
		return nil, fmt.Errorf("static pod %q is not a v1 Pod", pod.Name)
	}
	if pod.Namespace == "" {
		pod.Namespace = "default"
	}
	return pod, nil
}

// Validate applies the kubelet's checks (pkg/kubelet/config/common.go in Kubernetes) that a hand-written pod tends to fail.
func Validate(pod *corev1.Pod) error {
	var problems []string
	complain := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	names := map[string]bool{}
	claim := func(kind, name string) {
		if len(validation.IsDNS1123Label(name)) > 0 || names[kind+name] {
			complain("%s name %q is not a unique DNS label", kind, name)
		}
		names[kind+name] = true
	}
	if len(validation.IsDNS1123Subdomain(pod.Name)) > 0 || len(pod.Spec.Containers) == 0 {
		complain("it needs a valid name and a container")
	}
	if pod.Spec.ServiceAccountName != "" || len(pod.Spec.ImagePullSecrets) > 0 {
		complain("static pods may not reference API objects")
	}
	for _, volume := range pod.Spec.Volumes {
		claim("volume", volume.Name)
		if volume.HostPath == nil && volume.EmptyDir == nil {
			complain("volume %q is neither a hostPath nor an emptyDir", volume.Name)
		}
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		claim("container", c.Name)
		if len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.ValueFrom != nil && v.ValueFrom.FieldRef == nil }) {
			complain("container %q takes its environment from an API object", c.Name)
		}
		if c.Lifecycle != nil {
			complain("container %q has lifecycle hooks, which the lab does not run", c.Name)
		}
		targets := map[string]bool{}
		for _, mount := range c.VolumeMounts {
			if !names["volume"+mount.Name] || targets[mount.MountPath] {
				complain("container %q mounts an unknown volume, or a second one, at %s", c.Name, mount.MountPath)
			}
			targets[mount.MountPath] = true
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New("invalid pod " + pod.Name + ": " + strings.Join(problems, "; "))
}

// Expand replaces $(NAME) as Kubernetes does (third_party/forked/golang/expansion):
// $$ is a single $, and an unknown name stays as it is.
func Expand(text string, variables map[string]string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		name, after, closed := strings.Cut(rest, ")")
		if name, opened := strings.CutPrefix(name, "("); opened && closed {
			value, known := variables[name]
			if !known {
				value = "$(" + name + ")"
			}
			out.WriteString(value)
			text = after
			continue
		}
		out.WriteByte('$')
		text = strings.TrimPrefix(rest, "$")
	}
}
