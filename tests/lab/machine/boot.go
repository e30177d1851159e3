package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// Boot is the first program of a machine. It reads a Spec from its input, makes the mounts, and becomes the machine.
func Boot() error {
	// Namespaces and system call filters belong to a thread, and pass to the program that this one executes.
	runtime.LockOSThread()
	var spec Spec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return err
	}
	// The copy of the daemon's mounts would keep every other host's network namespace alive.
	if err := unix.Unmount(filepath.Join(spec.LabDir, "netns"), unix.MNT_DETACH); err != nil {
		return err
	}
	if err := wakeLessOften(); err != nil {
		return err
	}
	prepare := prepareSystemd
	if spec.isTalos() {
		prepare = prepareTalos
	}
	args, env, err := prepare(spec)
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", args[0], unix.Exec(args[0], args, slices.Concat(os.Environ(), model.AWSEnvironment, env)))
}

// timerSlack is how late a machine's timers may fire.
const timerSlack = 5 * time.Millisecond

// wakeLessOften lets the kernel gather the timers of this thread and of all that descend from it, and keeps one that wakes
// from interrupting another. A busy Go program wakes every 20 µs, and a few dozen of them spend much of a small host on that.
func wakeLessOften() error {
	return errors.Join(
		unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_BATCH}, 0),
		unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack.Nanoseconds()), 0, 0, 0),
	)
}

func (s Spec) resolvConf() string {
	_, domain, _ := strings.Cut(s.Instance.Hostname, ".")
	return fmt.Sprintf("nameserver %s\nsearch %s\n", s.Resolver, domain)
}

// mountRoot mounts the machine's disk over some read-only layers, the first of them uppermost.
func (s Spec) mountRoot(layers ...string) (root string, err error) {
	root, upper, work := s.path("root"), filepath.Join(s.path("disk"), "root"), filepath.Join(s.path("disk"), "work")
	// A machine that loses power keeps the host's page cache, so syncing would prove nothing and only slow the host.
	// A volatile mount leaves a mark that would refuse the next one.
	if err := errors.Join(os.MkdirAll(root, 0o755), os.MkdirAll(upper, 0o755), os.RemoveAll(work), os.MkdirAll(work, 0o755)); err != nil {
		return "", err
	}
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
	for i := range layers {
		layers[i] = escape(layers[i])
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,volatile", strings.Join(layers, ":"), escape(upper), escape(work))
	if err := unix.Mount("overlay", root, "overlay", 0, options); err != nil {
		return "", fmt.Errorf("mount an overlay in %s, which must not itself be on one: %w", s.LabDir, err)
	}
	return root, nil
}

// writeFiles writes texts to their paths under root.
func writeFiles(root string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(root, name)
		// Removing first keeps a symbolic link in the image from leading to the host's files.
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(path), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// BindResolvConf stores text at path, and makes it the /etc/resolv.conf of the caller's mount namespace.
func BindResolvConf(path, text string) error {
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		return err
	}
	if err := unix.Mount(path, "/etc/resolv.conf", "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount over /etc/resolv.conf: %w", err)
	}
	return nil
}

// FromRoot returns the command line that runs a program of a Debian root on the host, with that root's libraries.
func FromRoot(root, program string) ([]string, error) {
	loaders, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-gnu/ld-linux-*"))
	if len(loaders) == 0 {
		return nil, fmt.Errorf("%s has no dynamic loader: remove it and run `make lab`", root)
	}
	libraries := filepath.Dir(loaders[0])
	return []string{loaders[0], "--library-path", libraries + ":" + libraries + "/systemd", filepath.Join(root, program)}, nil
}
