package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// versionOne returns the directories that stand for g in a hybrid host's version 1 hierarchies, by hierarchy.
// On such a host those hold the controllers that a kubelet needs. On any other there are none.
func (g Group) versionOne() map[string]string {
	dirs := map[string]string{}
	path, hybrid := strings.CutPrefix(string(g), hybridMount+"/")
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		var stat unix.Statfs_t
		mount := filepath.Join(root, entry.Name())
		if hybrid && entry.IsDir() && unix.Statfs(mount, &stat) == nil && stat.Type == unix.CGROUP_SUPER_MAGIC {
			dirs[entry.Name()] = filepath.Join(mount, path)
		}
	}
	return dirs
}

// joinVersionOne moves the calling process into a group of a lab's machine, which it makes along with the lab's.
func joinVersionOne(dir string) error {
	for _, group := range []string{filepath.Dir(dir), dir} {
		if err := os.MkdirAll(group, 0o755); err != nil {
			return err
		}
		// A cpuset takes no process until it has processors and memory.
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
			if value, err := os.ReadFile(filepath.Join(filepath.Dir(group), name)); err == nil {
				if err := os.WriteFile(filepath.Join(group, name), value, 0o644); err != nil {
					return err
				}
			}
		}
	}
	// With the default weight, all of a lab's Talos machines together would count as one session of the host.
	if shares := filepath.Join(filepath.Dir(dir), "cpu.shares"); unix.Access(shares, unix.F_OK) == nil {
		if err := os.WriteFile(shares, []byte("4096"), 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte("0"), 0o644)
}

// thawVersionOne resumes a container that runc had paused, since version 1 holds signals back from a frozen process.
func (g Group) thawVersionOne() {
	_ = filepath.WalkDir(g.versionOne()["freezer"], func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "freezer.state" {
			_ = os.WriteFile(path, []byte("THAWED"), 0o644) // The container may have ended meanwhile.
		}
		return nil
	})
}

// mountVersionOne fills target as a hybrid host fills /sys/fs/cgroup, where cpu may be a link to cpu,cpuacct.
func mountVersionOne(dirs map[string]string, target string) error {
	err := unix.Mount("tmpfs", target, "tmpfs", 0, "mode=755")
	for hierarchy, dir := range dirs {
		mount := filepath.Join(target, hierarchy)
		err = errors.Join(err, os.Mkdir(mount, 0o755), unix.Mount(dir, mount, "", unix.MS_BIND, ""))
		for controller := range strings.SplitSeq(hierarchy, ",") {
			if controller != hierarchy {
				err = errors.Join(err, os.Symlink(hierarchy, filepath.Join(target, controller)))
			}
		}
	}
	return err
}
