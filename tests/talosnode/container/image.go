package container

import (
	"debug/elf"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// Image stands for a container image, made from the lab's tools.
type Image struct {
	// Base is a root file system to start from; without one the image holds only Programs.
	Base string
	// Programs maps a path in the image to the host's file.
	Programs map[string]string
	// Without lists patterns of files in Base that the real image does not have.
	Without []string
	// Files are small executables or settings that the real image has.
	Files map[string]string

	Entrypoint, Command []string
	// User is the default user and group. NamedUser says that the real image gives it by name.
	User       int
	NamedUser  bool
	WorkingDir string
	StopSignal syscall.Signal
	// Env and Nice keep the programs cheap on a small host.
	Env  []string
	Nice int
}

// Reference splits an image reference into the last part of its name, and its tag.
// The registry is ignored, so that mirrors work.
func Reference(ref string) (name, tag string) {
	ref, _, _ = strings.Cut(ref, "@")
	name, tag, _ = strings.Cut(path.Base(ref), ":")
	return name, tag
}

// CloudController is the name of the AWS cloud controller's image.
const CloudController = "cloud-controller-manager"

// Pull finds the programs for an image reference among the tools.
func Pull(tools, ref string) (Image, error) {
	name, tag := Reference(ref)
	version := strings.TrimPrefix(tag, "v")
	var binary string
	image := Image{StopSignal: syscall.SIGTERM, WorkingDir: "/", Env: []string{"GOMAXPROCS=1", "GOGC=200"}}
	switch name {
	case "haproxy":
		return haproxy(tools), nil
	case CloudController:
		binary, image.Entrypoint = filepath.Join(tools, "bin", "aws-"+name), []string{name}
		// The lab's AWS is not at the addresses that the SDK knows.
		for _, variable := range []string{"AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"} {
			image.Env = append(image.Env, variable+"="+os.Getenv(variable))
		}
	case "etcd":
		binary = etcdBinary(tools, version)
	case "kube-controller-manager", "kube-scheduler":
		image.Nice = 5
		fallthrough
	case "kube-apiserver":
		binary = filepath.Join(tools, "kubernetes", version, "bin", name)
		if found, _ := filepath.Glob(filepath.Join(tools, "conda/conda-meta/kubernetes-server-"+version+"-*.json")); len(found) > 0 {
			binary = filepath.Join(tools, "conda/bin", name)
		}
	}
	if _, err := os.Stat(binary); err != nil || version == tag {
		return Image{}, fmt.Errorf("failed to pull image %q: the lab has no program for it", ref)
	}
	image.Programs = map[string]string{"/usr/local/bin/" + name: binary}
	return image, addLoader(image.Programs, binary)
}

// addLoader lends the host's dynamic loader, and the libraries beside it, to a build that asks for one, as conda's do.
func addLoader(programs map[string]string, binary string) error {
	file, err := elf.Open(binary)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	section := file.Section(".interp")
	if section == nil {
		return nil
	}
	name, err := section.Data()
	if err != nil {
		return err
	}
	loader := strings.TrimRight(string(name), "\x00")
	actual, err := filepath.EvalSymlinks(loader)
	programs[loader], programs[filepath.Dir(actual)] = actual, filepath.Dir(actual)
	return err
}

// etcdBinary settles for another patch release, because Talos's default version is not one that the lab builds.
func etcdBinary(tools, version string) string {
	for _, pattern := range []string{version, strings.TrimSuffix(version, path.Ext(version)) + ".*"} {
		if found, _ := filepath.Glob(filepath.Join(tools, "etcd", pattern, "etcd")); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	return ""
}

// haproxy follows the Dockerfile and entry point in docker-library/haproxy.
func haproxy(tools string) Image {
	root := filepath.Join(tools, "root")
	return Image{
		Base:     root,
		Programs: map[string]string{"/usr/local/sbin/haproxy": filepath.Join(root, "usr/sbin/haproxy")},
		Without: []string{
			"/usr/sbin/haproxy", "/etc/haproxy", "/run/*", "/var/lib/haproxy/*",
			"/usr/bin/python*", "/usr/bin/curl", "/usr/bin/jq", "/usr/*bin/ip", "/usr/bin/ss", "/usr/sbin/nft",
		},
		Files: map[string]string{
			"/etc/passwd": "root:x:0:0::/root:/bin/sh\nhaproxy:x:99:99::/var/lib/haproxy:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
			"/etc/group":  "root:x:0:\nhaproxy:x:99:\nnogroup:x:65534:\n",
			"/usr/local/bin/docker-entrypoint.sh": `#!/bin/sh
case $1 in
-*) exec haproxy -W -db "$@" ;;
haproxy) shift; exec haproxy -W -db "$@" ;;
esac
exec "$@"
`,
		},
		Entrypoint: []string{"docker-entrypoint.sh"},
		Command:    []string{"haproxy", "-f", "/usr/local/etc/haproxy/haproxy.cfg"},
		User:       99, NamedUser: true, WorkingDir: "/var/lib/haproxy", StopSignal: syscall.SIGUSR1,
	}
}
