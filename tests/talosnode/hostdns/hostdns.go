// Package hostdns is Talos's caching resolver, which pods on the host's network use (internal/pkg/dns in Talos).
package hostdns

import (
	"errors"
	"fmt"
	"log"
	"net"
	"sync"
	"time"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/miekg/dns"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Resolver forwards questions to the VPC's resolver and remembers the answers.
type Resolver struct {
	upstream string
	now      func() time.Time
	mu       sync.Mutex
	cache    map[dns.Question]entry
}

type entry struct {
	answer  *dns.Msg
	expires time.Time
}

// Start serves on the two loopback addresses that Talos uses. The upstream is the one in resolvConf.
func Start(resolvConf string) (*Resolver, error) {
	config, err := dns.ClientConfigFromFile(resolvConf)
	if err != nil || len(config.Servers) == 0 {
		return nil, errors.Join(err, fmt.Errorf("no name server in %s", resolvConf))
	}
	if err := addLoopbackAddress(net.ParseIP(constants.HostDNSAddress).To4()); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, fmt.Errorf("adding the host DNS address: %w", err)
	}
	r := &Resolver{upstream: net.JoinHostPort(config.Servers[0], config.Port), now: time.Now, cache: map[dns.Question]entry{}}
	for _, host := range []string{"127.0.0.53", constants.HostDNSAddress} {
		for _, network := range []string{"udp", "tcp"} {
			go func() { log.Printf("host DNS: %v", dns.ListenAndServe(host+":53", network, r)) }()
		}
	}
	return r, nil
}

func addLoopbackAddress(ip net.IP) error {
	loopback, err := net.InterfaceByName("lo")
	if err != nil {
		return err
	}
	conn, err := rtnetlink.Dial(nil)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return conn.Address.New(&rtnetlink.AddressMessage{
		Family: unix.AF_INET, PrefixLength: 32, Scope: unix.RT_SCOPE_HOST, Index: uint32(loopback.Index),
		Attributes: &rtnetlink.AddressAttributes{Address: ip, Local: ip},
	})
}

// PodResolvConf returns the pods' resolv.conf (controllers/network/etcfile.go).
func (r *Resolver) PodResolvConf(m spec.Machine) []byte {
	server, _, _ := net.SplitHostPort(r.upstream)
	if features := m.Machine().Features().HostDNS(); features.Enabled() && features.ForwardKubeDNSToHost() {
		server = constants.HostDNSAddress
	}
	return []byte("nameserver " + server + "\n")
}

// ServeDNS answers one question.
func (r *Resolver) ServeDNS(w dns.ResponseWriter, question *dns.Msg) {
	answer, err := r.resolve(question)
	if err != nil {
		answer = new(dns.Msg).SetRcode(question, dns.RcodeServerFailure)
	}
	answer.Id = question.Id
	if w.LocalAddr().Network() == "udp" {
		size := dns.MinMsgSize
		if edns := question.IsEdns0(); edns != nil {
			size = int(edns.UDPSize())
		}
		answer.Truncate(size)
	}
	_ = w.WriteMsg(answer) // A client that gets nothing asks again.
}

func (r *Resolver) resolve(question *dns.Msg) (*dns.Msg, error) {
	key := question.Question[0]
	r.mu.Lock()
	known := r.cache[key]
	r.mu.Unlock()
	if r.now().Before(known.expires) {
		return known.answer.Copy(), nil
	}
	answer, err := dns.Exchange(question, r.upstream)
	if err == nil && answer.Truncated {
		answer, _, err = (&dns.Client{Net: "tcp"}).Exchange(question, r.upstream)
	}
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cache[key] = entry{answer.Copy(), r.now().Add(lifetime(answer))}
	return answer, nil
}

// lifetime is the shortest TTL, within the bounds of the CoreDNS cache that Talos sets up: 5 s to an hour, and 10 s for "no".
func lifetime(answer *dns.Msg) time.Duration {
	if len(answer.Answer) == 0 {
		return 10 * time.Second
	}
	shortest := time.Hour
	for _, record := range answer.Answer {
		shortest = min(shortest, time.Duration(record.Header().Ttl)*time.Second)
	}
	return max(shortest, 5*time.Second)
}
