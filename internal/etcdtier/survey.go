package etcdtier

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/blang/semver"
	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

const (
	probeTimeout = 3 * time.Second
	// settleSeconds is etcd's 5 s of connection that makes a member count, plus the time to start and connect.
	settleSeconds = 6
	// secondLook outlasts an election, and leaves time for another survey after one that timed out.
	secondLook = 5 * time.Second
)

// host is an address to look at, with what is expected there.
type host struct {
	address string
	// name, key and privateIP are set for a wanted machine.
	name, key, privateIP string
	// mayBeGone marks an address that counts only if it answers.
	mayBeGone bool
	// guest is set for a control-plane machine, which has a CA of its own and no agent.
	guest *etcdclient.Dialer
}

// probe is what one address answered. agent and etcd are nil where nothing did.
type probe struct {
	host
	wanted bool
	agent  *etcdclient.Agent
	etcd   *etcdclient.Member
	// silence says why the agent did not answer.
	silence error
}

// look is one survey of a tier.
type look struct {
	membership.View
	probes []*probe
	// cluster is the recorded cluster ID, or else the one that was found, or else 0.
	cluster uint64
	list    []*pb.Member
}

func formatID(id uint64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatUint(id, 16)
}

func parseID(text string) uint64 {
	id, _ := strconv.ParseUint(text, 16, 64) // None on record is 0.
	return id
}

func peerURL(privateIP string) string {
	return fmt.Sprintf("https://%s:%d", privateIP, firewall.EtcdPeerPort)
}

// others returns hosts for addresses that may or may not be wanted.
func others(addresses []string, mayBeGone bool) []host {
	hosts := make([]host, len(addresses))
	for i, address := range slices.Sorted(slices.Values(addresses)) {
		hosts[i] = host{address: address, mayBeGone: mayBeGone}
	}
	return hosts
}

// survey asks all the hosts at once. Of several with one address, the first counts. The caller closes the result.
func survey(ctx context.Context, dialer *etcdclient.Dialer, cluster uint64, hosts []host) *look {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	l := &look{cluster: cluster}
	var group sync.WaitGroup
	for _, h := range hosts {
		if h.address == "" || slices.ContainsFunc(l.probes, func(p *probe) bool { return p.address == h.address }) {
			continue
		}
		p := &probe{host: h, wanted: h.name != ""}
		l.probes = append(l.probes, p)
		if h.guest != nil {
			p.silence = errors.New("it is not a machine of the tier")
			group.Go(func() { p.etcd, _ = h.guest.Member(ctx, p.address) }) // Most of them run no member.
			continue
		}
		group.Go(func() { p.agent, p.silence = dialer.Agent(ctx, p.address) })
		group.Go(func() { p.etcd, _ = dialer.Member(ctx, p.address) }) // The agent says why.
	}
	group.Wait()
	l.interpret()
	return l
}

// confirm is for a decision that rests on one survey. It surveys again for a while if that shows trouble, which may be
// no more than an election or a slow answer. The caller closes the result.
func confirm(ctx context.Context, survey func() *look, troubled func(*look) bool) *look {
	l := &look{}
	_ = retry.Policy{Deadline: secondLook, Spread: time.Second}.Until(ctx, func() error { // Trouble that lasts is the answer.
		l.close()
		if l = survey(); troubled(l) {
			return retry.Waiting("trouble to pass")
		}
		return nil
	})
	return l
}

func (l *look) close() {
	for _, p := range l.probes {
		if p.etcd != nil {
			_ = p.etcd.Close() // Nothing is pending on it.
		}
	}
}

// ours says whether the probe reached a member of the tier's cluster.
func (l *look) ours(p *probe) bool {
	return p.etcd != nil && p.etcd.Status.Header.ClusterId == l.cluster
}

// serving returns the healthy members, the longest running first.
func (l *look) serving() []*probe {
	serving := slices.DeleteFunc(slices.Clone(l.probes), func(p *probe) bool { return !l.ours(p) || !p.etcd.Healthy })
	slices.SortStableFunc(serving, func(a, b *probe) int { return int(1000 * (b.uptime() - a.uptime())) })
	return serving
}

// byName returns the probe of a machine, or nil.
func (l *look) byName(name string) *probe {
	return l.find(func(p *probe) bool { return p.name == name })
}

// byID returns the probe that reached a member, or nil.
func (l *look) byID(id uint64) *probe {
	return l.find(func(p *probe) bool { return l.ours(p) && p.etcd.Status.Header.MemberId == id })
}

func (l *look) find(match func(*probe) bool) *probe {
	if i := slices.IndexFunc(l.probes, match); i >= 0 {
		return l.probes[i]
	}
	return nil
}

// uptime is that of etcd. Without an agent to ask, etcd itself judges whether a member has settled.
func (p *probe) uptime() float64 {
	if p.agent == nil {
		return settleSeconds
	}
	return p.agent.Uptime
}

