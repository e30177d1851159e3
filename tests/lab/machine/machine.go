// Package machine boots instances: systemd and cloud-init under systemd-nspawn, or Talos's machined in its container mode.
package machine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/cgroup"
	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
	"github.com/kubetier/pulumi-kubetier/tests/lab/ns"
)

// nspawnReboot is the exit status with which systemd-nspawn asks for a reboot.
const nspawnReboot = 133

// Spec is all that a boot needs.
type Spec struct {
	Checkout, LabDir string
	Instance         model.Instance
	Resolver         netip.Addr
	Group            cgroup.Group
	// RegistryCA is the certificate of the lab's registry, in PEM.
	RegistryCA string
}

func (s Spec) tools() string { return filepath.Join(s.Checkout, ".tools") }
func (s Spec) isTalos() bool { return s.Instance.Image.TalosVersion != "" }
func (s Spec) path(name string) string {
	return filepath.Join(control.MachineDir(s.LabDir, s.Instance.ID), name)
}

// Machine is an instance from power-on to power-off, over any reboots that it asks for.
type Machine struct {
	spec  Spec
	ended chan struct{}

	mu             sync.Mutex
	pid            int
	killed, frozen bool
}

// Start powers a machine on. It calls halted if the machine powers itself off.
func Start(spec Spec, halted func()) (*Machine, error) {
	m := &Machine{spec: spec, ended: make(chan struct{})}
	if err := os.MkdirAll(spec.path("disk"), 0o755); err != nil {
		return nil, err
	}
	cmd, err := m.boot()
	if err != nil {
		return nil, fmt.Errorf("boot %s: %w", spec.Instance.ID, err)
	}
	go func() {
		defer close(m.ended)
		for err == nil {
			err = cmd.Wait()
			// When process 1 of a namespace calls reboot(2), it dies of SIGHUP to restart and of SIGINT to power off.
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() == syscall.SIGHUP || status.ExitStatus() == nspawnReboot {
				cmd, err = m.boot()
			} else if err == nil || status.Signal() == syscall.SIGINT {
				go halted()
				return
			}
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if !m.killed {
			log.Printf("machine: %s crashed: %v", spec.Instance.ID, err)
		}
	}()
	return m, nil
}

// boot starts `lab internal-boot` in the machine's namespaces and control group.
func (m *Machine) boot() (*exec.Cmd, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.killed {
		return nil, errors.New("powered off")
	}
	if err := m.spec.Group.Remove(); err != nil {
		return nil, err
	}
	group, err := m.spec.Group.Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = group.Close() }()
	console, err := os.OpenFile(control.ConsolePath(m.spec.LabDir, m.spec.Instance.ID), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = console.Close() }()
	spec, err := json.Marshal(m.spec)
	if err != nil {
		return nil, err
	}

	cmd := exec.Command("/proc/self/exe", "internal-boot")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(spec), console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, UseCgroupFD: true, CgroupFD: int(group.Fd()), Unshareflags: unix.CLONE_NEWNS}
	if m.spec.isTalos() {
		cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
	}
	if err := ns.Do(cmd.Start, control.NetPath(m.spec.LabDir, m.spec.Instance.ID)); err != nil {
		return nil, err
	}
	m.pid = cmd.Process.Pid
	return cmd, nil
}

// Kill ends every process at once. The disk stays.
func (m *Machine) Kill() error {
	m.mu.Lock()
	m.killed = true
	m.mu.Unlock()
	if err := m.spec.Group.Remove(); err != nil {
		return err
	}
	<-m.ended
	return nil
}

// Freeze suspends or resumes every process.
func (m *Machine) Freeze(frozen bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.frozen = frozen
	return m.spec.Group.Freeze(frozen)
}

// Power is on, off or frozen.
func (m *Machine) Power() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.ended:
		return "off"
	default:
	}
	if m.frozen {
		return "frozen"
	}
	return "on"
}

// Leader returns the process ID of the machine's init.
func (m *Machine) Leader() (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spec.isTalos() {
		return m.pid, nil
	}
	procs, _ := os.ReadFile(filepath.Join(string(m.spec.Group), "payload", "init.scope", "cgroup.procs"))
	first, _, _ := strings.Cut(string(procs), "\n")
	if first == "" {
		return 0, fmt.Errorf("systemd is not running in %s", m.spec.Instance.ID)
	}
	return strconv.Atoi(first)
}

// RemoveDisk deletes the disk of a machine that is off. Its console log stays.
func RemoveDisk(labDir, id string) error {
	return os.RemoveAll(filepath.Join(control.MachineDir(labDir, id), "disk"))
}
