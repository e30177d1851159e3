//go:build linux

// Package agent_test runs the parts of the agent that need real etcd programs, on loopback and without a lab.
package agent_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/rebuild"
)

// versions returns the folders of the etcd releases that `make lab` builds, oldest first.
func versions(t *testing.T) []string {
	found, _ := filepath.Glob(filepath.Join(must(filepath.Abs("../../.tools/etcd"))(t), "3.*"))
	if len(found) == 0 {
		t.Fatal("there is no etcd in .tools; run `make lab`")
	}
	return found
}

func newest(t *testing.T) string { return versions(t)[len(versions(t))-1] }

func onEachVersion(t *testing.T, test func(t *testing.T, programs string)) {
	t.Parallel()
	for _, programs := range versions(t) {
		t.Run(filepath.Base(programs), func(t *testing.T) {
			t.Parallel()
			test(t, programs)
		})
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v; want one with %q", err, text)
	}
}

func eventually(t *testing.T, what string, try func(context.Context) error) {
	t.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		err := try(ctx)
		cancel()
		if err == nil {
			return
		} else if time.Now().After(end) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

// folder is short enough for the name of a Unix socket, which t.TempDir is not.
func folder(t *testing.T) string {
	path := must(os.MkdirTemp("", "agent"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(path) })
	return path
}

var hosts atomic.Uint32

// freeAddress uses another loopback address each time, so that no outgoing connection takes the port meanwhile.
func freeAddress(t *testing.T) string {
	n := hosts.Add(1)
	listener := must(net.Listen("tcp", fmt.Sprintf("127.77.%d.%d:0", n/250, n%250+1)))(t)
	check(t, listener.Close())
	return listener.Addr().String()
}

type member struct {
	*clientv3.Client
	t                 *testing.T
	programs, address string
	data              datadir.Dir
	flags             map[string]string
	process           *exec.Cmd
}

func newMember(t *testing.T, programs, name string, flags map[string]string) *member {
	m := &member{t: t, programs: programs, address: freeAddress(t), data: datadir.Dir(filepath.Join(folder(t), "data"))}
	peer := "http://" + freeAddress(t)
	m.flags = map[string]string{
		"name": name, "data-dir": string(m.data), "initial-cluster": name + "=" + peer,
		"listen-client-urls": "http://" + m.address, "advertise-client-urls": "http://" + m.address,
		"listen-peer-urls": peer, "initial-advertise-peer-urls": peer,
		"heartbeat-interval": "30", "election-timeout": "300", "strict-reconfig-check": "false",
	}
	maps.Copy(m.flags, flags)
	t.Cleanup(m.kill)
	return m
}

func (m *member) peerURL() string { return m.flags["listen-peer-urls"] }

func (m *member) command() *exec.Cmd {
	command := exec.Command(filepath.Join(m.programs, "etcd"))
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	for name, value := range m.flags {
		command.Args = append(command.Args, "--"+name+"="+value)
	}
	return command
}

// start returns once the member has caught up with a cluster that has a quorum.
func (m *member) start() *member {
	m.process = m.command()
	check(m.t, m.process.Start())
	eventually(m.t, "etcd to listen", func(context.Context) error {
		probe, err := net.Dial("tcp", m.address)
		if err == nil {
			err = probe.Close()
		}
		return err
	})
	m.Client = must(clientv3.New(clientv3.Config{Endpoints: []string{m.address}, Logger: zap.NewNop()}))(m.t)
	eventually(m.t, "etcd to serve", func(ctx context.Context) error {
		status, err := m.Status(ctx, m.address)
		if err == nil && !status.IsLearner {
			_, err = m.Get(ctx, "any")
		}
		return err
	})
	return m
}

func (m *member) kill() {
	if m.process != nil {
		_ = m.process.Process.Kill()
		_ = m.process.Wait()
		m.process = nil
	}
	if m.Client != nil {
		_ = m.Close()
	}
}

// addLearner starts a second member beside a cluster of one.
func (m *member) addLearner() (*member, uint64) {
	learner := newMember(m.t, m.programs, "b", map[string]string{"initial-cluster-state": "existing"})
	learner.flags["initial-cluster"] += "," + m.flags["initial-cluster"]
	id := must(m.MemberAddAsLearner(m.t.Context(), []string{learner.peerURL()}))(m.t).Member.ID
	return learner.start(), id
}

func (m *member) promote(id uint64) {
	eventually(m.t, "the promotion", func(ctx context.Context) error {
		_, err := m.MemberPromote(ctx, id)
		return err
	})
}

// put writes some keys and returns the last revision.
func (m *member) put(prefix string, count int) (revision int64) {
	for i := range count {
		revision = must(m.Put(m.t.Context(), fmt.Sprint(prefix, i), fmt.Sprint("value of ", prefix, i)))(m.t).Header.Revision
	}
	return revision
}

func (m *member) awaitRevision(revision int64) {
	eventually(m.t, "the member to catch up", func(ctx context.Context) error {
		status, err := m.Status(ctx, m.address)
		if err == nil && status.Header.Revision < revision {
			err = fmt.Errorf("it is at %d of %d", status.Header.Revision, revision)
		}
		return err
	})
}

func (m *member) wantKeys(prefix string, want int64) {
	m.t.Helper()
	if got := must(m.Get(m.t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly()))(m.t).Count; got != want {
		m.t.Errorf("there are %d keys under %q; want %d", got, prefix, want)
	}
}

// workshop has a certificate for etcd's user root, as a machine has.
func (m *member) workshop() rebuild.Workshop {
	own := must(transport.SelfCert(zap.NewNop(), folder(m.t), []string{"127.0.0.1:0"}, 1))(m.t)
	pair := must(tls.LoadX509KeyPair(own.CertFile, own.KeyFile))(m.t)
	pair.Leaf.Subject.CommonName, pair.Leaf.RawSubject, pair.Leaf.ExtKeyUsage = "root", nil, nil
	pair.Certificate[0] = must(x509.CreateCertificate(rand.Reader, pair.Leaf, pair.Leaf, pair.Leaf.PublicKey, pair.PrivateKey))(m.t)
	check(m.t, os.WriteFile(own.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	flags := maps.Clone(m.flags)
	maps.Copy(flags, map[string]string{"cert-file": own.CertFile, "key-file": own.KeyFile, "trusted-ca-file": own.CertFile, "client-cert-auth": "true"})
	client := transport.TLSInfo{CertFile: own.CertFile, KeyFile: own.KeyFile, TrustedCAFile: own.CertFile, ServerName: "127.0.0.1"}
	return rebuild.Workshop{Programs: m.programs, Flags: flags, TLS: client.ClientConfig, Scratch: filepath.Join(filepath.Dir(string(m.data)), "scratch")}
}
