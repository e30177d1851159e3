package etcdtier

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// Mover carries one etcd cluster between a control plane's machines, its guests, and a tier's. For a while it has members
// on both. Every step is planned as any other change is, so a move can be killed and run again, in either direction.
//
// The methods take the addresses of all control-plane machines, whether or not they run a member.
type Mover struct {
	run    *run
	tier   []host
	ca     etcdclient.Authority
	guests *etcdclient.Dialer
	// uid is that of kube-system, by which the cluster's data is known.
	uid    string
	pinned bool
}

// NewMover takes a tier's MembershipInputs in JSON, and the CA of stacked etcd.
func NewMover(handover string, ca etcdclient.Authority, uid string, console Console) (*Mover, error) {
	var in MembershipInputs
	if json.Unmarshal([]byte(handover), &in) != nil {
		return nil, errors.New("etcd.handover is not what an EtcdTier gives; pass the tier's ref whole")
	}
	// A new stacked machine would then take a placeholder for the cluster, and join that.
	if strings.TrimSpace(in.Credentials.Client.Cert) == strings.TrimSpace(ca.Cert) {
		return nil, errors.New("the tier's clientCa is the cluster's own etcd CA; a move needs a tier with another")
	}
	r, err := newRun(in, nil, console)
	if err != nil {
		return nil, err
	}
	guests, err := etcdclient.NewGuestDialer(ca)
	return &Mover{run: r, tier: r.hosts, ca: ca, guests: guests, uid: uid}, err
}

// until surveys both sides until try is content.
func (m *Mover) until(ctx context.Context, try func(context.Context, *look) error) error {
	return m.run.policy.Until(ctx, func() error {
		return m.run.with(ctx, func(l *look) error {
			ctx, cancel := context.WithTimeout(ctx, stepTimeout)
			defer cancel()
			return try(ctx, l)
		})
	})
}

// begin sets whom to ask and whom to keep. The first time, it also finds the cluster that holds the data.
func (m *Mover) begin(ctx context.Context, addresses []string, choose func(*look)) error {
	guests := others(addresses, true)
	for i := range guests {
		guests[i].guest = m.guests
	}
	m.run.hosts, m.run.choose = slices.Concat(guests, m.tier), choose
	if m.pinned {
		return nil
	}
	return m.until(ctx, func(ctx context.Context, l *look) error {
		m.run.cluster = 0
		if !l.HasQuorum() {
			return retry.Waiting("the cluster's etcd to answer with a quorum, on port 2379 from adminCidrs")
		}
		found, err := l.serving()[0].etcd.Get(ctx, "/registry/namespaces/kube-system")
		if err != nil {
			return retry.Waiting("a read of the cluster's data: %w", err)
		}
		foreign := slices.ContainsFunc(l.Machines, func(machine membership.Machine) bool { return machine.State == membership.Foreign })
		if foreign && m.run.in.Move == In || len(found.Kvs) == 0 || !bytes.Contains(found.Kvs[0].Value, []byte(m.uid)) {
			return m.run.refusals.judge("the tier runs an etcd cluster of its own, which a move would destroy. "+
				"Set move to out and run `pulumi up`; then remove the tier, and move to a new one", m.run.policy.Deadline)
		}
		m.run.cluster, m.pinned, m.run.refusals = l.cluster, true, refusals{}
		return nil
	})
}

// sides says where the cluster has members, and how large its database is.
type sides struct {
	guests, tier, blocked bool
	fits                  func(quotaMib int) bool
}

func (m *Mover) sides(ctx context.Context) (s sides, err error) {
	err = m.until(ctx, func(_ context.Context, l *look) error {
		if !l.HasQuorum() {
			return errNoQuorum
		}
		s = sides{
			guests: slices.ContainsFunc(l.Voters(), isGuest), fits: l.hasRoom, blocked: slices.ContainsFunc(l.Members, blocksGuests),
			tier: slices.ContainsFunc(l.Members, func(member membership.Member) bool { return !isGuest(member) }),
		}
		return nil
	})
	return s, err
}

var errNoQuorum = retry.Waiting("etcd to have a quorum")

// Enter makes every machine of the tier a voter, beside the guests.
func (m *Mover) Enter(ctx context.Context, addresses []string) error {
	if err := m.begin(ctx, addresses, keepGuestsBut("")); err != nil {
		return err
	}
	s, err := m.sides(ctx)
	if err != nil {
		return err
	}
	if s.guests {
		if quota := m.run.in.QuotaMib; !s.fits(quota) {
			return fmt.Errorf("the cluster's database would fill the tier's quota of %d MiB; raise quotaMib", quota)
		}
		if err := m.welcome(ctx); err != nil {
			return err
		}
	}
	return m.run.converge(ctx)
}

// Release takes out the guest at a private address, if there is one.
func (m *Mover) Release(ctx context.Context, addresses []string, privateIP string) error {
	if err := m.begin(ctx, addresses, keepGuestsBut(privateIP)); err != nil {
		return err
	}
	return m.run.converge(ctx)
}

// keepGuestsBut wants the tier's machines, and the guests that work.
func keepGuestsBut(privateIP string) func(*look) {
	return func(l *look) {
		leaving, _ := l.memberAt(privateIP)
		for _, member := range l.Members {
			if isGuest(member) {
				l.want(member, member.Healthy && member.ID != leaving.ID)
			}
		}
	}
}

// Close takes out any guest that is left, and has the tier stop trusting their CA. A member that runs forgets it at its next start.
func (m *Mover) Close(ctx context.Context, addresses []string) error {
	if err := m.begin(ctx, addresses, func(*look) {}); err != nil {
		return err
	}
	if err := m.run.converge(ctx); err != nil {
		return err
	}
	return m.tell(ctx, etcdclient.Order{"ca": "", "chain": ""})
}

