package components

import (
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// EtcdRef links a ControlPlane to an EtcdTier. It holds a CA key, so it is secret.
type EtcdRef struct {
	// etcd's cluster ID. Whatever uses it waits until every member votes.
	ClusterID pulumi.StringInput `pulumi:"clusterId"`
	// ID of the members' security group.
	SecurityGroupID pulumi.StringInput `pulumi:"securityGroupId"`
	// DNS names that, together, resolve to every member at all times.
	Hosts pulumi.StringArrayInput `pulumi:"hosts"`
	// Certificate of the CA that members accept clients from, in PEM.
	ClientCaCert pulumi.StringInput `pulumi:"clientCaCert"`
	// Key of that CA, in PEM.
	ClientCaKey pulumi.StringInput `pulumi:"clientCaKey" secret:"true"`
	// The tier's move, if it has one.
	Move pulumi.StringInput `pulumi:"move,optional"`
	// During a move, what the control plane needs to change the tier's members.
	Handover pulumi.StringInput `pulumi:"handover,optional" secret:"true"`
}

// Output returns the value to export from a stack; ReadEtcdRef reads it back.
func (e *EtcdRef) Output(ctx *pulumi.Context) pulumi.MapOutput { return inputs.Pack(ctx, e) }

// ReadEtcdRef reads an EtcdRef that another stack exported.
func ReadEtcdRef(ctx *pulumi.Context, exported pulumi.Input) (*EtcdRef, error) {
	return readRef[EtcdRef](ctx, "EtcdRef", exported)
}
