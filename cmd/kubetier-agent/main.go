//go:build linux

// Command kubetier-agent runs on each etcd machine. `serve` is the agent, and `launch` is how systemd starts etcd.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/version"
)

func main() {
	err := errors.New("usage: kubetier-agent serve|launch")
	switch strings.Join(os.Args[1:], " ") {
	case "serve":
		err = agent.Serve(context.Background(), version.Version)
	case "launch":
		err = agent.Launch()
	}
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, err)
	if errors.Is(err, agent.ErrNothingToRun) {
		os.Exit(agent.NothingToRunStatus)
	}
	os.Exit(1)
}
