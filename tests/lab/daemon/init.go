package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The descriptors that lab.Start passes on.
const (
	lockFD  = 3
	readyFD = 4
)

// Init is process 1 of a lab. It starts Serve as a process of its own, because reaping orphans would take exit
// statuses from os/exec. It returns, and so ends the lab, when that process exits or the tether on its input breaks.
func Init(checkout, dir string) error {
	if os.Getpid() != 1 {
		return errors.New("only `lab start` may run this command")
	}
	unix.Umask(0o022)
	unix.CloseOnExec(lockFD)
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	server, err := syscall.ForkExec("/proc/self/exe", []string{"lab", "internal-serve", checkout, dir},
		&syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2, ^uintptr(0), readyFD}})
	if err != nil {
		return err
	}
	if err := unix.Close(readyFD); err != nil {
		return err
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(0)
		}()
	}
	for {
		pid, err := unix.Wait4(-1, nil, 0, nil)
		if pid == server || err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
