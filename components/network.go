package components

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/declare/network"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// NetworkArgs are the inputs of a Network.
type NetworkArgs struct {
	// The VPC's address range, from /16 to /21.
	Cidr pulumi.StringInput `pulumi:"cidr,optional" default:"10.0.0.0/16"`
	// Availability zones, such as eu-west-1a. Each gets a public and a private subnet, whose address ranges depend on the zone's last
	// letter.
	Zones []string `pulumi:"zones"`
	// Whether the zones share one NAT gateway (single) or each has its own (perZone). With perZone, a zone keeps working when another is
	// lost. With public access, workers reach the Kubernetes API through their NAT gateway.
	Nat string `pulumi:"nat,optional" default:"single" enum:"Nat:single,perZone"`
	// Domain of the private Route53 zone.
	Domain pulumi.StringInput `pulumi:"domain,optional" default:"kubetier.internal"`
	// Tags for every AWS resource.
	Tags pulumi.StringMapInput `pulumi:"tags,optional"`
}

// Network is a VPC with public and private subnets, NAT and a private DNS zone.
type Network struct {
	pulumi.ResourceState

	// The value to pass as `network` to the other components.
	Ref *NetworkRef `pulumi:"ref"`
	// ID of the VPC.
	VpcID pulumi.StringOutput `pulumi:"vpcId"`
	// ID of the private Route53 zone.
	PrivateZoneID pulumi.StringOutput `pulumi:"privateZoneId"`
	// IDs of the public subnets, by zone.
	PublicSubnetIDs pulumi.StringMapOutput `pulumi:"publicSubnetIds"`
	// IDs of the private subnets, by zone.
	PrivateSubnetIDs pulumi.StringMapOutput `pulumi:"privateSubnetIds"`
}

// NewNetwork makes a Network.
func NewNetwork(ctx *pulumi.Context, name string, args *NetworkArgs, opts ...pulumi.ResourceOption) (*Network, error) {
	r, n := newReader(ctx, "Network", name), &Network{}
	spec := args.spec(r)
	spec.Check(r, declare.NewCatalog(ctx, opts))
	b, err := declare.Begin(ctx, r, "Network", name, n, opts)
	if err != nil {
		return nil, err
	}
	out, err := network.Declare(b, spec)
	if err != nil {
		return nil, err
	}
	n.Ref, n.VpcID, n.PrivateZoneID = newNetworkRef(out.Ref), out.VpcID, out.PrivateZoneID
	n.PublicSubnetIDs, n.PrivateSubnetIDs = out.PublicSubnetIDs, out.PrivateSubnetIDs
	return n, b.End()
}

func (args *NetworkArgs) spec(r *inputs.Reader) *network.Spec {
	args = inputs.Prepare(r, args)
	return &network.Spec{
		Cidr:       r.String("cidr", args.Cidr),
		Domain:     r.String("domain", args.Domain),
		Zones:      inputs.Plain(r, "zones", args.Zones),
		NATPerZone: args.Nat == "perZone",
		UserTags:   r.StringMap("tags", args.Tags),
	}
}
