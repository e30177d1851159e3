package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/firewall"
)

// sponsor returns a machine through which a learner can be promoted, or nil.
func (v view) sponsor() *status {
	return v.first(func(m *status) bool { return m.role == voter && m.healthy && m.ready && !m.withdrawn })
}

// promote makes one attempt to turn a machine's learner into a voter.
//
// Talos would do so itself, but it tries every control-plane endpoint in turn and loses 45 s on each that has no etcd of
// this cluster: the load balancer's addresses, and linked machines during a move. The deployer cannot reach stacked etcd,
// so it goes through the sponsor's API server, whose pod is on the host's network.
func (r *rollout) promote(ctx context.Context, sponsor, m Machine) error {
	ctx, cancel := context.WithTimeout(ctx, 2*probeTimeout)
	defer cancel()
	api := r.kube(sponsor)
	nodes, err := api.Nodes(ctx, controlPlaneLabel)
	if err != nil {
		return err
	}
	node := nodes.At(sponsor.PrivateIP)
	if node == nil {
		return fmt.Errorf("%s has no Node to reach etcd through", sponsor)
	}
	etcd, err := etcdclient.NewGuestDialer(r.etcdCA)
	if err != nil {
		return err
	}
	member, err := etcd.Through(func(ctx context.Context, _ string) (net.Conn, error) {
		return api.PortForward(ctx, "kube-apiserver-"+node.Metadata.Name, firewall.EtcdClientPort)
	}).Member(ctx, sponsor.PrivateIP)
	if err != nil {
		return err
	}
	defer func() { _ = member.Close() }()
	for _, listed := range member.List {
		if slices.Contains(listed.PeerURLs, "https://"+hostPort(m.PrivateIP, firewall.EtcdPeerPort)) {
			if listed.IsLearner {
				_, err = member.MemberPromote(ctx, listed.ID)
			}
			return err
		}
	}
	return errors.New("it has not added itself as a learner")
}
