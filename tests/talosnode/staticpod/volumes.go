package staticpod

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// kubeletMounts is what the kubelet's own container sees of the machine
// (internal/app/machined/pkg/system/services/kubelet.go in Talos).
var kubeletMounts = []string{
	"/etc/kubernetes", "/etc/cni", "/run", "/var/run", "/var/lib/containerd", "/var/lib/kubelet",
	"/var/log/containers", "/var/log/pods", "/var/mnt",
}

func (h Host) kubeletSees(name string) bool {
	return slices.ContainsFunc(slices.Concat(kubeletMounts, h.KubeletMounts), func(dir string) bool {
		return strings.HasPrefix(path.Clean(name)+"/", path.Clean(dir)+"/")
	})
}

func podDir(pod *corev1.Pod) string { return "/var/lib/kubelet/pods/" + string(pod.UID) }

// prepareVolumes returns each volume's path on the machine.
func (h Host) prepareVolumes(pod *corev1.Pod) (map[string]string, error) {
	paths := map[string]string{}
	for _, volume := range pod.Spec.Volumes {
		var err error
		if volume.HostPath != nil {
			paths[volume.Name] = volume.HostPath.Path
			err = h.prepareHostPath(volume.HostPath)
		} else {
			paths[volume.Name] = podDir(pod) + "/volumes/" + volume.Name
			err = h.Disk.Own(paths[volume.Name], 0o777, 0, 0)
		}
		if err != nil {
			return nil, fmt.Errorf("MountVolume.SetUp failed for volume %q: %w", volume.Name, err)
		}
	}
	return paths, nil
}

// prepareHostPath has two halves. The kubelet checks the type, in its own container; then
// containerd mounts the machine's path, making a directory of whatever is missing.
func (h Host) prepareHostPath(source *corev1.HostPathVolumeSource) error {
	kind := corev1.HostPathUnset
	if source.Type != nil {
		kind = *source.Type
	}
	info, missing := h.Disk.Stat(source.Path)
	visible := h.kubeletSees(source.Path)
	wanted, mustExist := map[corev1.HostPathType]fs.FileMode{
		corev1.HostPathDirectory: fs.ModeDir, corev1.HostPathFile: 0, corev1.HostPathSocket: fs.ModeSocket,
		corev1.HostPathCharDev: fs.ModeDevice | fs.ModeCharDevice, corev1.HostPathBlockDev: fs.ModeDevice,
	}[kind]
	switch {
	case mustExist && !visible:
		return fmt.Errorf("hostPath type check failed: the kubelet's container does not see %s", source.Path)
	case mustExist && (missing != nil || info.Mode().Type() != wanted):
		return fmt.Errorf("hostPath type check failed: %s is not a %s", source.Path, kind)
	case missing == nil:
		return nil
	case kind == corev1.HostPathFileOrCreate && visible:
		return h.Disk.Write(source.Path, nil, 0o644, 0)
	}
	return h.Disk.MkdirAll(source.Path)
}
