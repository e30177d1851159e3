package controlplane

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// missesUntilDead is how many surveys in a row a member or an API server must fail before it counts as out of service.
const missesUntilDead = 3

// survey asks every machine that is wanted, or may still be part of the cluster, how it is.
func (r *rollout) survey(ctx context.Context) (view, error) {
	v := view{stacked: r.in.Stacked}
	for _, m := range r.wanted {
		v.machines = append(v.machines, &status{Machine: m, wanted: true, verified: r.verified[m.InstanceID]})
	}
	for _, m := range r.old {
		v.machines = append(v.machines, &status{Machine: m})
	}
	lists := make([][]*talosapi.EtcdMember, len(v.machines))
	var group sync.WaitGroup
	for i, m := range v.machines {
		group.Go(func() { lists[i] = r.probe(ctx, m) })
	}
	group.Wait()

	if r.followMoves(v.machines) {
		return r.survey(ctx)
	}

	var members []*talosapi.EtcdMember
	for i, m := range v.machines {
		if m.healthy && (members == nil || m.leader) {
			members = lists[i]
		}
	}
	// The planner counts only Talos's members. Those of a tier are the mover's.
	own := slices.DeleteFunc(slices.Clone(members), func(m *talosapi.EtcdMember) bool { return etcdtier.IsMember(m.GetHostname()) })
	v.machines, v.shared = assignRoles(v.machines, own), len(own) < len(members)
	for _, m := range v.voters() {
		if r.misses[m.memberID]++; m.healthy {
			r.misses[m.memberID] = 0
		}
		m.dead = r.misses[m.memberID] >= missesUntilDead
	}
	for _, m := range v.all(func(m *status) bool { return m.phase != maintenance && m.Address != "" }) {
		// A lost machine's address may have passed to another, and a stray has no ID.
		id := cmp.Or(m.InstanceID, m.Address)
		if r.unready[id]++; m.ready {
			r.unready[id] = 0
		}
		m.doubtful = !m.ready && r.unready[id] < missesUntilDead
	}
	r.out.Founded = r.out.Founded || len(members) > 0
	v.founded = r.out.Founded

	for _, m := range v.all(func(m *status) bool { return m.wanted && m.phase == configured }) {
		config, err := r.configFor(v, m)
		if err != nil {
			return v, err
		}
		m.current = config.Text == m.config.Text
	}
	return v, ctx.Err()
}

// followMoves recognises a known machine behind an unknown address: stopping and starting it changes its public one.
func (r *rollout) followMoves(machines []*status) (moved bool) {
	for _, stray := range machines {
		if stray.InstanceID != "" || stray.phase != configured {
			continue
		}
		for _, list := range [][]Machine{r.wanted, r.old} {
			if i := slices.IndexFunc(list, func(m Machine) bool { return m.InstanceID != "" && m.PrivateIP == stray.PrivateIP }); i >= 0 {
				list[i].Address, moved = stray.Address, true
				r.old = slices.DeleteFunc(r.old, func(m Machine) bool { return m == Machine{Address: stray.Address} })
				break
			}
		}
	}
	return moved
}

// probe fills in one machine's status and returns its view of etcd's members.
func (r *rollout) probe(ctx context.Context, m *status) (members []*talosapi.EtcdMember) {
	certificate, err := certificateAt(ctx, m.Address, talosapi.Port)
	if m.trouble = err; err != nil {
		return nil
	}
	if talosapi.InMaintenance(certificate) {
		m.phase = maintenance
		return nil
	}
	if m.PrivateIP == "" {
		m.PrivateIP = r.privateIP(m.Address, certificate)
	}
	m.trouble = r.talos(ctx, m.Machine, func(ctx context.Context, client *talosapi.Client) (err error) {
		ctx, cancel := context.WithTimeout(ctx, 2*probeTimeout)
		defer cancel()
		if m.config, err = runningConfig(ctx, client); err != nil {
			return err
		}
		if r.in.Stacked && !m.config.IsLinked() {
			members = probeEtcd(ctx, client, m)
		}
		return nil
	})
	if m.trouble != nil {
		return nil
	}
	m.phase, m.withdrawn = configured, m.config.IsWithdrawn()
	m.trouble = r.kube(m.Machine).Ready(ctx)
	m.ready, m.answering = m.trouble == nil, answered(m.trouble)
	return members
}

