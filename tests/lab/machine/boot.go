package machine

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// awsEnvironment points a machine's programs at the lab's services.
var awsEnvironment = []string{
	"AWS_ENDPOINT_URL=" + model.URL(model.APIIP),
	"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + model.URL(model.MetadataIP),
}

// Boot is the first program of a machine. It reads a Spec from its input, makes the mounts, and becomes the machine.
func Boot() error {
	var spec Spec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return err
	}
	// The copy of the daemon's mounts would keep every other host's network namespace alive.
	if err := unix.Unmount(filepath.Join(spec.LabDir, "netns"), unix.MNT_DETACH); err != nil {
		return err
	}
	prepare := prepareSystemd
	if spec.isTalos() {
		prepare = prepareTalos
	}
	args, err := prepare(spec)
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", args[0], unix.Exec(args[0], args, append(os.Environ(), awsEnvironment...)))
}

func (s Spec) resolvConf() string {
	_, domain, _ := strings.Cut(s.Instance.Hostname, ".")
	return fmt.Sprintf("nameserver %s\nsearch %s\n", s.Resolver, domain)
}

func prepareTalos(s Spec) ([]string, error) {
	if err := unix.Mount("proc", "/proc", "proc", 0, ""); err != nil {
		return nil, err
	}
	if err := BindResolvConf(s.path("resolv.conf"), s.resolvConf()); err != nil {
		return nil, err
	}
	image := s.Instance.Image
	return []string{
		filepath.Join(s.Checkout, "bin", "lab-talos"),
		"--talos-version", image.TalosVersion, "--arch", image.Arch, "--state", s.path("disk"), "--tools", s.tools(),
	}, nil
}

// BindResolvConf stores text at path, and makes it the /etc/resolv.conf of the caller's mount namespace.
func BindResolvConf(path, text string) error {
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		return err
	}
	if err := unix.Mount(path, "/etc/resolv.conf", "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount over /etc/resolv.conf: %w", err)
	}
	return nil
}

// FromRoot returns the command line that runs a program of the machine image on the host, with the image's libraries.
func FromRoot(tools, program string) ([]string, error) {
	root := filepath.Join(tools, "root")
	loaders, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-gnu/ld-linux-*"))
	if len(loaders) == 0 {
		return nil, fmt.Errorf("%s has no dynamic loader: remove it and run `make lab`", root)
	}
	libraries := filepath.Dir(loaders[0])
	return []string{loaders[0], "--library-path", libraries + ":" + libraries + "/systemd", filepath.Join(root, program)}, nil
}
