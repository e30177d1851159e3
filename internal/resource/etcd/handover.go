package etcd

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
)

// NewMover returns the Mover that a control plane's resource uses during a move. handover is what the tier's ref passes
// to the control plane for that: the tier's MembershipInputs in JSON.
func NewMover(handover string, stackedCA client.Authority, clusterUID string, reporter reconcile.Reporter) (*reconcile.Mover, error) {
	var in MembershipInputs
	if json.Unmarshal([]byte(handover), &in) != nil {
		return nil, errors.New("etcd.handover is not what an EtcdTier gives; pass the tier's ref whole")
	}
	// With one CA for both, a new stacked machine would mistake the placeholder etcd of a linked machine for the
	// cluster, and join that.
	if strings.TrimSpace(in.Credentials.Client.Cert) == strings.TrimSpace(stackedCA.Cert) {
		return nil, errors.New("the tier's clientCa is the cluster's own etcd CA; a move needs a tier with another")
	}
	tier, err := in.tier(reporter)
	if err != nil {
		return nil, err
	}
	stacked, err := client.NewStackedDialer(stackedCA)
	if err != nil {
		return nil, err
	}
	return reconcile.NewMover(tier, reconcile.Move{
		StackedDialer: stacked, StackedCA: stackedCA, PeerCA: in.Credentials.Peer, ClusterUID: clusterUID,
	}), nil
}