// answered reports whether a request that ended with err reached an API server.
func answered(err error) bool { return err == nil || errors.As(err, new(*kube.StatusError)) }

func runningConfig(ctx context.Context, client *talosapi.Client) (*talosconfig.Config, error) {
	text, err := client.Config(ctx)
	if err != nil {
		return nil, err
	}
	return talosconfig.Parse(text)
}

func probeEtcd(ctx context.Context, client *talosapi.Client, m *status) []*talosapi.EtcdMember {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	own, err := client.EtcdStatus(ctx)
	if err != nil {
		return nil
	}
	members, err := client.EtcdMembers(ctx)
	if err != nil {
		return nil
	}
	m.memberID, m.leader = own.GetMemberId(), own.GetLeader() == own.GetMemberId()
	// An alarm, such as a full database, is the whole cluster's and says nothing about this member's vote.
	m.healthy = own.GetLeader() != 0
	return members
}

// privateIP works out the private address of a machine that only the lookup of running instances knows of.
func (r *rollout) privateIP(address string, certificate *x509.Certificate) string {
	for _, ip := range certificate.IPAddresses {
		if text := ip.String(); ip.IsGlobalUnicast() && text != address && !r.configs[r.wanted[0].Key].Names(text) {
			return text
		}
	}
	return address
}

// assignRoles matches members to machines by peer address. A member that has none is added as a machine that is lost.
func assignRoles(machines []*status, members []*talosapi.EtcdMember) []*status {
	for _, member := range members {
		ip := peerIP(member)
		// A machine in maintenance mode has no data, whoever had its address before.
		i := slices.IndexFunc(machines, func(m *status) bool { return m.PrivateIP == ip && m.phase != maintenance && m.role == outsider })
		if i < 0 {
			i = len(machines)
			machines = append(machines, &status{Machine: Machine{PrivateIP: ip}, trouble: errors.New("it is not a machine of this stack")})
		}
		m := machines[i]
		// Under another ID, the machine's etcd belongs to another cluster.
		m.healthy = m.healthy && m.memberID == member.GetId()
		m.memberID, m.memberName, m.role = member.GetId(), member.GetHostname(), voter
		if member.GetIsLearner() {
			m.role = learner
		}
	}
	return machines
}

func peerIP(member *talosapi.EtcdMember) string {
	for _, peer := range member.GetPeerUrls() {
		if parsed, err := url.Parse(peer); err == nil {
			return parsed.Hostname()
		}
	}
	return ""
}

// configFor returns the config that a wanted machine should run now. Only API servers move up while one of them is behind.
func (r *rollout) configFor(v view, m *status) (*talosconfig.Config, error) {
	config := r.configs[m.Key]
	behind := v.first(func(other *status) bool {
		return other.phase == configured && !other.withdrawn && talosconfig.Newer(config.KubernetesVersion(), other.config.KubernetesVersion())
	})
	if behind == nil {
		return config, nil
	}
	return config.WithClientsOf(behind.config)
}

// checkVersions repeats the preview's check against what really runs, which a killed deployment may have changed.
func (r *rollout) checkVersions(v view) error {
	for _, m := range v.all(func(m *status) bool { return m.ready }) {
		if err := talosconfig.CheckUpgrade(m.config.KubernetesVersion(), r.in.KubernetesVersion); err != nil {
			return fmt.Errorf("kubernetesVersion: %q %w (seen on %s)", r.in.KubernetesVersion, err, m.Machine)
		}
	}
	return nil
}
