// Package network declares the resources of a Network: a VPC with public and private subnets, NAT and a private DNS zone.
package network

import (
	"net/netip"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/route53"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/aws/subnets"
	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// Outputs are a Network's outputs.
type Outputs struct {
	Ref                               *declare.Network
	VpcID, PrivateZoneID              pulumi.StringOutput
	PublicSubnetIDs, PrivateSubnetIDs pulumi.StringMapOutput
}

type builder struct {
	*declare.Builder
	*Spec
	out Outputs

	publicRoutes  *ec2.RouteTable
	internetRoute *ec2.Route
	// public, private and gateways are by zone.
	public, private pulumi.StringMap
	gateways        map[string]*ec2.NatGateway
	egress          pulumi.StringArray
}

// Declare registers the resources of a checked spec.
func Declare(b *declare.Builder, spec *Spec) (Outputs, error) {
	n := &builder{
		Builder: b.WithTags(spec.tags), Spec: spec,
		public: pulumi.StringMap{}, private: pulumi.StringMap{}, gateways: map[string]*ec2.NatGateway{},
	}
	err := declare.InOrder(n.vpc, n.publicSubnets, n.natGateways, n.privateSubnets, n.dns)
	return n.out, err
}

func (n *builder) vpc() error {
	vpc, err := ec2.NewVpc(n.Ctx, n.Name, &ec2.VpcArgs{
		CidrBlock:          n.Cidr.AsString(n.Cidr.V),
		EnableDnsSupport:   pulumi.Bool(true),
		EnableDnsHostnames: pulumi.Bool(true),
		Tags:               n.Tags.Named(n.Name),
	}, n.Options()...)
	if err != nil {
		return err
	}
	n.out.VpcID = vpc.ID().ToStringOutput()
	gateway, err := ec2.NewInternetGateway(n.Ctx, n.Name, &ec2.InternetGatewayArgs{VpcId: vpc.ID(), Tags: n.Tags.Named(n.Name)}, n.Options()...)
	if err != nil {
		return err
	}
	n.publicRoutes, n.internetRoute, err = n.routeTable(n.Child("public"), &ec2.RouteArgs{GatewayId: gateway.ID()})
	return err
}

// routeTable makes a table whose default route is a resource of its own, so users can add others.
func (n *builder) routeTable(name string, via *ec2.RouteArgs) (*ec2.RouteTable, *ec2.Route, error) {
	table, err := ec2.NewRouteTable(n.Ctx, name, &ec2.RouteTableArgs{VpcId: n.out.VpcID, Tags: n.Tags.Named(name)}, n.Options()...)
	if err != nil {
		return nil, nil, err
	}
	via.RouteTableId, via.DestinationCidrBlock = table.ID(), pulumi.String("0.0.0.0/0")
	route, err := ec2.NewRoute(n.Ctx, name, via, n.Options()...)
	return table, route, err
}

// subnet returns a new subnet's ID. Whatever uses it waits until the subnet reaches the internet.
func (n *builder) subnet(name, zone string, divide func(netip.Prefix, string) netip.Prefix, tags declare.Tags,
	table *ec2.RouteTable, route *ec2.Route, opts ...pulumi.ResourceOption,
) (pulumi.StringOutput, error) {
	var cidr string
	if n.Cidr.Known() {
		cidr = divide(netip.MustParsePrefix(n.Cidr.V), zone).String()
	}
	subnet, err := ec2.NewSubnet(n.Ctx, name, &ec2.SubnetArgs{
		VpcId: n.out.VpcID, AvailabilityZone: pulumi.String(zone), CidrBlock: n.Cidr.AsString(cidr), Tags: tags.Named(name),
	}, n.Options(opts...)...)
	if err != nil {
		return pulumi.StringOutput{}, err
	}
	association, err := ec2.NewRouteTableAssociation(n.Ctx, name, &ec2.RouteTableAssociationArgs{
		SubnetId: subnet.ID(), RouteTableId: table.ID(),
	}, n.Options()...)
	return inputs.After(subnet.ID().ToStringOutput(), association, route), err
}

func (n *builder) publicSubnets() (err error) {
	tags := n.Tags.With("kubernetes.io/role/elb", "1")
	for _, zone := range n.zones {
		if n.public[zone], err = n.subnet(n.Child("public", zone), zone, subnets.Public, tags, n.publicRoutes, n.internetRoute); err != nil {
			return err
		}
	}
	n.out.PublicSubnetIDs = n.public.ToStringMapOutput()
	return nil
}

func (n *builder) natGateways() (err error) {
	if n.NATPerZone {
		for _, zone := range n.zones {
			if n.gateways[zone], err = n.natGateway(n.Child("nat", zone), n.public[zone]); err != nil {
				return err
			}
		}
		return nil
	}
	// The shared gateway has a subnet of its own, which stays in the zone where it began.
	// So adding or removing any zone leaves the gateway and its address alone.
	subnet, err := n.subnet(n.Child("nat"), n.zones[0], func(vpc netip.Prefix, _ string) netip.Prefix { return subnets.SharedNAT(vpc) },
		n.Tags, n.publicRoutes, n.internetRoute, pulumi.IgnoreChanges([]string{"availabilityZone"}))
	if err != nil {
		return err
	}
	gateway, err := n.natGateway(n.Child("nat"), subnet)
	for _, zone := range n.zones {
		n.gateways[zone] = gateway
	}
	return err
}

func (n *builder) natGateway(name string, subnet pulumi.StringInput) (*ec2.NatGateway, error) {
	address, err := ec2.NewEip(n.Ctx, name, &ec2.EipArgs{Domain: pulumi.String("vpc"), Tags: n.Tags.Named(name)}, n.Options()...)
	if err != nil {
		return nil, err
	}
	n.egress = append(n.egress, address.PublicIp)
	return ec2.NewNatGateway(n.Ctx, name, &ec2.NatGatewayArgs{AllocationId: address.ID(), SubnetId: subnet, Tags: n.Tags.Named(name)}, n.Options()...)
}

func (n *builder) privateSubnets() error {
	tags := n.Tags.With("kubernetes.io/role/internal-elb", "1")
	for _, zone := range n.zones {
		name := n.Child("private", zone)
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

func (n *builder) dns() error {
	domain := n.Domain.AsString(n.Domain.V)
	zone, err := route53.NewZone(n.Ctx, n.Name, &route53.ZoneArgs{
		Name:    domain,
		Comment: pulumi.String("kubetier"),
		Vpcs:    route53.ZoneVpcArray{route53.ZoneVpcArgs{VpcId: n.out.VpcID}},
		Tags:    n.Tags.Named(n.Name),
	}, n.Options()...)
	if err != nil {
		return err
	}
	n.out.PrivateZoneID = zone.ZoneId
	n.out.Ref = &declare.Network{
		VpcID: n.out.VpcID, Cidr: n.Cidr.AsString(n.Cidr.V), PrivateZoneID: zone.ZoneId, PrivateZoneName: domain,
		Subnets: map[string]declare.ZoneSubnets{}, EgressIps: n.egress,
	}
	for _, zone := range n.zones {
		n.out.Ref.Subnets[zone] = declare.ZoneSubnets{PrivateID: n.private[zone], PublicID: n.public[zone]}
	}
	return nil
}
