// Package disk gives a machine its own file tree: a read-only root, memory for what Talos keeps
// in memory, and the STATE and EPHEMERAL partitions as directories that outlive a boot.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"golang.org/x/sys/unix"
)

// Disk is a machine's file tree. Its methods take paths as the machine sees them, and none leads out of it.
type Disk struct {
	dir  string
	root *os.Root
}

// ErrWiped says that a reset erased the whole disk, and Talos with it.
var ErrWiped = errors.New("no bootable disk: it was wiped by a reset")

const (
	configFile = "/system/state/config.yaml"
	wipedFile  = "wiped"
)

var partitions = map[string]struct{ dir, mountPoint string }{
	constants.StatePartitionLabel:     {"state", "/system/state"},
	constants.EphemeralPartitionLabel: {"var", "/var"},
}

// Open uses dir/root as the tree, as it is.
func Open(dir string) (*Disk, error) {
	if err := os.MkdirAll(filepath.Join(dir, "root"), 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(filepath.Join(dir, "root"))
	return &Disk{dir: dir, root: root}, err
}

// Mount builds the tree under dir. The caller must be in a mount namespace of its own.
func Mount(dir string) (*Disk, error) {
	if _, err := os.Stat(filepath.Join(dir, wipedFile)); err == nil {
		return nil, ErrWiped
	}
	root := filepath.Join(dir, "root")
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("making mounts private: %w", err)
	}
	for _, name := range []string{"/", "/system", "/run", "/tmp", "/opt", "/etc/kubernetes", "/etc/cni"} {
		if err := mount("tmpfs", root+name, "tmpfs", 0, "mode=755"); err != nil {
			return nil, err
		}
	}
	for _, partition := range partitions {
		source := filepath.Join(dir, partition.dir)
		if err := errors.Join(os.MkdirAll(source, 0o755), mount(source, root+partition.mountPoint, "", unix.MS_BIND, "")); err != nil {
			return nil, err
		}
	}
	d, err := Open(dir)
	if err != nil {
		return nil, err
	}
	if err := d.root.Symlink("../run", "var/run"); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	// Owners and modes are from controllers/block/internal/volumes/volumeconfig/system_volumes.go.
	return d, errors.Join(
		d.MkdirAll("/etc/ssl/certs"), d.MkdirAll("/var/log/containers"), d.MkdirAll("/var/mnt"),
		d.Own(constants.EtcdDataPath, 0o700, constants.EtcdUserID, constants.EtcdUserID),
		d.Own(constants.KubernetesAuditLogDir, 0o700, constants.KubernetesAPIServerRunUser, constants.KubernetesAPIServerRunGroup),
		unix.Mount("", root, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""),
	)
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mounting %s: %w", target, err)
	}
	return nil
}

func inside(name string) string { return "." + path.Clean("/"+name) }

// Path returns where the host sees a path of the machine.
func (d *Disk) Path(name string) string { return filepath.Join(d.dir, "root", inside(name)) }

// Stat describes a file.
func (d *Disk) Stat(name string) (fs.FileInfo, error) { return d.root.Stat(inside(name)) }

// Read returns a file's content.
func (d *Disk) Read(name string) ([]byte, error) { return d.root.ReadFile(inside(name)) }

// MkdirAll makes a directory that belongs to root, unless it exists.
func (d *Disk) MkdirAll(name string) error { return d.root.MkdirAll(inside(name), 0o755) }

// RemoveAll removes a file or a tree.
func (d *Disk) RemoveAll(name string) error { return d.root.RemoveAll(inside(name)) }

// IsEmpty reports whether a directory is empty or missing.
func (d *Disk) IsEmpty(name string) bool {
	entries, _ := os.ReadDir(d.Path(name))
	return len(entries) == 0
}

// Own makes a directory if need be, and sets its mode and owner.
func (d *Disk) Own(name string, mode fs.FileMode, uid, gid int) error {
	return errors.Join(d.MkdirAll(name), d.root.Chown(inside(name), uid, gid), d.root.Chmod(inside(name), mode))
}

// Write replaces a file in one step. The owner is both its user and its group.
func (d *Disk) Write(name string, content []byte, mode fs.FileMode, owner int) error {
	if err := d.MkdirAll(path.Dir(name)); err != nil {
		return err
	}
	partial := inside(name) + ".partial"
	if err := d.root.WriteFile(partial, content, 0o600); err != nil {
		return err
	}
	if owner != 0 {
		if err := d.root.Chown(partial, owner, owner); err != nil {
			return err
		}
	}
	return errors.Join(d.root.Chmod(partial, mode), d.root.Rename(partial, inside(name)))
}

// Config returns the stored machine config, or nil if there is none.
func (d *Disk) Config() ([]byte, error) {
	data, err := d.Read(configFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// SaveConfig stores the machine config for the next boot.
func (d *Disk) SaveConfig(data []byte) error { return d.Write(configFile, data, 0o600, 0) }

// HasPartition reports whether Wipe knows the label.
func HasPartition(label string) bool {
	_, ok := partitions[label]
	return ok
}

// Wipe empties a partition.
func (d *Disk) Wipe(label string) error {
	mountPoint := partitions[label].mountPoint
	if mountPoint == "" {
		return fmt.Errorf("no partition %q", label)
	}
	entries, err := os.ReadDir(d.Path(mountPoint))
	for _, entry := range entries {
		err = errors.Join(err, d.RemoveAll(path.Join(mountPoint, entry.Name())))
	}
	return err
}

// WipeAll erases the disk, so that the machine never boots again.
func (d *Disk) WipeAll() error {
	err := os.WriteFile(filepath.Join(d.dir, wipedFile), nil, 0o644)
	for label := range partitions {
		err = errors.Join(err, d.Wipe(label))
	}
	return err
}
