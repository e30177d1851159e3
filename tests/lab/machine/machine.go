// Package machine boots instances: systemd and cloud-init under systemd-nspawn, or the Talos stand-in.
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

// The exit statuses with which the two kinds of machine ask for a reboot.
const (
	talosReboot  = 75
	nspawnReboot = 133
)

// Spec is all that a boot needs.
type Spec struct {
	Checkout, LabDir string
	Instance         model.Instance
	Resolver         netip.Addr
}

func (s Spec) tools() string { return filepath.Join(s.Checkout, ".tools") }
func (s Spec) isTalos() bool { return s.Instance.Image.TalosVersion != "" }
func (s Spec) path(name string) string {
	return filepath.Join(control.MachineDir(s.LabDir, s.Instance.ID), name)
}

// Machine is an instance from power-on to power-off, over any reboots that it asks for.
type Machine struct {
	spec  Spec
	group cgroup.Group
	ended chan struct{}

	mu             sync.Mutex
	pid            int
	killed, frozen bool
}

// Start powers a machine on. It calls halted if the machine powers itself off.
func Start(spec Spec, group cgroup.Group, halted func()) (*Machine, error) {
	m := &Machine{spec: spec, group: group, ended: make(chan struct{})}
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
			if code := cmd.ProcessState.ExitCode(); code == talosReboot || code == nspawnReboot {
				cmd, err = m.boot()
			} else if err == nil {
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
	if err := m.group.Remove(); err != nil {
		return nil, err
	}
	group, err := m.group.Open()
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
	if err := m.group.Remove(); err != nil {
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
	return m.group.Freeze(frozen)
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
	procs, _ := os.ReadFile(filepath.Join(string(m.group), "payload", "init.scope", "cgroup.procs"))
	first, _, _ := strings.Cut(string(procs), "\n")
	if first == "" {
		return 0, fmt.Errorf("systemd is not running in %s", m.spec.Instance.ID)
	}
	return strconv.Atoi(first)
}

// RemoveDisk deletes the disk of a machine that is off. Its console log stays.
func RemoveDisk(labDir, id string) error {
	spec := Spec{LabDir: labDir, Instance: model.Instance{ID: id}}
	return errors.Join(os.RemoveAll(spec.path("disk")), os.RemoveAll(spec.path("work")))
}
