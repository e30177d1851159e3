// Package kernel names the parts of /proc through which a lab machine could change its host.
package kernel

import (
	"os"
	"path/filepath"
)

// SharedParameters returns the directories of kernel parameters that no namespace of a machine holds.
// That is all but net, which belongs to the machine's network namespace.
func SharedParameters() (dirs []string, err error) {
	entries, err := os.ReadDir("/proc/sys")
	for _, entry := range entries {
		if entry.Name() != "net" {
			dirs = append(dirs, filepath.Join("/proc/sys", entry.Name()))
		}
	}
	return dirs, err
}

// Triggers are the files that act on the host's kernel when they are written or read.
var Triggers = []string{"/proc/sysrq-trigger", "/proc/kmsg"}