func (p *probe) blank() bool { return errors.Is(p.silence, etcdclient.ErrBlank) }

// silent says that the machine's agent gave no answer at all.
func (p *probe) silent() bool { return p.agent == nil && !p.blank() }

func (p *probe) expired() bool {
	return p.agent != nil && time.Now().After(p.agent.Certificate.NotAfter)
}

// interpret turns the answers into the planner's view.
func (l *look) interpret() {
	l.Founded = l.cluster != 0
	if p := l.find(func(p *probe) bool { return p.etcd != nil }); p != nil && l.cluster == 0 {
		l.cluster = p.etcd.Status.Header.ClusterId
	}
	// The list comes from the member that is furthest ahead. Without a quorum it only serves to name members.
	var source *etcdclient.Member
	for _, p := range l.probes {
		if !l.ours(p) || p.etcd.List == nil {
			continue
		}
		ahead := source == nil || p.etcd.Status.RaftAppliedIndex > source.Status.RaftAppliedIndex
		if source == nil || p.etcd.Healthy && !source.Healthy || p.etcd.Healthy == source.Healthy && ahead {
			source = p.etcd
		}
	}
	if source != nil {
		l.list = slices.SortedFunc(slices.Values(source.List), func(a, b *pb.Member) int { return strings.Compare(a.Name, b.Name) })
	}
	for _, p := range l.probes {
		l.identify(p)
		if p.wanted || !p.mayBeGone || p.agent != nil || p.etcd != nil {
			l.Machines = append(l.Machines, l.machine(p))
		}
	}
	for _, entry := range l.list {
		member := l.member(entry)
		member.Leader = entry.ID == source.Status.Leader
		l.Members = append(l.Members, member)
	}
}

// identify names the machine at a probe's address.
func (l *look) identify(p *probe) {
	if p.agent != nil && p.wanted && p.agent.Name != p.name {
		p.agent, p.silence = nil, fmt.Errorf("%s is now the address of %s; run `pulumi refresh`", p.address, p.agent.Name)
	}
	switch {
	case p.wanted:
	case p.agent != nil:
		p.name, p.key, p.privateIP = p.agent.Name, p.agent.Key, p.agent.PrivateIP
	default:
		p.name = p.address
		for _, entry := range l.list {
			if l.ours(p) && entry.ID == p.etcd.Status.Header.MemberId && entry.Name != "" {
				p.name, p.key = entry.Name, keyOf(entry.Name)
			}
		}
	}
}

func (l *look) machine(p *probe) membership.Machine {
	m := membership.Machine{Name: p.name, Key: p.key, Wanted: p.wanted, State: membership.Unreachable}
	if p.agent != nil {
		m.State, m.Detail = membership.State(p.agent.State), p.agent.Detail
	} else if p.etcd == nil {
		m.Detail = p.silence.Error()
	}
	if p.blank() {
		m.State = membership.Installing
	}
	switch {
	case p.etcd != nil && !l.ours(p):
		m.State, m.Detail = membership.Foreign, "cluster "+formatID(p.etcd.Status.Header.ClusterId)+", not "+formatID(l.cluster)
	case p.etcd != nil && m.State != membership.Empty:
		m.State = membership.Running
	}
	if p.expired() {
		m.Detail = "its certificate has expired"
	}
	return m
}

func (l *look) member(entry *pb.Member) membership.Member {
	m := membership.Member{ID: entry.ID, Machine: entry.Name, Key: keyOf(entry.Name), Learner: entry.IsLearner, Started: entry.Name != ""}
	if !m.Started { // It has no name yet, only the address that it was added with.
		m.Machine = strings.Join(entry.PeerURLs, ",")
		if p := l.find(func(p *probe) bool { return peerURL(p.privateIP) == m.Machine }); p != nil {
			m.Machine, m.Key = p.name, p.key
		}
	}
	if p := l.byID(entry.ID); p != nil {
		version, _ := semver.Parse(p.etcd.Status.Version) // One that cannot be read counts as the oldest.
		m.Minor = int(version.Minor)
		m.Healthy, m.Settled = p.etcd.Healthy, p.uptime() >= settleSeconds
	}
	return m
}

var machineName = regexp.MustCompile(`^(.+)-i-[0-9a-f]{8,}$`)

// IsMember says whether a member's name is one that a tier gives.
func IsMember(name string) bool { return machineName.MatchString(name) }

// keyOf and instanceOf take a machine's name apart. A member that the tier did not make has neither.
func keyOf(name string) string {
	if parts := machineName.FindStringSubmatch(name); parts != nil {
		return parts[1]
	}
	return ""
}

func instanceOf(name string) string { return strings.TrimPrefix(name, keyOf(name)+"-") }
