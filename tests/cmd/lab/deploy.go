package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab"
)

// deploy runs `pulumi preview` or `pulumi up` on a stack file.
func deploy(l *lab.Lab, verb, file string, flags []string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var missing []string
	for _, path := range []string{
		"bin/example", "bin/pulumi-resource-kubetier", "bin/kubetier-agent-linux-" + runtime.GOARCH,
		".tools/talos/root/usr/sbin/init", ".tools/bin/pulumi-language-go",
		".tools/bin/pulumi-resource-aws", ".tools/bin/pulumi-resource-tls", ".tools/bin/pulumi-resource-talos",
	} {
		if _, err := os.Stat(filepath.Join(l.Checkout, path)); err != nil {
			missing = append(missing, path)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the lab lacks %s: run `make lab`", strings.Join(missing, ", "))
	}
	if err := l.CheckVersions(text); err != nil && verb == "up" {
		return fmt.Errorf("%s: %w", file, err)
	} else if err != nil {
		// A preview boots nothing.
		fmt.Fprintf(os.Stderr, "lab: `up` will refuse %s: %v\n", file, err)
	}
	if err := l.Start(false); err != nil {
		return err
	}
	if err := l.WriteProject(text); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if _, err := os.Stat(checkpointPath(l)); err != nil {
		if _, err := pulumiOutput(l, "stack", "select", "--create", lab.Stack); err != nil {
			return err
		}
	}
	args := []string{"--cwd", l.ProjectDir(), verb, "--stack", lab.Stack}
	if verb == "up" {
		// Nothing in a lab is worth a prompt.
		args = append(args, "--yes")
	}
	cmd := exec.Command("pulumi", append(args, flags...)...)
	cmd.Env = l.Env()
	defer l.ReportLacks(os.Stderr)()
	return attached(cmd, l.Enter)
}

// pulumiOutput runs pulumi in the lab's project, and returns what it prints.
func pulumiOutput(l *lab.Lab, args ...string) ([]byte, error) {
	var stdout, stderr strings.Builder
	cmd := exec.Command("pulumi", args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = l.ProjectDir(), l.Env(), &stdout, &stderr
	err := l.Enter(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return nil, fmt.Errorf("pulumi %s: %v\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return []byte(stdout.String()), nil
}

// attached runs a command on this program's terminal, and passes signals on to it.
func attached(cmd *exec.Cmd, start func(*exec.Cmd) error) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	if err := start(cmd); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			// The terminal has sent its Ctrl-C to the command too, and a second one makes pulumi abort.
			if received == syscall.SIGINT && inForeground() {
				continue
			}
			if err := cmd.Process.Signal(received); errors.Is(err, os.ErrProcessDone) {
				return
			}
		}
	}()
	return cmd.Wait()
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = tty.Close() }()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