func (m *Mover) tell(ctx context.Context, order etcdclient.Order) error {
	return m.until(ctx, func(ctx context.Context, l *look) error {
		for _, p := range l.probes {
			if p.guest != nil || p.agent == nil && !l.MachineOf(membership.Member{Machine: p.name}).Wanted {
				continue
			}
			if err := p.order(ctx, "welcome", order); err != nil {
				return retry.Waiting("%s to learn who its peers are: %v", p.name, err)
			}
		}
		return nil
	})
}

// welcome makes the tier's members and the guests accept each other. The guests need no change, since their CA vouches
// for the tier's. A member of the tier that runs must restart, one at a time.
func (m *Mover) welcome(ctx context.Context) error {
	chain, err := m.ca.Vouch(m.run.in.Credentials.Peer)
	if err != nil {
		return err
	}
	if err := m.tell(ctx, etcdclient.Order{"ca": m.ca.Cert, "chain": chain}); err != nil {
		return err
	}
	var restarting string
	return m.until(ctx, func(ctx context.Context, l *look) error {
		due := l.find(func(p *probe) bool { return p.agent != nil && p.agent.RestartDue })
		if due == nil && restarting == "" {
			return nil
		}
		if !l.HasQuorum() {
			return errNoQuorum
		}
		for _, member := range l.Voters() {
			if !member.Healthy || !member.Settled || !isGuest(member) && l.byID(member.ID).agent == nil {
				return retry.Waiting("%s to be healthy", member.Machine)
			}
		}
		if due == nil {
			return nil
		}
		if restarting != due.name {
			if err := due.order(ctx, "drain", nil); err != nil {
				return retry.Waiting("%s to restart: %v", due.name, err)
			}
			restarting = due.name
		}
		return retry.Waiting("%s to restart, and so accept the control plane's members", due.name)
	})
}

// Open readies the tier for guests. The first will be at a private address. It returns whether the tier has members.
func (m *Mover) Open(ctx context.Context, addresses []string, privateIP string, quotaMib int) (shared bool, err error) {
	keep := func(l *look) {
		first, _ := l.memberAt(privateIP)
		l.wantOnly(func(member membership.Member) bool {
			// Once that guest has started, its machine holds its data and could not join as another member.
			return member.Healthy && !blocksGuests(member) || member.ID == first.ID && member.Learner && member.Started
		})
	}
	if err := m.begin(ctx, addresses, keep); err != nil {
		return false, err
	}
	s, err := m.sides(ctx)
	if err == nil && s.tier && !s.fits(quotaMib) {
		err = fmt.Errorf("the tier's database would fill stacked etcd's quota of %d MiB; "+
			"set cluster.etcd.extraArgs.quota-backend-bytes in the ControlPlane's configPatches", quotaMib)
	}
	if err == nil && s.blocked {
		err = m.run.converge(ctx)
	}
	return s.tier, err
}

// blocksGuests says whether a member of the tier keeps etcd from taking a learner.
func blocksGuests(member membership.Member) bool {
	return !isGuest(member) && (member.Learner || !member.Healthy)
}

// Admit adds the first guest as a learner, and returns the initial cluster that it must start with.
// That is "" if the guest votes already.
func (m *Mover) Admit(ctx context.Context, name, privateIP string) (cluster string, err error) {
	var votes bool
	find := func(_ context.Context, l *look) error {
		if !l.HasQuorum() {
			return errNoQuorum
		}
		if learner, found := l.memberAt(privateIP); found && learner.Healthy {
			votes = true
		} else if found {
			l.Members[slices.Index(l.Members, learner)].Machine = name
			cluster = l.joinOrder()["cluster"]
		}
		return nil
	}
	if err := m.until(ctx, find); err != nil || cluster != "" || votes {
		return cluster, err
	}
	// etcd adds no member while one is dead.
	if err := m.run.converge(ctx); err != nil {
		return "", err
	}
	if err := m.run.with(ctx, func(l *look) error { return m.run.safeguard(ctx, l, "before-change") }); err != nil {
		return "", err
	}
	if err := m.welcome(ctx); err != nil {
		return "", err
	}
	err = m.until(ctx, func(ctx context.Context, l *look) error {
		if err := find(ctx, l); err != nil || cluster != "" || votes {
			return err
		}
		if _, err := l.serving()[0].etcd.MemberAddAsLearner(ctx, []string{peerURL(privateIP)}); err != nil {
			return retry.Waiting("etcd to take %s as a learner: %w", name, err)
		}
		return retry.After("added the learner "+name, "etcd to list %s", name)
	})
	return cluster, err
}

// Promote makes the guest at a private address a voter, once it has caught up.
func (m *Mover) Promote(ctx context.Context, privateIP string) error {
	return m.until(ctx, func(ctx context.Context, l *look) error {
		member, found := l.memberAt(privateIP)
		switch {
		case !l.HasQuorum():
			return errNoQuorum
		case !found:
			return fmt.Errorf("the learner at %s was removed by someone else; run `pulumi up` again", privateIP)
		case !member.Learner:
			return nil
		}
		return m.run.take(ctx, l, membership.Step{Action: membership.Promote, Member: member, Machine: l.MachineOf(member)})
	})
}

// Leave takes the tier's members out, and leaves the cluster to the guests.
func (m *Mover) Leave(ctx context.Context, addresses []string) error {
	if err := m.begin(ctx, addresses, func(l *look) { l.wantOnly(isGuest) }); err != nil {
		return err
	}
	s, err := m.sides(ctx)
	if err != nil {
		return err
	}
	if !s.guests {
		return errors.New("no control-plane machine votes in the cluster's etcd, so the tier's members stay")
	}
	return m.run.converge(ctx)
}
