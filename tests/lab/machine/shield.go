package machine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/kernel"
)

// fakesDir holds the files that a Talos machine sees in place of the kernel's.
const fakesDir = "/run/lab"

// shieldParameters mounts plain copies over the host's kernel parameters. Talos and the kubelet set several,
// and a machine config can set any.
func shieldParameters() error {
	dirs, err := kernel.SharedParameters()
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			fake := filepath.Join(fakesDir, path)
			if err != nil {
				return err
			} else if entry.IsDir() {
				return os.MkdirAll(fake, 0o755)
			}
			value, _ := os.ReadFile(path) // Some can only be written.
			return os.WriteFile(fake, value, 0o644)
		})
		if err := errors.Join(err, unix.Mount(filepath.Join(fakesDir, dir), dir, "", unix.MS_BIND, "")); err != nil {
			return err
		}
	}
	for _, path := range kernel.Triggers {
		if err := unix.Mount(os.DevNull, path, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return nil
}

// answeredCalls are the system calls that never reach the kernel, with the error that each gets.
var answeredCalls = map[uint32]unix.Errno{
	// These would change the host.
	unix.SYS_INIT_MODULE: unix.EPERM, unix.SYS_FINIT_MODULE: unix.EPERM, unix.SYS_DELETE_MODULE: unix.EPERM,
	unix.SYS_CLOCK_SETTIME: unix.EPERM, unix.SYS_SETTIMEOFDAY: unix.EPERM, unix.SYS_CLOCK_ADJTIME: unix.EPERM, unix.SYS_ADJTIMEX: unix.EPERM,
	unix.SYS_KEXEC_LOAD: unix.EPERM, unix.SYS_KEXEC_FILE_LOAD: unix.EPERM, unix.SYS_SWAPON: unix.EPERM, unix.SYS_SWAPOFF: unix.EPERM,
	// A machine that loses power keeps the host's page cache, so syncing would prove nothing and only slow the host.
	unix.SYS_FSYNC: 0, unix.SYS_FDATASYNC: 0, unix.SYS_SYNC: 0, unix.SYS_SYNCFS: 0,
}

// filterSystemCalls applies answeredCalls to the calling thread and all that it starts. It guards against accidents:
// a privileged pod that wants to reach the host can.
func filterSystemCalls() error {
	const ret = unix.BPF_RET | unix.BPF_K
	// The call's number is the first word of what a filter sees.
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for call, errno := range answeredCalls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_ERRNO | uint32(errno)})
	}
	filter = append(filter, unix.SockFilter{Code: ret, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
