package components

import (
	"net/netip"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/subnets"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/route53"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// NetworkArgs are the inputs of a Network.
type NetworkArgs struct {
	// The VPC's address range, from /16 to /21.
	Cidr pulumi.StringInput `pulumi:"cidr,optional" default:"10.0.0.0/16"`
	// Availability zones, such as eu-west-1a. Each gets a public and a private subnet, whose ranges follow from its letter.
	Zones []string `pulumi:"zones"`
	// Whether the zones share one NAT gateway, or each has its own and so outlives the loss of another.
	// With public access, workers reach the API through it.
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

type networkBuilder struct {
	*builder
	out          *Network
	cidr, domain inputs.Value[string]
	zones        []string
	userTags     tagSet
	natPerZone   bool

	publicRoutes    *ec2.RouteTable
	internetRoute   *ec2.Route
	public, private pulumi.StringMap
	gateways        map[string]*ec2.NatGateway
	egress          pulumi.StringArray
}

// NewNetwork makes a Network.
func NewNetwork(ctx *pulumi.Context, name string, args *NetworkArgs, opts ...pulumi.ResourceOption) (*Network, error) {
	r := newReader(ctx, "Network", name)
	n := readNetwork(r, args, newCatalog(ctx, opts))
	var err error
	if n.builder, err = begin(ctx, r, "Network", name, n.out, n.userTags, opts); err != nil {
		return nil, err
	}
	return n.out, n.run(n.vpc, n.publicSubnets, n.natGateways, n.privateSubnets, n.dns)
}

func readNetwork(r *inputs.Reader, args *NetworkArgs, offers *catalog) *networkBuilder {
	args = inputs.Prepare(r, args)
	return &networkBuilder{
		out:        &Network{},
		cidr:       r.String("cidr", args.Cidr).Check(names.Routable).Check(subnets.CheckRange),
		domain:     r.String("domain", args.Domain).Check(privateDomain),
		zones:      readZones(r, args.Zones, offers),
		userTags:   readTags(r, "tags", args.Tags, tagSet{}),
		natPerZone: args.Nat == "perZone",
		public:     pulumi.StringMap{}, private: pulumi.StringMap{}, gateways: map[string]*ec2.NatGateway{},
	}
}

// region returns the region of a checked zone.
func region(zone string) string { return zone[:len(zone)-1] }

// readZones returns nil if there is a mistake.
func readZones(r *inputs.Reader, given []string, offers *catalog) []string {
	zones := inputs.Each(inputs.Plain(r, "zones", given), names.Zone, subnets.CheckZone, offers.zoneCheck())
	if !zones.Known() {
		return nil
	}
	if len(zones.V) == 0 {
		zones.Fail("is empty; give at least one zone, such as eu-west-1a")
	}
	for _, zone := range zones.V {
		if region(zone) != region(zones.V[0]) {
			zones.Fail("spans regions; give zones of one region")
			return nil
		}
	}
	return slices.Sorted(slices.Values(zones.V))
}

func (n *networkBuilder) vpc() error {
	vpc, err := ec2.NewVpc(n.ctx, n.name, &ec2.VpcArgs{
		CidrBlock:          n.cidr.AsString(n.cidr.V),
		EnableDnsSupport:   pulumi.Bool(true),
		EnableDnsHostnames: pulumi.Bool(true),
		Tags:               n.tags.named(n.name),
	}, n.options()...)
	if err != nil {
		return err
	}
	n.out.VpcID = vpc.ID().ToStringOutput()
	gateway, err := ec2.NewInternetGateway(n.ctx, n.name, &ec2.InternetGatewayArgs{VpcId: vpc.ID(), Tags: n.tags.named(n.name)}, n.options()...)
	if err != nil {
		return err
	}
	n.publicRoutes, n.internetRoute, err = n.routeTable(n.child("public"), &ec2.RouteArgs{GatewayId: gateway.ID()})
	return err
}

// routeTable makes a table whose default route is a resource of its own, so users can add others.
func (n *networkBuilder) routeTable(name string, via *ec2.RouteArgs) (*ec2.RouteTable, *ec2.Route, error) {
	table, err := ec2.NewRouteTable(n.ctx, name, &ec2.RouteTableArgs{VpcId: n.out.VpcID, Tags: n.tags.named(name)}, n.options()...)
	if err != nil {
		return nil, nil, err
	}
	via.RouteTableId, via.DestinationCidrBlock = table.ID(), pulumi.String("0.0.0.0/0")
	route, err := ec2.NewRoute(n.ctx, name, via, n.options()...)
	return table, route, err
}

// subnet returns a new subnet's ID. Whatever uses it waits until the subnet reaches the internet.
func (n *networkBuilder) subnet(name, zone string, divide func(netip.Prefix, string) netip.Prefix, tags tagSet,
	table *ec2.RouteTable, route *ec2.Route, opts ...pulumi.ResourceOption,
) (pulumi.StringOutput, error) {
	var cidr string
	if n.cidr.Known() {
		cidr = divide(netip.MustParsePrefix(n.cidr.V), zone).String()
	}
	subnet, err := ec2.NewSubnet(n.ctx, name, &ec2.SubnetArgs{
		VpcId: n.out.VpcID, AvailabilityZone: pulumi.String(zone), CidrBlock: n.cidr.AsString(cidr), Tags: tags.named(name),
	}, n.options(opts...)...)
	if err != nil {
		return pulumi.StringOutput{}, err
	}
	association, err := ec2.NewRouteTableAssociation(n.ctx, name, &ec2.RouteTableAssociationArgs{
		SubnetId: subnet.ID(), RouteTableId: table.ID(),
	}, n.options()...)
	return inputs.After(subnet.ID().ToStringOutput(), association, route), err
}

func (n *networkBuilder) publicSubnets() (err error) {
	tags := n.tags.with("kubernetes.io/role/elb", "1")
	for _, zone := range n.zones {
		if n.public[zone], err = n.subnet(n.child("public", zone), zone, subnets.Public, tags, n.publicRoutes, n.internetRoute); err != nil {
			return err
		}
	}
	n.out.PublicSubnetIDs = n.public.ToStringMapOutput()
	return nil
}

func (n *networkBuilder) natGateways() (err error) {
	if n.natPerZone {
		for _, zone := range n.zones {
			if n.gateways[zone], err = n.natGateway(n.child("nat", zone), n.public[zone]); err != nil {
				return err
			}
		}
		return nil
	}
	// The shared gateway has a subnet of its own, which stays in the zone where it began.
	// So adding or removing any zone leaves the gateway and its address alone.
	subnet, err := n.subnet(n.child("nat"), n.zones[0], func(vpc netip.Prefix, _ string) netip.Prefix { return subnets.SharedNAT(vpc) },
		n.tags, n.publicRoutes, n.internetRoute, pulumi.IgnoreChanges([]string{"availabilityZone"}))
	if err != nil {
		return err
	}
	gateway, err := n.natGateway(n.child("nat"), subnet)
	for _, zone := range n.zones {
		n.gateways[zone] = gateway
	}
	return err
}

func (n *networkBuilder) natGateway(name string, subnet pulumi.StringInput) (*ec2.NatGateway, error) {
	address, err := ec2.NewEip(n.ctx, name, &ec2.EipArgs{Domain: pulumi.String("vpc"), Tags: n.tags.named(name)}, n.options()...)
	if err != nil {
		return nil, err
	}
	n.egress = append(n.egress, address.PublicIp)
	return ec2.NewNatGateway(n.ctx, name, &ec2.NatGatewayArgs{AllocationId: address.ID(), SubnetId: subnet, Tags: n.tags.named(name)}, n.options()...)
}

func (n *networkBuilder) privateSubnets() error {
	tags := n.tags.with("kubernetes.io/role/internal-elb", "1")
	for _, zone := range n.zones {
		name := n.child("private", zone)
		table, route, err := n.routeTable(name, &ec2.RouteArgs{NatGatewayId: n.gateways[zone].ID()})
		if err != nil {
			return err
		}
		if n.private[zone], err = n.subnet(name, zone, subnets.Private, tags, table, route); err != nil {
			return err
		}
	}
	n.out.PrivateSubnetIDs = n.private.ToStringMapOutput()
	return nil
}

func (n *networkBuilder) dns() error {
	domain := n.domain.AsString(n.domain.V)
	zone, err := route53.NewZone(n.ctx, n.name, &route53.ZoneArgs{
		Name:    domain,
		Comment: pulumi.String("kubetier"),
		Vpcs:    route53.ZoneVpcArray{route53.ZoneVpcArgs{VpcId: n.out.VpcID}},
		Tags:    n.tags.named(n.name),
	}, n.options()...)
	if err != nil {
		return err
	}
	n.out.PrivateZoneID = zone.ZoneId
	n.out.Ref = &NetworkRef{
		VpcID: n.out.VpcID, Cidr: n.cidr.AsString(n.cidr.V), PrivateZoneID: zone.ZoneId, PrivateZoneName: domain,
		Subnets: map[string]ZoneSubnets{}, EgressIps: n.egress,
	}
	for _, zone := range n.zones {
		n.out.Ref.Subnets[zone] = ZoneSubnets{PrivateID: n.private[zone], PublicID: n.public[zone]}
	}
	return nil
}
