package talosnode_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/platform"
)

// The bench is a switch with no way out. Its own address serves metadata, DNS and the cluster endpoint.
const (
	benchAddress = "10.9.0.1"
	endpointName = "api.bench.test"
	insideBench  = "TALOSNODE_BENCH"
	machineName  = "bench-machine"
	exitReboot   = 75
)

var tools, _ = filepath.Abs("../../.tools")

func TestMain(m *testing.M) {
	container.Init()
	if os.Args[0] == machineName && os.Getpid() == 1 {
		os.Exit(runMachine(os.Args[1], os.Args[2]))
	}
	os.Exit(m.Run())
}

func ip(commands ...string) error {
	root := filepath.Join(tools, "root")
	loaders, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu/ld-linux*")
	if len(loaders) == 0 {
		return errors.New("the machine root is not installed: run make lab")
	}
	cmd := exec.Command(loaders[0], "--library-path", filepath.Dir(loaders[0]), root+"/usr/bin/ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, output)
	}
	return nil
}

// runMachine does what the lab does for a machine, once the bench has plugged it in and closed its input.
func runMachine(dir, address string) int {
	_, _ = io.ReadAll(os.Stdin)
	metadata, err := platform.NewIMDS("http://" + benchAddress)
	if err := errors.Join(err, ip("link set lo up", "address add "+address+"/24 dev eth0", "link set eth0 up")); err != nil {
		log.Fatal(err)
	}
	reboot, err := talosnode.Run(context.Background(), talosnode.Options{Version: "v1.12.6", Arch: "arm64", State: dir, Tools: tools, Metadata: metadata})
	if err != nil {
		log.Fatal(err)
	}
	if reboot {
		return exitReboot
	}
	return 0
}

type bench struct {
	t        *testing.T
	machines sync.Map
}

// onBench runs the test again in a network namespace of its own, and there calls run.
func onBench(t *testing.T, run func(*bench)) {
	if testing.Short() || os.Geteuid() != 0 {
		t.Skip("boots machines: needs root, and the tools that make lab installs")
	}
	if os.Getenv(insideBench) == "" {
		t.Parallel()
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), insideBench+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
		must(t, cmd.Run())
		return
	}
	b := &bench{t: t}
	resolvConf := t.TempDir() + "/resolv.conf"
	must(t, os.WriteFile(resolvConf, []byte("nameserver "+benchAddress+"\n"), 0o644))
	must(t, syscall.Mount(resolvConf, "/etc/resolv.conf", "", syscall.MS_BIND, ""))
	must(t, ip("link set lo up", "link add switch address 02:00:00:00:00:01 type bridge", "address add "+benchAddress+"/24 dev switch", "link set switch up"))
	go func() { log.Fatal(http.ListenAndServe(benchAddress+":80", http.HandlerFunc(b.serveMetadata))) }()
	go func() { log.Fatal(dns.ListenAndServe(benchAddress+":53", "udp", dns.HandlerFunc(serveDNS))) }()
	listener, err := net.Listen("tcp", benchAddress+":6443")
	must(t, err)
	go b.balance(listener)
	run(b)
}

func (b *bench) serveMetadata(w http.ResponseWriter, r *http.Request) {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	m, _ := b.machines.Load(address)
	answer := map[string]string{
		"/latest/api/token":             "token",
		"/latest/meta-data/hostname":    m.(*host).name + ".eu-west-1.compute.internal",
		"/latest/meta-data/public-ipv4": strings.Replace(address, "10.9.0.", "203.0.113.", 1),
		"/latest/user-data":             m.(*host).userData,
	}[r.URL.Path]
	if answer == "" {
		http.NotFound(w, r)
	}
	_, _ = io.WriteString(w, answer)
}

func serveDNS(w dns.ResponseWriter, r *dns.Msg) {
	reply := new(dns.Msg).SetReply(r)
	reply.RecursionAvailable = true
	if q := r.Question[0]; q.Qtype == dns.TypeA && strings.HasSuffix(q.Name, ".bench.test.") {
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(benchAddress)}}
	}
	_ = w.WriteMsg(reply)
}

// balance sends each connection to the first machine that takes it.
func (b *bench) balance(listener net.Listener) {
	for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
		go func() {
			defer func() { _ = client.Close() }()
			b.machines.Range(func(address, _ any) bool {
				server, err := net.DialTimeout("tcp", address.(string)+":6443", time.Second)
				if err == nil {
					go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
					_, _ = io.Copy(client, server)
				}
				return err != nil
			})
		}()
	}
}

type host struct {
	name, address, dir, userData string
	boots                        loop.Value[int]
	off                          loop.Value[bool]
}

// start powers a machine on, and boots it again whenever it asks.
func (b *bench) start(number int, userData string) *host {
	h := &host{name: fmt.Sprint("ip-10-9-0-", number), address: fmt.Sprint("10.9.0.", number), dir: b.t.TempDir(), userData: userData}
	b.machines.Store(h.address, h)
	console, err := os.Create(h.dir + "/console")
	must(b.t, err)
	power := loop.Go(context.Background(), func(ctx context.Context) {
		for again := true; again; {
			h.boots.Update(func(n int) int { return n + 1 })
			cmd := exec.CommandContext(ctx, "/proc/self/exe")
			cmd.Args, cmd.Stdout, cmd.Stderr = []string{machineName, h.dir, h.address}, console, console
			cmd.SysProcAttr = &syscall.SysProcAttr{
				Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
			}
			plugged, err := cmd.StdinPipe()
			if err = errors.Join(err, cmd.Start()); err == nil {
				port := fmt.Sprint("port", cmd.Process.Pid)
				err = errors.Join(ip(
					fmt.Sprintf("link add %s type veth peer name eth0 address 02:00:00:00:00:%d netns %d", port, number, cmd.Process.Pid),
					"link set "+port+" master switch up",
				), plugged.Close(), cmd.Wait())
			}
			_, _ = fmt.Fprintln(console, "machine ended:", err)
			again = cmd.ProcessState.ExitCode() == exitReboot
			h.off.Set(err == nil)
		}
	})
	b.t.Cleanup(func() {
		power.Stop()
		if b.t.Failed() || os.Getenv("TALOSNODE_CONSOLE") != "" {
			b.t.Logf("console of %s:\n%s", h.name, h.console())
		}
	})
	return h
}

func (h *host) console() string {
	text, _ := os.ReadFile(h.dir + "/console")
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until the output of try contains want.
func (b *bench) eventually(want string, try func() string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), 4*time.Minute)
	defer cancel()
	var got string
	for live := true; live; live = loop.Sleep(ctx, time.Second) {
		if got = try(); strings.Contains(got, want) {
			b.t.Logf("%s saw %q", time.Now().Format(time.TimeOnly), want)
			return
		}
	}
	b.t.Fatalf("waited for %q; the last output was:\n%s", want, got)
}

func (b *bench) expect(want, got string) {
	b.t.Helper()
	if !strings.Contains(got, want) {
		b.t.Errorf("want %q in:\n%s", want, got)
	}
}

func fetch(url string) string {
	response, err := (&http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}
