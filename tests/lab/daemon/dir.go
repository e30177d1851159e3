package daemon

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/machine"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// prepareDir makes what the deployer's environment refers to.
func prepareDir(checkout, dir string) error {
	for _, name := range []string{"netns", "bin", "state", "pulumi"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
	}
	return errors.Join(
		linkPrograms(checkout, filepath.Join(dir, "bin")),
		unix.Mount("tmpfs", filepath.Join(dir, "netns"), "tmpfs", 0, ""),
		machine.BindResolvConf(filepath.Join(dir, "resolv.conf"), "nameserver "+model.PublicDNSIP.String()+"\n"),
	)
}

// linkPrograms fills the first directory of the deployer's PATH.
// conda's own directory stays off it, since its python would hide the user's.
func linkPrograms(checkout, bin string) error {
	tools := filepath.Join(checkout, ".tools")
	links := map[string]string{}
	for _, pattern := range []string{"conda/bin/kubectl", "conda/bin/talosctl", "etcd/3.6.*/etcd?tl", "bin/pulumi-language-*"} {
		programs, _ := filepath.Glob(filepath.Join(tools, pattern))
		for _, program := range programs {
			links[filepath.Base(program)] = program
		}
	}
	// Under this name, bin/lab starts the Go host with the flag for a prebuilt program.
	links["pulumi-language-go"] = filepath.Join(checkout, "bin", "lab")
	for name, program := range links {
		if err := os.Symlink(program, filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	// pulumi warns of a language host that is not beside it, and sees through a symbolic link.
	pulumi := filepath.Join(bin, "pulumi")
	if err := os.WriteFile(pulumi, nil, 0o600); err != nil {
		return err
	}
	return unix.Mount(filepath.Join(tools, "bin", "pulumi"), pulumi, "", unix.MS_BIND, "")
}
