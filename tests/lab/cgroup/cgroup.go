// Package cgroup keeps each machine's processes in a control group of its own, on version 2 and hybrid hosts.
package cgroup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	root        = "/sys/fs/cgroup"
	hybridMount = root + "/unified"
)

// Group is the directory of a version 2 control group.
type Group string

// Mount is where the unified hierarchy is mounted.
func Mount() (string, error) {
	for _, path := range []string{root, hybridMount} {
		var stat unix.Statfs_t
		if unix.Statfs(path, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			return path, nil
		}
	}
	return "", errors.New("the lab needs cgroup v2, at /sys/fs/cgroup or /sys/fs/cgroup/unified")
}

// OfLab is the group that holds the machines of the lab in dir.
func OfLab(dir string) (Group, error) {
	mount, err := Mount()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(dir))
	return Group(fmt.Sprintf("%s/kubetier-lab-%x", mount, sum[:6])), nil
}

// Child names a group inside g.
func (g Group) Child(name string) Group { return Group(filepath.Join(string(g), name)) }

// Open creates the group and opens it, for starting a process in it.
func (g Group) Open() (*os.File, error) {
	if err := os.MkdirAll(string(g), 0o755); err != nil {
		return nil, err
	}
	return os.Open(string(g))
}

// Freeze stops or resumes every process, and returns once that has happened.
func (g Group) Freeze(frozen bool) error {
	value := "0"
	if frozen {
		value = "1"
	}
	if err := os.WriteFile(filepath.Join(string(g), "cgroup.freeze"), []byte(value), 0o644); err != nil {
		return err
	}
	return g.await("frozen " + value)
}

// Remove kills every process and removes the group, with those inside it. A missing group is no error.
func (g Group) Remove() error {
	if _, err := os.Stat(string(g)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.WriteFile(filepath.Join(string(g), "cgroup.kill"), []byte("1"), 0o644); err != nil {
		return err
	}
	g.thawVersionOne()
	if err := g.await("populated 0"); err != nil {
		return err
	}
	// The version 2 group goes last, so that an interrupted removal can be run again.
	for _, dir := range g.versionOne() {
		if err := removeTree(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return removeTree(string(g))
}

// await waits until the group reports an event.
func (g Group) await(event string) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		events, err := os.ReadFile(filepath.Join(string(g), "cgroup.events"))
		if err != nil || strings.Contains(string(events), event) {
			return err
		}
	}
	return fmt.Errorf("%s did not reach %q within a minute", g, event)
}

func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeTree(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.Remove(dir)
}
