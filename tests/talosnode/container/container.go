// Package container runs a real program as a container runtime would: as process 1 of its own
// namespace, as its own user, seeing only its image and its mounts, on the machine's network.
package container

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Mount shows a host path inside a container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Spec describes a container.
type Spec struct {
	Image        Image
	Args, Env    []string
	WorkingDir   string
	Mounts       []Mount
	ReadOnlyRoot bool
	UID, GID     int
	Groups       []int
	// Capabilities are those that root keeps. Other users have none.
	Capabilities []int
	// Scratch is any existing host directory; the container mounts over it in private.
	Scratch string
	// Log is the host file that takes the output.
	Log string
}

// Run runs a container to its end. When ctx ends, the program gets its image's stop signal, and
// is killed after grace. A failure carries the last lines of the output.
func Run(ctx context.Context, spec Spec, grace time.Duration) error {
	encoded, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	output, err := os.OpenFile(spec.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = []string{initName}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(encoded), output, output
	cmd.Env = []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC, Setsid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(spec.Image.StopSignal) }
	cmd.WaitDelay = max(grace, time.Second)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w\n%s", err, tail(spec.Log))
	}
	return nil
}

func tail(name string) []byte {
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	end := make([]byte, 2000)
	n, _ := file.ReadAt(end, max(0, info.Size()-int64(len(end))))
	lines := bytes.Split(bytes.TrimSpace(end[:n]), []byte("\n"))
	return bytes.Join(lines[max(0, len(lines)-5):], []byte("\n"))
}
