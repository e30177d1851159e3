// Command lab-runc is runc on the lab's Talos machines. It keeps a new container away from the host's kernel settings,
// and then runs the real runc.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/kubetier/pulumi-kubetier/tests/lab/kernel"
)

const realRunc = "/usr/libexec/lab/runc"

func main() {
	if i := slices.Index(os.Args, "--bundle"); i >= 0 && i+1 < len(os.Args) {
		if err := rewrite(filepath.Join(os.Args[i+1], "config.json")); err != nil {
			log.Fatal(err)
		}
	}
	log.Fatal(syscall.Exec(realRunc, os.Args, os.Environ()))
}

func rewrite(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var spec specs.Spec
	if err := json.Unmarshal(text, &spec); err != nil {
		return err
	}
	if err := confine(&spec); err != nil {
		return err
	}
	evenShare(filepath.Dir(spec.Linux.CgroupsPath))
	if text, err = json.Marshal(spec); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// evenShare gives a pod's control group the default weight. On a machine of its own a pod that requests little still
// gets processor time, but on a busy lab host the scheduler, at 10m, would starve until its probes killed it.
func evenShare(pod string) {
	if !strings.Contains(pod, "/kubepods/") {
		return
	}
	// A host has one of the two files, by its version of cgroups.
	_ = os.WriteFile(filepath.Join("/sys/fs/cgroup/cpu", pod, "cpu.shares"), []byte("1024"), 0o644)
	_ = os.WriteFile(filepath.Join("/sys/fs/cgroup", pod, "cpu.weight"), []byte("100"), 0o644)
}

func confine(spec *specs.Spec) error {
	// Lowering the score takes CAP_SYS_RESOURCE, and would make the host's own processes the first to be killed.
	spec.Process.OOMScoreAdj = nil
	ownPIDs := slices.ContainsFunc(spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.PIDNamespace })
	for i, mount := range spec.Mounts {
		switch {
		case mount.Type == "sysfs":
			spec.Mounts[i].Options = append(mount.Options, "ro")
		case mount.Type == "proc" && !ownPIDs:
			// The kubelet stops if it cannot set kernel parameters. The machine's /proc has copies in their place.
			spec.Mounts[i] = specs.Mount{Type: "bind", Source: "/proc", Destination: mount.Destination, Options: []string{"rbind"}}
		}
	}
	if !ownPIDs {
		return nil
	}
	shared, err := kernel.SharedParameters()
	spec.Linux.ReadonlyPaths = append(spec.Linux.ReadonlyPaths, shared...)
	spec.Linux.MaskedPaths = append(spec.Linux.MaskedPaths, kernel.Triggers...)
	return err
}
