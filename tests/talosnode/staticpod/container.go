package staticpod

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
)

// Paths on the machine of the files that containers get.
const (
	// HostsFile is every container's /etc/hosts.
	HostsFile = "/system/etc/hosts"
	// ClusterResolvConf names the cluster's DNS service, which nothing serves in the lab.
	ClusterResolvConf = "/system/resolved/cluster.conf"
)

// LogFile is where a container's output goes on the machine.
func LogFile(pod, container string) string {
	return "/var/log/containers/" + pod + "_" + container + ".log"
}

// defaultCapabilities are those of containerd's defaults that matter on a lab machine.
var defaultCapabilities = map[corev1.Capability]int{
	"CHOWN": unix.CAP_CHOWN, "DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE, "FOWNER": unix.CAP_FOWNER, "FSETID": unix.CAP_FSETID,
	"KILL": unix.CAP_KILL, "SETGID": unix.CAP_SETGID, "SETUID": unix.CAP_SETUID, "SETPCAP": unix.CAP_SETPCAP,
	"NET_BIND_SERVICE": unix.CAP_NET_BIND_SERVICE, "SYS_CHROOT": unix.CAP_SYS_CHROOT,
}

// containerSpec does the kubelet's translation of a container for the runtime.
func (h Host) containerSpec(pod *corev1.Pod, c corev1.Container, volumes map[string]string) (container.Spec, error) {
	image, err := container.Pull(h.Tools, c.Image)
	if err != nil {
		return container.Spec{}, err
	}
	resolvConf := constants.PodResolvConfPath
	if pod.Spec.DNSPolicy == corev1.DNSClusterFirstWithHostNet || pod.Spec.DNSPolicy == corev1.DNSNone {
		resolvConf = ClusterResolvConf
	}
	spec := container.Spec{
		Image: image, WorkingDir: cmp.Or(c.WorkingDir, image.WorkingDir), Scratch: h.Disk.Path("/tmp"),
		Log: h.Disk.Path(LogFile(pod.Name, c.Name)),
		Mounts: []container.Mount{
			{Source: h.Disk.Path(HostsFile), Target: "/etc/hosts", ReadOnly: true},
			{Source: h.Disk.Path(resolvConf), Target: "/etc/resolv.conf", ReadOnly: true},
		},
	}
	for _, mount := range c.VolumeMounts {
		source := volumes[mount.Name]
		if mount.SubPath != "" && !h.kubeletSees(source) {
			return spec, fmt.Errorf("failed to prepare subPath: the kubelet's container does not see %s", source)
		}
		spec.Mounts = append(spec.Mounts, container.Mount{
			Source: h.Disk.Path(path.Join(source, mount.SubPath)), Target: path.Clean("/" + mount.MountPath), ReadOnly: mount.ReadOnly,
		})
	}
	return spec, errors.Join(h.setCommand(&spec, pod, c), setIdentity(&spec, pod, c))
}

func (h Host) setCommand(spec *container.Spec, pod *corev1.Pod, c corev1.Container) error {
	fields := map[string]string{
		"status.podIP": h.NodeIP, "status.hostIP": h.NodeIP, "spec.nodeName": h.Nodename,
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace,
	}
	variables := map[string]string{}
	for _, variable := range c.Env {
		value := Expand(variable.Value, variables)
		if variable.ValueFrom != nil {
			var known bool
			if value, known = fields[variable.ValueFrom.FieldRef.FieldPath]; !known {
				return fmt.Errorf("unsupported fieldPath %q", variable.ValueFrom.FieldRef.FieldPath)
			}
		}
		variables[variable.Name] = value
		spec.Env = append(spec.Env, variable.Name+"="+value)
	}
	for _, arg := range slices.Concat(c.Command, c.Args) {
		spec.Args = append(spec.Args, Expand(arg, variables))
	}
	if len(c.Command) == 0 {
		if len(c.Args) == 0 {
			spec.Args = spec.Image.Command
		}
		spec.Args = slices.Concat(spec.Image.Entrypoint, spec.Args)
	}
	return nil
}

func setIdentity(spec *container.Spec, pod *corev1.Pod, c corev1.Container) error {
	shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	own := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	spec.ReadOnlyRoot = isTrue(own.ReadOnlyRootFilesystem)
	spec.UID, spec.GID = spec.Image.User, spec.Image.User
	user := cmp.Or(own.RunAsUser, shared.RunAsUser)
	if user != nil && int(*user) != spec.UID {
		spec.UID, spec.GID = int(*user), 0
	}
	if group := cmp.Or(own.RunAsGroup, shared.RunAsGroup); group != nil {
		spec.GID = int(*group)
	}
	for _, group := range shared.SupplementalGroups {
		spec.Groups = append(spec.Groups, int(group))
	}
	if shared.FSGroup != nil {
		spec.Groups = append(spec.Groups, int(*shared.FSGroup))
	}
	// From pkg/kubelet/kuberuntime/security_context_others.go.
	if isTrue(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot)) && (spec.UID == 0 || user == nil && spec.Image.NamedUser) {
		return errors.New("container has runAsNonRoot, and no numeric runAsUser other than 0")
	}
	changes := cmp.Or(own.Capabilities, &corev1.Capabilities{})
	for name, capability := range defaultCapabilities {
		listed := func(entry corev1.Capability) bool { return strings.EqualFold(string(entry), string(name)) }
		kept := !slices.Contains(changes.Drop, "ALL") || slices.ContainsFunc(changes.Add, listed)
		if isTrue(own.Privileged) || kept && !slices.ContainsFunc(changes.Drop, listed) {
			spec.Capabilities = append(spec.Capabilities, capability)
		}
	}
	return nil
}

func isTrue(flag *bool) bool { return flag != nil && *flag }
