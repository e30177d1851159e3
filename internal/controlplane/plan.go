package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// PlanInputs are the settings that a cluster keeps for life.
type PlanInputs struct {
	Name        string `json:"name"`
	Endpoint    string `json:"endpoint"`
	Access      string `json:"access"`
	VpcID       string `json:"vpcId"`
	PodCIDR     string `json:"podCidr"`
	ServiceCIDR string `json:"serviceCidr"`
	// Subnets are the load balancer's.
	Subnets []string `json:"subnets"`
	// NodeCIDRMaskSize is fixed because Nodes keep the ranges that they were given.
	NodeCIDRMaskSize int  `json:"nodeCidrMaskSize"`
	Stacked          bool `json:"stacked"`
	// Secrets is in the form of talosctl's secrets.yaml. SecretsGiven says that they are the user's.
	Secrets      string `json:"secrets"`
	SecretsGiven bool   `json:"secretsGiven"`
	// EtcdCA is the certificate of the linked tier's client CA.
	EtcdCA string `json:"etcdCa"`
	// EtcdGroup is the linked tier's security group, which a new tier cannot share with the old one.
	EtcdGroup string `json:"etcdGroup"`
	// Move is the linked tier's. While the data moves, Stacked says where to.
	Move string `json:"move"`
	// EtcdClusterID is that of a tier that the data moves to, and is empty until the tier holds a cluster.
	EtcdClusterID     string `json:"etcdClusterId" provider:"nodiff"`
	KubernetesVersion string `json:"kubernetesVersion" provider:"nodiff"`
}

// PlanOutputs hand the secrets on. From here they are known in every preview, so they never seem to replace a worker.
type PlanOutputs struct {
	Secrets string `json:"secrets" provider:"secret,stable"`
	// FirstVersion is the Kubernetes version that the cluster was made with.
	FirstVersion string `json:"firstVersion" provider:"stable"`
	// LastTier is the last EtcdGroup. The plan can record an unlinking that is then refused, and the way back must stay open.
	LastTier string `json:"lastTier"`
}

// Plan comes before everything else in a control plane and refuses the changes that a live cluster would not survive.
// It is deleted only with the whole cluster, so guards and workers name it in DeletedWith.
var Plan = provider.Resource[PlanInputs, PlanOutputs]{
	Token: "kubetier:internal:ControlPlanePlan",
	Check: func(_ context.Context, call *provider.Call[PlanInputs, PlanOutputs]) error {
		if call.OldIn == nil && call.In.Move != "" {
			return fmt.Errorf("etcd.move: %q needs a live cluster, and this one is new; take move out of the EtcdTier", call.In.Move)
		} else if call.OldIn == nil {
			return nil
		}
		old := *call.OldIn
		old.EtcdGroup = cmp.Or(old.EtcdGroup, call.Old.LastTier)
		return checkPlan(old, call.In, call.Known)
	},
	Apply: func(_ context.Context, call *provider.Call[PlanInputs, PlanOutputs]) (*PlanOutputs, error) {
		out := cmp.Or(call.Old, &PlanOutputs{Secrets: call.In.Secrets, FirstVersion: call.In.KubernetesVersion})
		out.LastTier = cmp.Or(call.In.EtcdGroup, out.LastTier)
		return out, nil
	},
}

func checkPlan(old, in PlanInputs, known func(...string) bool) error {
	var problems []error
	refuse := func(when bool, format string, args ...any) {
		if when {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	const fix = "put it back, or make a new cluster"
	for _, fixed := range []struct {
		input, path string
		was, now    any
	}{
		{"name", "name", old.Name, in.Name},
		{"access", "access", old.Access, in.Access},
		{"podCidr", "podCidr", old.PodCIDR, in.PodCIDR},
		{"serviceCidr", "serviceCidr", old.ServiceCIDR, in.ServiceCIDR},
		{"nodeCidrMaskSize", "nodeCidrMaskSize", old.NodeCIDRMaskSize, in.NodeCIDRMaskSize},
	} {
		refuse(known(fixed.input) && fixed.was != fixed.now, "%s: %#v cannot replace %#v on a live cluster; %s", fixed.path, fixed.now, fixed.was, fix)
	}
	// The ID of something that exists is always known, so one that is not is about to be replaced.
	refuse(old.VpcID != in.VpcID, "network: it would move the cluster out of %s, as a change to the VPC's range does; %s", old.VpcID, fix)
	for _, subnet := range old.Subnets {
		refuse(old.VpcID == in.VpcID && old.Access == in.Access && !slices.Contains(in.Subnets, subnet),
			"network: it no longer has %s, and AWS would replace the load balancer to take a subnet away; keep the zone, even with no machine in it", subnet)
	}
	refuse(known("endpoint") && old.Name == in.Name && old.Endpoint != in.Endpoint,
		"network.privateZoneName: it would move the endpoint from %s to %s, which every node and service-account token names; %s",
		old.Endpoint, in.Endpoint, fix)
	refuse(known("secrets") && !talosconfig.SameSecrets(old.Secrets, in.Secrets) || old.SecretsGiven && !in.SecretsGiven && !known("secrets"),
		"secrets: they are not the ones that the cluster runs on, and would lock out every node and make its Secrets unreadable; "+
			"give the value of the secrets output, or leave the input as it was")
	return errors.Join(append(problems, checkLink(old, in, known))...)
}

// checkLink lets the data change places only by a move, and only with the tier that holds it.
func checkLink(old, in PlanInputs, known func(...string) bool) error {
	wasLinked, linked := !old.Stacked || old.Move != "", !in.Stacked || in.Move != ""
	switch {
	case !wasLinked && linked && in.Move == "":
		return errors.New("etcd: linking a tier would point the live cluster at an empty etcd, since its data is on the control-plane nodes; " +
			"to move the data there, set move to in on a new EtcdTier")
	case !wasLinked && in.Move == etcdtier.In && in.EtcdClusterID != "" && in.EtcdGroup != old.EtcdGroup:
		return errors.New("etcd: the tier already runs an etcd cluster, which the move would destroy; make a new EtcdTier that has move set to in from the start")
	case old.Move == etcdtier.Out && !in.Stacked && in.Move == "":
		return errors.New("etcd.move: the data has begun to leave the tier, which may be an empty etcd by now; remove the tier, or set move to in to go back")
	case !old.Stacked && !linked:
		return errors.New("etcd: unlinking the tier would point the live cluster at an empty etcd, since its data is in the tier; " +
			"put it back, and to move the data to the control-plane nodes, set move to out on the EtcdTier")
	case wasLinked && linked && (old.EtcdGroup != in.EtcdGroup || known("etcdCa") && old.EtcdCA != in.EtcdCA):
		return errors.New("etcd: this is not the tier that holds the cluster's data (its security group or its CA differs); link the original tier again")
	}
	return nil
}
