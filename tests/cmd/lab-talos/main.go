// Command lab-talos is a Talos machine of the lab. The lab starts it as process 1 of new process, mount and
// host name namespaces. Its output is the console; it exits with 0 to power off and with 75 to reboot.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/platform"
)

const exitReboot = 75

func main() {
	container.Init()
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	reboot, err := run()
	if err != nil {
		log.Fatal("lab-talos: ", err)
	}
	if reboot {
		os.Exit(exitReboot)
	}
}

func run() (reboot bool, err error) {
	var options talosnode.Options
	flag.StringVar(&options.Version, "talos-version", "", "the Talos version of the image, as vX.Y.Z")
	flag.StringVar(&options.Arch, "arch", "amd64", "the architecture that the machine reports: amd64 or arm64")
	flag.StringVar(&options.State, "state", "", "the directory that is the machine's disk")
	flag.StringVar(&options.Tools, "tools", "", "the directory of installed tools")
	flag.Parse()
	if options.Metadata, err = platform.NewIMDS(os.Getenv(platform.EndpointVariable)); err != nil {
		return false, err
	}
	if options.Version == "" || !filepath.IsAbs(options.State) || !filepath.IsAbs(options.Tools) {
		return false, errors.New("give --talos-version, and absolute paths for --state and --tools")
	}
	if os.Getpid() != 1 {
		return false, errors.New("it mounts file systems and sets the host name, so it runs only as process 1 of a lab machine")
	}
	// A signal is the power button.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return talosnode.Run(ctx, options)
}
