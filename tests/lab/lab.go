// Package lab starts, enters and removes labs: local clouds that run the unchanged components.
//
// A lab is a state directory and a daemon. The daemon is init of its own network, mount and process namespaces,
// which have no route out, so its end is the end of everything in the lab.
package lab

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/cgroup"
)

const (
	// DirVariable names the environment variable that chooses the state directory.
	DirVariable = "KUBETIER_LAB_DIR"
	// insideVariable holds the directory of the lab that a process runs in.
	insideVariable = "KUBETIER_LAB_INSIDE"
	// lockFile marks a directory as a lab's. The daemon holds a lock on it for as long as it lives.
	lockFile = "kubetier-lab.lock"
)

// Lab is a handle on a lab, running or not.
type Lab struct {
	// Checkout is the absolute path of the source tree, which holds bin and .tools.
	Checkout string
	// Dir is the absolute path of the state directory.
	Dir string
	// Example is the path of the program that WriteProject deploys. If it is empty, that is the checkout's bin/example.
	Example string

	tether *os.File
}

// Tools is the directory of the installed tools.
func (l *Lab) Tools() string { return filepath.Join(l.Checkout, ".tools") }

func (l *Lab) path(name ...string) string {
	return filepath.Join(append([]string{l.Dir}, name...)...)
}

// Running reports whether the daemon is alive.
func (l *Lab) Running() bool {
	lock, err := os.Open(l.path(lockFile))
	if err != nil {
		return false
	}
	defer func() { _ = lock.Close() }()
	return unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

// Crashed reports whether the directory holds what a dead daemon left behind.
func (l *Lab) Crashed() bool {
	_, err := os.Stat(l.path("pid"))
	return err == nil && !l.Running()
}

// PID is the daemon's process ID, as the caller sees it.
func (l *Lab) PID() (int, error) {
	if os.Getenv(insideVariable) == l.Dir {
		return 1, nil
	}
	if !l.Running() {
		return 0, fmt.Errorf("no lab is running in %s: start one with `bin/lab up FILE` or `bin/lab start`", l.Dir)
	}
	text, err := os.ReadFile(l.path("pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}

// Start starts the lab unless it is running, after removing what a crashed one left.
// A tethered lab ends with the calling process; any other runs until Down.
func (l *Lab) Start(tethered bool) error {
	if err := l.checkHost(); err != nil {
		return err
	}
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	// Callers that start the same lab at once take turns.
	turn, err := lockPath(l.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = turn.Close() }()
	if l.Running() {
		return nil
	}
	if err := l.clean(); err != nil {
		return err
	}
	if err := os.WriteFile(l.path(lockFile), nil, 0o600); err != nil {
		return err
	}
	return l.spawn(tethered)
}

// spawn starts `lab init` with the lock as descriptor 3, the pipe that it reports readiness on as 4,
// and the tether as its input.
func (l *Lab) spawn(tethered bool) error {
	lock, err := lockPath(l.path(lockFile))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	log, err := os.OpenFile(l.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	ready, report, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = ready.Close() }()

	cmd := exec.Command(filepath.Join(l.Checkout, "bin", "lab"), "internal-init", l.Checkout, l.Dir)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.Env = []string{"PATH=" + SystemPath}
	cmd.ExtraFiles = []*os.File{lock, report}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:       true,
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC,
		Unshareflags: unix.CLONE_NEWNS,
	}
	if tethered {
		held, tether, err := os.Pipe()
		if err != nil {
			return errors.Join(err, report.Close())
		}
		defer func() { _ = held.Close() }()
		cmd.Stdin, l.tether = held, tether
	}
	if err := errors.Join(cmd.Start(), report.Close()); err != nil {
		return fmt.Errorf("the lab needs to create network, mount and process namespaces (in a container, use --privileged): %w", err)
	}
	go func() { _ = cmd.Wait() }()
	if err := os.WriteFile(l.path("pid"), []byte(strconv.Itoa(cmd.Process.Pid)), 0o600); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	if _, err := io.ReadFull(ready, make([]byte, 1)); err != nil {
		text, _ := os.ReadFile(l.LogPath())
		return fmt.Errorf("the lab did not start:\n%s", text)
	}
	return nil
}

// LogPath is the daemon's log, which lists every AWS call that failed.
func (l *Lab) LogPath() string { return l.path("lab.log") }

// Down ends every process of the lab and removes its control groups, disks and stacks.
func (l *Lab) Down() error {
	if os.Getenv(insideVariable) == l.Dir {
		return errors.New("a lab cannot be taken down from inside: leave the `bin/lab exec` command first")
	}
	if l.Running() {
		pid, err := l.PID()
		if err != nil {
			return err
		}
		if err := kill(pid); err != nil {
			return fmt.Errorf("end the lab's daemon, process %d: %w", pid, err)
		}
	}
	if l.tether != nil {
		_ = l.tether.Close()
	}
	if err := l.clean(); err != nil {
		return err
	}
	if err := os.Remove(l.Dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// kill ends an init process and waits for it, which the kernel makes the last of its namespace to go.
func kill(pid int) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	if err := unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
		return err
	}
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 60_000)
		switch {
		case errors.Is(err, unix.EINTR):
		case err == nil && n == 0:
			return errors.New("it is still there after a minute; is a `bin/lab exec` command suspended?")
		default:
			return err
		}
	}
}

// clean empties the directory of a lab that is not running.
func (l *Lab) clean() error {
	entries, err := os.ReadDir(l.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(l.path(lockFile)); err != nil && len(entries) > 0 {
		return fmt.Errorf("%s holds files and is not a lab's directory: set %s to a new or empty one", l.Dir, DirVariable)
	}
	group, err := cgroup.OfLab(l.Dir)
	if err != nil {
		return err
	}
	if err := group.Remove(); err != nil {
		return err
	}
	// The marker goes last, so that an interrupted clean-up can be run again.
	for _, entry := range entries {
		if entry.Name() != lockFile {
			if err := os.RemoveAll(l.path(entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(l.path(lockFile))
}

func lockPath(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (l *Lab) checkHost() error {
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root, to create namespaces, mounts and control groups: run it with sudo")
	}
	if _, err := cgroup.Mount(); err != nil {
		return err
	}
	var missing []string
	for _, path := range []string{"bin/lab", ".tools/bin/pulumi", ".tools/conda/bin/python", ".tools/root/usr/bin/systemd-nspawn", ".tools/root/usr/sbin/nft"} {
		if _, err := os.Stat(filepath.Join(l.Checkout, path)); err != nil {
			missing = append(missing, path)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the lab lacks %s: run `make lab`, which needs Go and a conda client (micromamba, mamba or conda)", strings.Join(missing, ", "))
	}
	return nil
}
