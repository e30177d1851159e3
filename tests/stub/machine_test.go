// Package stub_test runs the stub from a machine's user data on a loopback address, with the deployer's client and the
// agent's update package.
package stub_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/aws/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
)

// The lab's machines have an older Python than this one, whose checks of certificates are the stricter.
const python = "../../.tools/conda/bin/python"

// A trial is short only where a test waits for its end.
const shortTrial, longTrial = 2, 600

// agent is the program in the testdata of the update package.
var agent []byte

func TestMain(m *testing.M) {
	folder := must(os.MkdirTemp("", "agent"))
	build := exec.Command("go", "-C", "../../internal/etcd/agent/update/testdata/agent", "build", "-ldflags=-s", "-o", folder)
	if output, err := build.CombinedOutput(); err != nil {
		panic(string(output))
	}
	agent = must(os.ReadFile(filepath.Join(folder, "agent")))
	check(os.RemoveAll(folder))
	m.Run()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func program(data []byte) client.Program {
	return client.Program{Build: fmt.Sprintf("%x", sha256.Sum256(data)), Data: data}
}

// build returns a working agent, which differs for each name.
func build(name string) client.Program { return program([]byte(string(agent) + name)) }

func script(text string) client.Program { return program([]byte("#!/bin/sh\n" + text + "\n")) }

// newAuthority returns a CA like the one that a tier has the tls provider make.
func newAuthority() client.Authority {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kubetier etcd peer CA"}, NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().AddDate(30, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	cert := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return client.Authority{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))})),
	}
}

type machine struct {
	t            *testing.T
	root, host   string
	ca           client.Authority
	dialer       *client.Dialer
	trialSeconds atomic.Int64
	// group is the process group of the running unit.
	group atomic.Int64
}

// boot starts a machine that has no agent, and waits for its stub.
func boot(t *testing.T) *machine {
	t.Parallel()
	// The path of a Unix socket is too short for t.TempDir.
	m := &machine{t: t, root: must(os.MkdirTemp("", "stub")), ca: newAuthority()}
	m.host = fmt.Sprintf("127.%d.%d.%d", 1+mathrand.N(250), mathrand.N(250), 1+mathrand.N(250))
	m.dialer = must(client.NewDialer(client.Credentials{Client: newAuthority(), Peer: m.ca}))
	m.trialSeconds.Store(longTrial)
	check(os.Mkdir(m.path("opt"), 0o755))
	check(os.WriteFile(m.path("ca.pem"), []byte(m.ca.Cert), 0o644))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for t.Context().Err() == nil {
			m.runUnit()
		}
	}()
	t.Cleanup(func() {
		<-stopped
		check(os.RemoveAll(m.root))
	})
	m.awaitStub()
	return m
}

// runUnit runs the stub as systemd does, which ends all of a unit's processes once the main one has exited.
func (m *machine) runUnit() {
	stub := exec.CommandContext(m.t.Context(), must(filepath.Abs(python)), "-I", must(filepath.Abs("../../internal/etcd/boot/stub.py")),
		m.path("opt"), m.path("ca.pem"), m.path("etcd"), m.host, strconv.Itoa(firewall.EtcdAgentPort), fmt.Sprint(m.trialSeconds.Load()))
	stub.Dir, stub.SysProcAttr = m.root, &syscall.SysProcAttr{Setpgid: true}
	if err := stub.Start(); errors.Is(err, context.Canceled) {
		return
	} else if err != nil {
		panic(fmt.Errorf("%w; `make tools` installs Python", err))
	}
	m.group.Store(int64(stub.Process.Pid))
	_ = stub.Wait()
	_ = syscall.Kill(-stub.Process.Pid, syscall.SIGKILL)
}

func (m *machine) cutPower() { check(syscall.Kill(-int(m.group.Load()), syscall.SIGKILL)) }

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

func (m *machine) dial() net.Conn {
	conn := must(net.Dial("tcp", net.JoinHostPort(m.host, strconv.Itoa(firewall.EtcdAgentPort))))
	m.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (m *machine) send(p client.Program) error {
	ctx, cancel := context.WithTimeout(m.t.Context(), 20*time.Second)
	defer cancel()
	return m.dialer.InstallAgent(ctx, m.host, func(string) (client.Program, error) { return p, nil })
}

// order gives the agent an order, and returns its answer or the error.
func (m *machine) order(words ...any) string {
	conn, err := net.Dial("unix", m.path("socket"))
	if err != nil {
		return err.Error()
	}
	defer func() { _ = conn.Close() }()
	_, _ = fmt.Fprintln(conn, words...)
	answer, _ := io.ReadAll(conn)
	return strings.TrimSpace(string(answer))
}

func (m *machine) update(p client.Program) string {
	check(os.WriteFile(m.path("sent"), p.Data, 0o644))
	return m.order("install", p.Build, m.path("sent"))
}

// await waits until get returns want.
func (m *machine) await(want string, get func() string) {
	m.t.Helper()
	deadline := time.After(time.Minute)
	for got := get(); got != want; got = get() {
		select {
		case <-deadline:
			m.t.Fatalf("got %q, want %q", got, want)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (m *machine) awaitStub() {
	m.t.Helper()
	m.await(client.ErrNoAgent.Error(), func() string {
		_, err := m.dialer.Agent(m.t.Context(), m.host)
		return fmt.Sprint(err)
	})
}

// awaitAgent waits for a build to run and to report a failure, which may be empty.
func (m *machine) awaitAgent(p client.Program, failure string) {
	m.t.Helper()
	m.await(strings.TrimSpace(p.Build+" "+failure), func() string { return m.order("status") })
}

// bootWith returns a machine whose agent is confirmed.
func bootWith(t *testing.T, p client.Program) *machine {
	m := boot(t)
	check(m.send(p))
	m.await(p.Build, func() string { return m.order("confirm") })
	return m
}

// files lists the agent's folder.
func (m *machine) files() string {
	var list []string
	for _, entry := range must(os.ReadDir(m.path("opt"))) {
		list = append(list, fmt.Sprint(entry.Name(), " ", must(entry.Info()).Mode()))
	}
	return strings.Join(list, ", ")
}

// pythons counts the processes that run the stub.
func (m *machine) pythons() string {
	count := 0
	for _, path := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if command, _ := os.ReadFile(path); strings.Contains(string(command), m.path("ca.pem")) {
			count++
		}
	}
	return strconv.Itoa(count)
}
