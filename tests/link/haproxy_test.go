package link_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/kubetier/pulumi-kubetier/internal/talos/link"
	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/machine"
)

// How a mock member answers /readyz. A member with no leader does either of the last two.
const (
	ready int32 = iota
	refuses
	hangs
)

// member answers each line on its client port with its own address.
type member struct {
	address        string
	health, checks atomic.Int32
}

func listen(t *testing.T, address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func startMember(t *testing.T, address string) *member {
	m, clients, health := &member{address: address}, listen(t, address+":2379"), listen(t, address+":2381")
	go func() {
		_ = http.Serve(health, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			m.checks.Add(1)
			switch m.health.Load() {
			case refuses:
				w.WriteHeader(http.StatusServiceUnavailable)
			case hangs:
				<-r.Context().Done()
			}
		}))
	}()
	go func() {
		for conn, err := clients.Accept(); err == nil; conn, err = clients.Accept() {
			go func() {
				defer func() { _ = conn.Close() }()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					_, _ = fmt.Fprintln(conn, address)
				}
			}()
		}
	}()
	return m
}

// bench is the lab's HAProxy, with the link's configuration, in front of three mock members.
type bench struct {
	t       *testing.T
	members []*member
	dir     string
	haproxy *exec.Cmd
}

// withBench runs body on a lab's own loopback, where the members' fixed ports are free.
func withBench(t *testing.T, body func(*bench)) {
	t.Parallel()
	labtest.Run(t, func(t *testing.T, _ *labtest.Lab) {
		// The path of a test's own directory is too long for a socket.
		b := &bench{t: t, dir: os.Getenv(lab.DirVariable)}
		for i := range 3 {
			b.members = append(b.members, startMember(t, fmt.Sprint("127.0.0.", 11+i)))
		}
		config := strings.NewReplacer("parse-resolv-conf", "nameserver test "+b.startResolver(), "/tmp/", b.dir+"/", link.SocketDir, b.dir).
			Replace(link.Config(link.Tiers{Main: []string{"etcd.test", "etcd-next.test"}}))
		command, err := machine.FromRoot(filepath.Join(labtest.Checkout(t), ".tools/root/opt/haproxy"), "usr/sbin/haproxy")
		log, logErr := os.Create(filepath.Join(b.dir, "log"))
		if err := errors.Join(err, logErr,
			os.WriteFile(filepath.Join(b.dir, "haproxy.cfg"), []byte(config), 0o600),
			os.WriteFile(filepath.Join(b.dir, "link.lua"), []byte(link.Script()), 0o600)); err != nil {
			t.Fatal(err)
		}
		b.haproxy = exec.CommandContext(t.Context(), command[0], append(command[1:], "-db", "-f", filepath.Join(b.dir, "haproxy.cfg"))...)
		b.haproxy.Stdout, b.haproxy.Stderr = log, log
		if err := b.haproxy.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if _ = b.haproxy.Wait(); t.Failed() {
				t.Log(b.log())
			}
		})
		b.awaitChecks(6)
		body(b)
	})
}

func (b *bench) startResolver() (address string) {
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		b.t.Fatal(err)
	}
	go func() {
		_ = dns.ActivateAndServe(nil, packets, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			for _, m := range b.members {
				header := dns.RR_Header{Name: query.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 5}
				reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: net.ParseIP(m.address)})
			}
			_ = w.WriteMsg(reply)
		}))
	}()
	return packets.LocalAddr().String()
}

func (b *bench) log() string {
	text, _ := os.ReadFile(filepath.Join(b.dir, "log"))
	return string(text)
}

// awaitChecks returns when HAProxy has checked every member n more times. Under its two names, a member is checked four times a second.
func (b *bench) awaitChecks(n int32) {
	var targets []int32
	for _, m := range b.members {
		targets = append(targets, m.checks.Load()+n)
	}
	kubetiertest.Within(b.t, time.Minute, "health checks", func(context.Context) error {
		for i, m := range b.members {
			if m.checks.Load() < targets[i] {
				return fmt.Errorf("%s has had too few", m.address)
			}
		}
		return nil
	})
}

func (b *bench) setHealth(health int32) {
	for _, m := range b.members {
		m.health.Store(health)
	}
}

// client is a connection through the link, as the API server opens one.
type client struct {
	net.Conn
	answers *bufio.Reader
}

func (b *bench) connect(count int) (clients []client) {
	for range count {
		conn, err := net.Dial("unix", filepath.Join(b.dir, "etcd.sock"))
		if err != nil {
			b.t.Fatal(err)
		}
		c := client{conn, bufio.NewReader(conn)}
		_, _ = io.WriteString(c, "CONNECT 127.0.0.1:2379 HTTP/1.1\r\n\r\n")
		if _, err := http.ReadResponse(c.answers, nil); err != nil || c.member() == "" {
			b.t.Fatalf("the link takes no connection: %v", err)
		}
		clients = append(clients, c)
	}
	return clients
}

// member returns the address of the member that answers, or "" if the connection has been cut.
func (c client) member() string {
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(c, "\n")
	line, _ := c.answers.ReadString('\n')
	return strings.TrimSpace(line)
}

func cut(clients []client) (count int) {
	for _, c := range clients {
		if c.member() == "" {
			count++
		}
	}
	return count
}
