package components

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/declare/outline"
	"github.com/kubetier/pulumi-kubetier/internal/declare/workers"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// Outline holds the arguments of a cluster's components before any of them is made. Every part but the network may be nil. Leave out
// the arguments that one component gets from another, such as the refs.
type Outline struct {
	// Name is the name of the network, the tier and the control plane. The tier for Events is named Name-events.
	Name    string
	Network *NetworkArgs
	// ExistingNetwork describes a VPC of your own. Set it in place of Network.
	ExistingNetwork *NetworkRef
	Etcd, Events    *EtcdTierArgs
	ControlPlane    *ControlPlaneArgs
	// WorkerGroups holds the arguments of each group under the name of its component.
	WorkerGroups map[string]*WorkerGroupArgs
}

// Check returns the mistakes of all the components in one error, including those that show only when the components are
// put together. It makes no resource. Pass the options that the components will get, so that Check uses the same AWS provider.
func (o Outline) Check(ctx *pulumi.Context, opts ...pulumi.ResourceOption) error {
	cluster := outline.Cluster{Name: o.Name, WorkerGroups: map[string]outline.Part[workers.Spec]{}}
	if o.Network != nil {
		cluster.Network = o.Network.spec
	}
	if o.ExistingNetwork != nil {
		cluster.ExistingNetwork = func(r *inputs.Reader) *declare.Network { return inputs.Prepare(r, o.ExistingNetwork).internal() }
	}
	if o.Etcd != nil {
		cluster.Etcd = named(o.Name, o.Etcd.spec)
	}
	if o.Events != nil {
		cluster.Events = named(o.Name+"-events", o.Events.spec)
	}
	if o.ControlPlane != nil {
		cluster.ControlPlane = named(o.Name, o.ControlPlane.spec)
	}
	for name, group := range o.WorkerGroups {
		cluster.WorkerGroups[name] = named(name, group.spec)
	}
	return cluster.Check(ctx, declare.NewCatalog(ctx, opts))
}

func named[Spec any](name string, resolve func(*inputs.Reader, string) *Spec) outline.Part[Spec] {
	return func(r *inputs.Reader) *Spec { return resolve(r, name) }
}
