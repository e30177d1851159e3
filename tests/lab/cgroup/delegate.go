package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// kubeletControllers are those that a kubelet does not start without.
var kubeletControllers = []string{"cpu", "cpuset", "memory", "pids"}

// Delegate makes g, which holds the calling process, the root group of that process, and mounts it at target.
// The caller stays on its thread until it executes the machine's init, because a namespace belongs to a thread.
func (g Group) Delegate(target string) error {
	dirs := g.versionOne()
	for _, dir := range dirs {
		if err := joinVersionOne(dir); err != nil {
			return err
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return err
	}
	if len(dirs) > 0 {
		return mountVersionOne(dirs, target)
	}
	if err := passControllers(filepath.Dir(string(g))); err != nil {
		return err
	}
	// Only a group with no process of its own can pass controllers on. Talos moves its init to this one too.
	leaf := filepath.Join(string(g), "init")
	if err := os.Mkdir(leaf, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(leaf, "cgroup.procs"), []byte("0"), 0o644); err != nil {
		return err
	}
	return unix.Mount(string(g), target, "", unix.MS_BIND, "")
}

// passControllers gives a version 2 group's children all the controllers that the host has given to the group.
func passControllers(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	given := strings.Fields(string(text))
	for _, controller := range kubeletControllers {
		if !slices.Contains(given, controller) {
			return fmt.Errorf("a kubelet needs the %[1]s controller, and the lab changes no setting of its host; "+
				"enable it with `echo +%[1]s >%[2]s/cgroup.subtree_control`", controller, filepath.Dir(dir))
		}
	}
	return os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+strings.Join(given, " +")), 0o644)
}
