package machine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// talosVersion is the release that tools/talos builds.
const talosVersion = "v1.12.6"

// CheckTalos says so if the lab cannot boot a release of Talos.
func CheckTalos(version string) error {
	if version != talosVersion {
		return fmt.Errorf("the lab has no Talos %s, only %s", version, talosVersion)
	}
	return nil
}

// devices are all of the host's that a machine has in /dev: no disk, and not the kernel's log.
var devices = map[string][2]uint32{
	"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0},
}

// prepareTalos does what a container runtime does for Talos, and moves into the machine's root.
func prepareTalos(s Spec) (args, env []string, err error) {
	if err := CheckTalos(s.Instance.Image.TalosVersion); err != nil {
		return nil, nil, err
	}
	root, err := s.mountRoot(filepath.Join(s.tools(), "talos", "root"), filepath.Join(s.tools(), "root"))
	if err != nil {
		return nil, nil, err
	}
	hostname, _, _ := strings.Cut(s.Instance.Hostname, ".")
	for _, step := range []func() error{
		func() error { return mountFileSystems(s, root) },
		func() error { return makeDevices(filepath.Join(root, "dev")) },
		func() error { return s.Group.Delegate(filepath.Join(root, "sys/fs/cgroup")) },
		func() error { return writeFiles(root, map[string]string{"etc/resolv.conf": s.resolvConf()}) },
		func() error { return unix.Sethostname([]byte(hostname)) },
		func() error { return enterRoot(root) },
		resetNetwork,
		shieldParameters,
		fakeKernelFiles,
		filterSystemCalls,
	} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	// Many machines share few processors, so their Go programs are kept from spinning.
	return []string{"/sbin/init"}, []string{"LAB_RESOLVER=" + s.Resolver.String(), "LAB_CA=" + s.RegistryCA, "GOMAXPROCS=1"}, nil
}

func mountFileSystems(s Spec, root string) error {
	type mount struct {
		source, target, kind string
		flags                uintptr
		options              string
	}
	mounts := []mount{{"proc", "proc", "proc", 0, ""}, {"sysfs", "sys", "sysfs", unix.MS_RDONLY, ""}}
	for _, dir := range []string{"run", "system", "tmp", "dev", "dev/shm"} {
		mounts = append(mounts, mount{"tmpfs", dir, "tmpfs", 0, "mode=755"})
	}
	mounts = append(mounts, mount{"devpts", "dev/pts", "devpts", 0, "newinstance,ptmxmode=666"})
	// Talos binds this into the kubelet if the kernel has it. As a plain directory of the shared /sys, it would be bound
	// to itself, and the machine's mounts would double with each start of the kubelet.
	if _, err := os.Stat("/sys/kernel/security"); err == nil {
		mounts = append(mounts, mount{"tmpfs", "sys/kernel/security", "tmpfs", unix.MS_RDONLY, ""})
	}
	// Talos's STATE and EPHEMERAL partitions. containerd makes overlays in the second, so it cannot be on one.
	for partition, dir := range map[string]string{"state": "system/state", "ephemeral": "var"} {
		source := filepath.Join(s.path("disk"), partition)
		if err := os.MkdirAll(source, 0o755); err != nil {
			return err
		}
		mounts = append(mounts, mount{source, dir, "", unix.MS_BIND, ""})
	}
	// Talos shares these with the kubelet, which it can do only with a mount point.
	for _, dir := range []string{"etc/cni", "etc/kubernetes", "usr/libexec/kubernetes", "opt"} {
		mounts = append(mounts, mount{filepath.Join(root, dir), dir, "", unix.MS_BIND, ""})
	}
	for _, m := range mounts {
		target := filepath.Join(root, m.target)
		if err := errors.Join(os.MkdirAll(target, 0o755), unix.Mount(m.source, target, m.kind, m.flags, m.options)); err != nil {
			return fmt.Errorf("mount /%s: %w", m.target, err)
		}
	}
	return nil
}

func makeDevices(dev string) error {
	// A pipe that init keeps open reads as the kernel's log does when it has no message. The null device would end each read at once.
	kmsg := filepath.Join(dev, "kmsg")
	if err := unix.Mkfifo(kmsg, 0o644); err != nil {
		return err
	}
	_, err := unix.Open(kmsg, unix.O_RDWR, 0)
	err = errors.Join(err, os.Symlink("pts/ptmx", filepath.Join(dev, "ptmx")))
	for name, number := range devices {
		path := filepath.Join(dev, name)
		err = errors.Join(err, unix.Mknod(path, unix.S_IFCHR, int(unix.Mkdev(number[0], number[1]))), os.Chmod(path, 0o666))
	}
	return err
}

// enterRoot leaves none of the host's mounts in reach.
func enterRoot(root string) error {
	if err := os.Chdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}

// resetNetwork removes the CNI's links of the last boot, since the network namespace outlives a reboot.
func resetNetwork() error {
	links, err := netlink.LinkList()
	for _, link := range links {
		if link.Type() == "bridge" || link.Type() == "vxlan" {
			err = errors.Join(err, netlink.LinkDel(link))
		}
	}
	return err
}

// fakeKernelFiles replaces what the host's kernel would tell a machine wrongly.
func fakeKernelFiles() (err error) {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // It never fails.
	for path, text := range map[string]string{
		"/proc/cmdline":                   "\n",
		"/proc/sys/kernel/random/boot_id": fmt.Sprintf("%x-%x-%x-%x-%x\n", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		// machined goes on without lowering its services' OOM scores only if it takes itself for rootless.
		"/proc/1/uid_map": "0 0 65536\n",
	} {
		fake := filepath.Join(fakesDir, filepath.Base(path))
		err = errors.Join(err, os.WriteFile(fake, []byte(text), 0o444), unix.Mount(fake, path, "", unix.MS_BIND, ""))
	}
	return err
}
