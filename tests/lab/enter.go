package lab

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
	"github.com/kubetier/pulumi-kubetier/tests/lab/ns"
)

// SystemPath is the PATH of the daemon and of commands in machines.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Env is the deployer's environment: the caller's, with everything that could lead to a real account or cluster
// replaced by the lab's.
func (l *Lab) Env() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "ETCDCTL_") || strings.HasSuffix(name, "_PROXY") ||
			slices.Contains([]string{"PULUMI_ACCESS_TOKEN", "PULUMI_CONFIG_PASSPHRASE_FILE", "PULUMI_STACK"}, name)
	})
	path := []string{l.path("bin"), filepath.Join(l.Checkout, "bin"), filepath.Join(l.Tools(), "bin"), os.Getenv("PATH")}
	return append(env,
		"PATH="+strings.Join(path, ":"),
		DirVariable+"="+l.Dir,
		insideVariable+"="+l.Dir,
		"AWS_ENDPOINT_URL="+model.URL(model.APIIP),
		"AWS_ACCESS_KEY_ID="+model.DeployerKey,
		"AWS_SECRET_ACCESS_KEY=lab",
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
		"PULUMI_HOME="+l.path("pulumi"),
		"PULUMI_BACKEND_URL=file://"+l.path("state"),
		"PULUMI_CONFIG_PASSPHRASE=lab",
		"PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"PULUMI_IGNORE_AMBIENT_PLUGINS=false",
		"PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS=true",
		"CHECKPOINT_DISABLE=1",
		"KUBECONFIG="+l.path("outputs", "kubeconfig"),
		"KUBECACHEDIR="+l.path("kubecache"),
		"TALOSCONFIG="+l.path("outputs", "talosconfig"),
	)
}

// Net is the network namespace of a host: an instance ID, model.Deployer or model.Outside.
func (l *Lab) Net(host string) (ns.Net, error) {
	pid, err := l.PID()
	return ns.Net(fmt.Sprintf("/proc/%d/root%s", pid, control.NetPath(l.Dir, host))), err
}

// Enter starts cmd as the deployer. The caller sets cmd.Env, usually from Env, and waits for cmd.
// A program name without a slash is looked up in the PATH of cmd.Env.
func (l *Lab) Enter(cmd *exec.Cmd) error {
	pid, err := l.PID()
	if err != nil {
		return err
	}
	network, err := l.Net(model.Deployer)
	if err != nil {
		return err
	}
	if cmd.Dir == "" {
		if cmd.Dir, err = os.Getwd(); err != nil {
			return err
		}
	}
	return startIn(cmd, string(network), fmt.Sprintf("/proc/%d/ns/pid", pid), fmt.Sprintf("/proc/%d/ns/mnt", pid))
}

// EnterMachine starts cmd as root in a machine. The caller waits for cmd.
func (l *Lab) EnterMachine(id string, cmd *exec.Cmd) error {
	var leader int
	if err := l.Call("Leader", id, &leader); err != nil {
		return err
	}
	pid, err := l.PID()
	if err != nil {
		return err
	}
	var paths []string
	for _, kind := range []string{"net", "uts", "ipc", "pid", "mnt"} {
		paths = append(paths, fmt.Sprintf("/proc/%d/root/proc/%d/ns/%s", pid, leader, kind))
	}
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + SystemPath, "HOME=/root", "TERM=" + os.Getenv("TERM")}
	return startIn(cmd, paths...)
}

func startIn(cmd *exec.Cmd, namespaces ...string) error {
	var path string
	for _, entry := range cmd.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			path = value
		}
	}
	return ns.Do(func() error {
		// exec.Command looked in the caller's PATH and file system.
		if name := cmd.Args[0]; !strings.Contains(name, "/") {
			cmd.Err = &exec.Error{Name: name, Err: exec.ErrNotFound}
			for _, dir := range filepath.SplitList(path) {
				if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
					cmd.Path, cmd.Err = filepath.Join(dir, name), nil
					break
				}
			}
		}
		return cmd.Start()
	}, namespaces...)
}

// Call calls a method of the daemon's service. A nil reply discards the result.
func (l *Lab) Call(method string, args, reply any) error {
	pid, err := l.PID()
	if err != nil {
		return err
	}
	conn, err := ns.Net(fmt.Sprintf("/proc/%d/ns/net", pid)).Dial(context.Background(), &net.Dialer{}, "tcp4", control.Address)
	if err != nil {
		return err
	}
	client := rpc.NewClient(conn)
	defer func() { _ = client.Close() }()
	return client.Call("Lab."+method, args, reply)
}

// Machines lists all instances, terminated ones too, by name. It waits until the lab has caught up with the AWS API.
func (l *Lab) Machines() (machines []control.Machine, err error) {
	err = l.Call("Machines", control.None{}, &machines)
	return machines, err
}

// Logs returns a machine's console output, which on a systemd machine includes the journal.
func (l *Lab) Logs(id string) (string, error) {
	text, err := os.ReadFile(control.ConsolePath(l.Dir, id))
	return strings.ReplaceAll(string(text), "\r", ""), err
}

// Resolver resolves names as a host does.
func (l *Lab) Resolver(host string) (*net.Resolver, error) {
	machines, err := l.Machines()
	if err != nil {
		return nil, err
	}
	server := model.PublicDNSIP
	if i := slices.IndexFunc(machines, func(m control.Machine) bool { return m.ID == host }); i >= 0 {
		server = machines[i].Resolver
	}
	network, err := l.Net(host)
	if err != nil {
		return nil, err
	}
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, protocol, _ string) (net.Conn, error) {
		return network.Dial(ctx, &net.Dialer{}, protocol, netip.AddrPortFrom(server, 53).String())
	}}, nil
}

// Dial opens a TCP connection from a host, resolving names as that host does.
func (l *Lab) Dial(ctx context.Context, dialer *net.Dialer, host, address string) (conn net.Conn, err error) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	resolver, err := l.Resolver(host)
	if err != nil {
		return nil, err
	}
	ips, err := resolver.LookupNetIP(ctx, "ip4", name)
	if err != nil {
		return nil, err
	}
	network, err := l.Net(host)
	if err != nil {
		return nil, err
	}
	for _, ip := range ips {
		if conn, err = network.Dial(ctx, dialer, "tcp4", net.JoinHostPort(ip.Unmap().String(), port)); err == nil {
			break
		}
	}
	return conn, err
}
