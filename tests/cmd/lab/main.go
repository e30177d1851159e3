// Command lab runs a stack in a local cloud. See docs/lab.md.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/kubetier/pulumi-kubetier/tests/lab"
	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/daemon"
	"github.com/kubetier/pulumi-kubetier/tests/lab/machine"
)

const usage = `Usage: bin/lab COMMAND

  preview FILE [pulumi flags]   preview the example on a file like examples/stack.yaml
  up FILE [pulumi flags]        bring it up; both start the lab if need be
  exec -- COMMAND               run pulumi, kubectl, etcdctl, talosctl or anything else, set up for the stack
  down                          remove every process, namespace, mount and stack of the lab

  start                         start an empty lab, for a program of your own
  machines                      list the machines
  logs [MACHINE]                print a machine's console, or the lab's own log
  shell MACHINE [-- COMMAND]    run a shell or a command in a machine
  power-off|power-on|reboot|freeze|thaw MACHINE
  leftovers                     list the AWS resources that exist
  calls                         list the AWS calls that machines made with their roles

MACHINE is an instance ID or a Name tag. The lab lives in .lab, or in $KUBETIER_LAB_DIR.
`

var errUsage = errors.New("wrong usage")

func main() {
	err := run(os.Args[1:])
	var exit *exec.ExitError
	switch {
	case err == nil:
	case errors.Is(err, errUsage):
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	case errors.As(err, &exit):
		if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			os.Exit(128 + int(status.Signal()))
		}
		os.Exit(exit.ExitCode())
	default:
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if filepath.Base(os.Args[0]) == "pulumi-language-go" {
		args = append([]string{"internal-go-host"}, args...)
	}
	if len(args) == 0 {
		return errUsage
	}
	command, args := args[0], args[1:]
	switch {
	case command == "help" || command == "-h" || command == "--help":
		fmt.Print(usage)
		return nil
	case command == "internal-init" && len(args) == 2:
		return daemon.Init(args[0], args[1])
	case command == "internal-serve" && len(args) == 2:
		return daemon.Serve(args[0], args[1])
	case command == "internal-boot":
		return machine.Boot()
	}

	l, err := locate()
	if err != nil {
		return err
	}
	switch action := control.Action(command); {
	case command == "internal-go-host":
		return goHost(l, args)
	case (command == "preview" || command == "up") && len(args) > 0:
		return deploy(l, command, args[0], args[1:])
	case command == "exec" && len(afterDashes(args)) > 0:
		return execute(l, afterDashes(args))
	case command == "logs" && len(args) <= 1:
		return printLogs(l, args)
	case command == "shell" && len(args) > 0:
		return shell(l, args[0], afterDashes(args[1:]))
	case len(args) == 1 && isAction(action):
		return act(l, action, args[0])
	case len(args) > 0:
	case command == "start":
		return l.Start(false)
	case command == "down":
		return l.Down()
	case command == "machines":
		return printMachines(l)
	case command == "leftovers":
		return printLeftovers(l)
	case command == "calls":
		return printCalls(l)
	}
	return errUsage
}

func afterDashes(args []string) []string {
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
}

// locate finds the checkout from this program's place in its bin directory.
func locate() (*lab.Lab, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	l := &lab.Lab{Checkout: filepath.Dir(filepath.Dir(self))}
	l.Dir = filepath.Join(l.Checkout, ".lab")
	if dir := os.Getenv(lab.DirVariable); dir != "" {
		l.Dir, err = filepath.Abs(dir)
	}
	return l, err
}
