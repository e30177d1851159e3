package container

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	initName   = "lab-talos-container"
	hostRoot   = "/.host"
	searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// Init becomes the container's program if Run started this process, and otherwise returns. Call it first in main.
func Init() {
	if os.Args[0] != initName || os.Getpid() != 1 {
		return
	}
	// Capabilities and priority belong to a thread, and exec keeps those of the caller.
	runtime.LockOSThread()
	var spec Spec
	err := json.NewDecoder(os.Stdin).Decode(&spec)
	for _, step := range []func(*Spec) error{enterImage, mountVolumes, dropPrivileges, execute} {
		if err == nil {
			err = step(&spec)
		}
	}
	fmt.Fprintln(os.Stderr, "starting the container:", err)
	os.Exit(128)
}

// enterImage changes root. The host's stays at hostRoot for now, so that mount targets resolve inside the image.
func enterImage(spec *Spec) error {
	for target, source := range spec.Image.Programs {
		spec.Mounts = append(spec.Mounts, Mount{Source: source, Target: target, ReadOnly: true})
	}
	for i, mount := range spec.Mounts {
		source, err := filepath.EvalSymlinks(mount.Source)
		if err != nil {
			return err
		}
		spec.Mounts[i].Source = source
	}
	unix.Umask(0o022)
	if err := unix.Mount("tmpfs", spec.Scratch, "tmpfs", 0, "mode=755"); err != nil {
		return fmt.Errorf("mounting the root: %w", err)
	}
	if err := os.Chdir(spec.Scratch); err != nil {
		return err
	}
	root := "."
	if spec.Image.Base != "" {
		root = "merged"
		if err := errors.Join(
			os.Symlink(spec.Image.Base, "lower"), os.Mkdir("upper", 0o755), os.Mkdir("work", 0o755), os.Mkdir(root, 0o755),
			unix.Mount("overlay", root, "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work"),
		); err != nil {
			return fmt.Errorf("mounting the image: %w", err)
		}
	}
	if err := errors.Join(os.Mkdir(root+hostRoot, 0o700), unix.PivotRoot(root, root+hostRoot)); err != nil {
		return fmt.Errorf("changing root: %w", err)
	}
	err := os.Chdir("/")
	for _, pattern := range spec.Image.Without {
		found, _ := filepath.Glob(pattern)
		for _, name := range found {
			err = errors.Join(err, os.RemoveAll(name))
		}
	}
	for name, content := range spec.Image.Files {
		err = errors.Join(err, os.WriteFile(name, []byte(content), 0o755))
	}
	if spec.Image.User != 0 {
		err = errors.Join(err, os.Chown(spec.Image.WorkingDir, spec.Image.User, spec.Image.User))
	}
	return err
}

func mountVolumes(spec *Spec) error {
	err := errors.Join(
		os.MkdirAll("/proc", 0o755), unix.Mount("proc", "/proc", "proc", 0, ""),
		os.MkdirAll("/dev", 0o755), unix.Mount("tmpfs", "/dev", "tmpfs", 0, "mode=755"),
		os.Mkdir("/dev/shm", 0o755), unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "mode=1777"),
		os.Symlink("/proc/self/fd", "/dev/fd"), os.Symlink("fd/0", "/dev/stdin"),
		os.Symlink("fd/1", "/dev/stdout"), os.Symlink("fd/2", "/dev/stderr"),
		os.MkdirAll("/tmp", 0o755), unix.Chmod("/tmp", 0o1777), os.MkdirAll(spec.WorkingDir, 0o755),
	)
	if err != nil {
		return err
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"} {
		spec.Mounts = append(spec.Mounts, Mount{Source: device, Target: device})
	}
	slices.SortStableFunc(spec.Mounts, func(a, b Mount) int {
		return cmp.Compare(strings.Count(a.Target, "/"), strings.Count(b.Target, "/"))
	})
	for _, mount := range spec.Mounts {
		if err := bind(mount); err != nil {
			return fmt.Errorf("mounting %s: %w", mount.Target, err)
		}
	}
	if err := errors.Join(unix.Unmount(hostRoot, unix.MNT_DETACH), os.Remove(hostRoot)); err != nil || !spec.ReadOnlyRoot {
		return err
	}
	return readOnly("/")
}

func bind(mount Mount) error {
	source := hostRoot + mount.Source
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if link, err := os.Lstat(mount.Target); err == nil && link.Mode()&os.ModeSymlink != 0 && !info.IsDir() {
		_ = os.Remove(mount.Target) // It may dangle, as /etc/resolv.conf often does.
	}
	if _, missing := os.Stat(mount.Target); missing != nil && info.IsDir() {
		err = os.MkdirAll(mount.Target, 0o755)
	} else if missing != nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(mount.Target), 0o755), os.WriteFile(mount.Target, nil, 0o644))
	}
	if err != nil {
		return err
	}
	if err := unix.Mount(source, mount.Target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil || !mount.ReadOnly {
		return err
	}
	return readOnly(mount.Target)
}

func readOnly(target string) error {
	return unix.Mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
}

func dropPrivileges(spec *Spec) error {
	// As runc does, so that the program can open /dev/stdout.
	if err := errors.Join(os.Stdout.Chown(spec.UID, spec.GID), unix.Setpriority(unix.PRIO_PROCESS, 0, niceness(spec))); err != nil {
		return err
	}
	for capability := range unix.CAP_LAST_CAP + 1 {
		if slices.Contains(spec.Capabilities, capability) {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return fmt.Errorf("dropping capabilities: %w", err)
		}
	}
	// A container's soft limit on open files is its hard one, and HAProxy sizes itself by it.
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	files.Cur = files.Max
	return errors.Join(
		syscall.Setrlimit(syscall.RLIMIT_NOFILE, &files), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		syscall.Setgroups(spec.Groups), syscall.Setgid(spec.GID), syscall.Setuid(spec.UID),
	)
}

// niceness adds the image's to the process's own, which the system call reports as 20 minus it.
func niceness(spec *Spec) int {
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	return 20 - priority + spec.Image.Nice
}

func execute(spec *Spec) error {
	if len(spec.Args) == 0 {
		return errors.New("no command specified")
	}
	for _, variable := range slices.Concat([]string{"PATH=" + searchPath}, spec.Image.Env, spec.Env) {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	if err := os.Chdir(spec.WorkingDir); err != nil {
		return err
	}
	program, err := exec.LookPath(spec.Args[0])
	if err != nil {
		return err
	}
	return fmt.Errorf("exec %s: %w", program, syscall.Exec(program, spec.Args, os.Environ()))
}
