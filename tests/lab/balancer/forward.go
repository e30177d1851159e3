package balancer

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/fabric"
)

// connectTimeout is how long a client waits for a target that does not answer.
const connectTimeout = 10 * time.Second

type connection struct{ client *net.TCPConn }

// reset ends the client's connection with a TCP RST.
func (c *connection) reset() {
	_ = c.client.SetLinger(0)
	_ = c.client.Close()
}

func (s *Set) accept(p port, listener net.Listener) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			go s.forward(p, &connection{client.(*net.TCPConn)})
		}
	}
}

// route is where one connection goes.
type route struct {
	member  *member
	address string
	// preserved says that the target's security groups judge the client's address. Lost then says that they refuse
	// it, or that the client is the target, whose answer never passes the balancer.
	preserved, lost bool
}

func (s *Set) choose(p port, client netip.Addr) (route, bool) {
	all, usable := s.candidates(p)
	if len(usable) == 0 {
		// With no healthy target, a balancer fails open.
		usable = all
	}
	if len(usable) == 0 {
		return route{}, false
	}
	key := usable[rand.IntN(len(usable))]
	attributes := s.cloud.TargetGroups[key.group].Attributes
	if attributes["stickiness.enabled"] == "true" {
		// Each node has its own table, so a client may stick to different targets through different nodes.
		var best uint64
		for _, candidate := range usable {
			hash := fnv.New64a()
			_, _ = fmt.Fprint(hash, candidate.target, p.node, client)
			if score := hash.Sum64(); score >= best {
				best, key = score, candidate
			}
		}
	}
	r := route{member: s.members[key], address: netip.AddrPortFrom(key.target.IP, key.target.Port).String()}
	if r.preserved = attributes["preserve_client_ip.enabled"] == "true"; r.preserved {
		groups := s.cloud.LoadBalancers[p.balancer].Nodes[p.node].Groups
		for _, nic := range s.cloud.Interfaces() {
			if nic.PrivateIP == key.target.IP {
				r.lost = client == nic.PrivateIP || !s.cloud.Admits(nic, key.target.Port, client, groups)
			}
		}
	}
	return r, true
}

func (s *Set) forward(p port, c *connection) {
	s.mu.Lock()
	r, ok := s.choose(p, c.client.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
	if ok {
		r.member.connections[c] = true
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(r.member.connections, c)
		}()
	}
	s.mu.Unlock()
	if !ok || r.lost {
		_, _ = io.Copy(io.Discard, c.client)
		c.reset()
		return
	}

	// A balancer passes packets, so it has no keep-alive of its own that would notice a dead peer.
	_ = c.client.SetKeepAlive(false)
	dialer := &net.Dialer{Timeout: connectTimeout, KeepAlive: -1}
	if r.preserved {
		dialer.Control = markAdmitted
	}
	conn, err := s.net(p.node).Dial(context.Background(), dialer, "tcp4", r.address)
	if err != nil {
		c.reset()
		return
	}
	target := conn.(*net.TCPConn)
	pass := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil {
			c.reset()
			_ = target.Close()
		}
		_ = to.CloseWrite()
	}
	var both sync.WaitGroup
	both.Go(func() { pass(target, c.client) })
	both.Go(func() { pass(c.client, target) })
	both.Wait()
	_, _ = c.client.Close(), target.Close()
}

func markAdmitted(_, _ string, raw syscall.RawConn) error {
	var optErr error
	err := raw.Control(func(fd uintptr) {
		optErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_TOS, fabric.AdmittedDSCP<<2)
	})
	return errors.Join(err, optErr)
}
