//go:build linux

package rebuild

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// backgroundNiceness is added to that of the agent.
const backgroundNiceness = 5

// start starts a program, and lowers its priority if the workshop works in the background.
func (w Workshop) start(command *exec.Cmd) error {
	if !w.Background {
		return command.Start()
	}
	// On Linux each thread has its own priority. That of a process group reaches all threads that have started by then.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return err
	}
	// These calls fail if the program has already ended, which Wait reports. getpriority returns 20 minus the niceness.
	if own, err := syscall.Getpriority(syscall.PRIO_PROCESS, 0); err == nil {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, command.Process.Pid, 20-own+backgroundNiceness)
	}
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", command.Process.Pid), []byte("1000"), 0)
	return nil
}
