package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/kubetier/pulumi-kubetier/tests/lab"
)

// pulumiShim sends pulumi to the lab's project, unless it is run in a project other than the checkout's.
const pulumiShim = `#!/bin/sh
dir=$(pwd -P)
while [ -n "$dir" ] && [ ! -e "$dir/Pulumi.yaml" ]; do dir=${dir%/*}; done
if [ -d "$KUBETIER_LAB_DIR/project" ] && { [ -z "$dir" ] || [ "$dir" = "$KUBETIER_CHECKOUT" ]; }; then
  set -- --cwd "$KUBETIER_LAB_DIR/project" "$@"
fi
exec "$KUBETIER_LAB_DIR/bin/pulumi" "$@"
`

// outputs are the example's stack outputs that set up clients.
type outputs struct {
	Kubeconfig, Talosconfig                   string
	EtcdEndpoints                             []string
	EtcdCaCert, EtcdClientCert, EtcdClientKey string
}

// execute runs a command as the deployer, with clients set up from the stack's outputs.
func execute(l *lab.Lab, args []string) error {
	if _, err := l.PID(); err != nil {
		return err
	}
	out, err := readOutputs(l)
	if err != nil {
		return err
	}
	dir := filepath.Join(l.Dir, "outputs")
	for name, text := range map[string]string{
		"kubeconfig": out.Kubeconfig, "talosconfig": out.Talosconfig, "bin/pulumi": pulumiShim,
		"etcd-ca.pem": out.EtcdCaCert, "etcd-cert.pem": out.EtcdClientCert, "etcd-key.pem": out.EtcdClientKey,
	} {
		if err := replaceFile(filepath.Join(dir, name), text); err != nil {
			return err
		}
	}
	cmd := exec.Command(args[0], args[1:]...)
	for _, entry := range l.Env() {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			entry = "PATH=" + filepath.Join(dir, "bin") + ":" + path
		}
		cmd.Env = append(cmd.Env, entry)
	}
	cmd.Env = append(cmd.Env, "KUBETIER_CHECKOUT="+l.Checkout)
	if len(out.EtcdEndpoints) > 0 {
		for flag, value := range map[string]string{
			"endpoints": strings.Join(out.EtcdEndpoints, ","), "cacert": dir + "/etcd-ca.pem",
			"cert": dir + "/etcd-cert.pem", "key": dir + "/etcd-key.pem",
		} {
			// etcdctl refuses a flag that the environment sets too.
			if !hasFlag(args, flag) {
				cmd.Env = append(cmd.Env, "ETCDCTL_"+strings.ToUpper(flag)+"="+value)
			}
		}
	}
	defer l.ReportLacks(os.Stderr)()
	return attached(cmd, l.Enter)
}

func hasFlag(args []string, flag string) bool {
	for _, arg := range args[1:] {
		if name, _, _ := strings.Cut(arg, "="); name == "--"+flag {
			return filepath.Base(args[0]) == "etcdctl"
		}
	}
	return false
}

func checkpointPath(l *lab.Lab) string {
	return filepath.Join(l.Dir, "state", ".pulumi", "stacks", lab.Project, lab.Stack+".json")
}

// readOutputs asks pulumi only if the stack has changed since it last did.
func readOutputs(l *lab.Lab) (out outputs, err error) {
	checkpoint, err := os.Stat(checkpointPath(l))
	if _, projectErr := os.Stat(l.ProjectDir()); errors.Join(err, projectErr) != nil {
		return out, nil
	}
	cache := filepath.Join(l.Dir, "outputs", "outputs.json")
	if cached, err := os.Stat(cache); err != nil || !cached.ModTime().Equal(checkpoint.ModTime()) {
		text, err := pulumiOutput(l, "stack", "output", "--stack", lab.Stack, "--json", "--show-secrets")
		if err != nil {
			return out, err
		}
		if err := errors.Join(replaceFile(cache, string(text)), os.Chtimes(cache, checkpoint.ModTime(), checkpoint.ModTime())); err != nil {
			return out, err
		}
	}
	text, err := os.ReadFile(cache)
	if err != nil {
		return out, err
	}
	err = json.Unmarshal(text, &out)
	return out, err
}

// replaceFile writes a file so that a command that is already running never reads half of it.
func replaceFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	if _, err = file.WriteString(text); err == nil && strings.HasPrefix(text, "#!") {
		err = file.Chmod(0o700)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
