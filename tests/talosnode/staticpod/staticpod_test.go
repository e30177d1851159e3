package staticpod

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
)

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"$(A)-$(A)": "1-1", "$$(A)": "$(A)", "$(B)": "$(B)", "$A $$ $": "$A $ $", "$(A": "$(A", "$$$(A)": "$1",
	} {
		if got := Expand(text, map[string]string{"A": "1"}); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestHostPathTypesAreCheckedInTheKubeletsContainer(t *testing.T) {
	d, err := disk.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		path string
		kind corev1.HostPathType
		want string
	}{
		{"/run/a", corev1.HostPathDirectory, "is not a Directory"},
		{"/run/a", corev1.HostPathUnset, "<nil>"},
		{"/run/a", corev1.HostPathDirectory, "<nil>"},
		{"/run/a", corev1.HostPathFile, "is not a File"},
		{"/var/a", corev1.HostPathDirectoryOrCreate, "<nil>"},
		{"/var/a", corev1.HostPathDirectory, "does not see"},
	} {
		if err := (Host{Disk: d}).prepareHostPath(&corev1.HostPathVolumeSource{Path: c.path, Type: &c.kind}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s as %q: got %v, want %s", c.path, c.kind, err, c.want)
		}
	}
}

func TestIdentity(t *testing.T) {
	for security, want := range map[string]string{
		"{capabilities: {drop: [ALL]}}":                              "99:99 [] <nil>",
		"{runAsUser: 0, capabilities: {drop: [ALL], add: [SETUID]}}": fmt.Sprintf("0:0 [%d] <nil>", unix.CAP_SETUID),
		"{runAsNonRoot: true}":                                       "no numeric runAsUser",
	} {
		var c corev1.Container
		if err := yaml.Unmarshal([]byte(security), &c.SecurityContext); err != nil {
			t.Fatal(err)
		}
		spec := container.Spec{Image: container.Image{User: 99, NamedUser: true}}
		err := setIdentity(&spec, &corev1.Pod{}, c)
		if got := fmt.Sprintf("%d:%d %v %v", spec.UID, spec.GID, spec.Capabilities, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", security, got, want)
		}
	}
}

func TestInvalidPods(t *testing.T) {
	for podSpec, want := range map[string]string{
		"{containers: [{name: a}]}":                                             "<nil>",
		"{containers: [{name: a}], hostNetwerk: true}":                          "unknown field",
		"{containers: [{name: a}], volumes: [{name: v, configMap: {name: c}}]}": "neither a hostPath",
		"{containers: [{name: a, volumeMounts: [{name: v, mountPath: /v}]}]}":   "unknown volume",
		"{containers: [{name: a}, {name: a}]}":                                  "not a unique DNS label",
	} {
		var manifest map[string]any
		if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: "+podSpec+"}"), &manifest); err != nil {
			t.Fatal(err)
		}
		pod, err := Decode(manifest)
		if err == nil {
			err = Validate(pod)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", podSpec, err, want)
		}
	}
}
