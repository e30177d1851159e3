package components

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// NetworkRef says where machines go. Take it from a Network, or write it for a VPC of your own.
type NetworkRef struct {
	// ID of the VPC, which must have DNS support and DNS host names on.
	VpcID pulumi.StringInput `pulumi:"vpcId"`
	// The VPC's address range.
	Cidr pulumi.StringInput `pulumi:"cidr"`
	// ID of a private Route53 zone that is attached to the VPC.
	PrivateZoneID pulumi.StringInput `pulumi:"privateZoneId"`
	// Domain of that zone.
	PrivateZoneName pulumi.StringInput `pulumi:"privateZoneName"`
	// Subnets by availability zone.
	Subnets map[string]ZoneSubnets `pulumi:"subnets"`
	// Public addresses that the private subnets' traffic leaves from. A public load balancer must admit them.
	EgressIps pulumi.StringArrayInput `pulumi:"egressIps,optional"`

	// anyZone marks the stand-in for a network whose zones could not be read.
	anyZone bool
}

// ZoneSubnets are the subnets of one availability zone.
type ZoneSubnets struct {
	// ID of a subnet that reaches the internet through NAT.
	PrivateID pulumi.StringInput `pulumi:"privateId"`
	// ID of a subnet with a route to an internet gateway. Needed for public access.
	PublicID pulumi.StringInput `pulumi:"publicId,optional"`
}

// Output returns the value to export from a stack; ReadNetworkRef reads it back.
func (n *NetworkRef) Output(ctx *pulumi.Context) pulumi.MapOutput { return inputs.Pack(ctx, n) }

// ReadNetworkRef reads a NetworkRef that another stack exported.
func ReadNetworkRef(ctx *pulumi.Context, exported pulumi.Input) (*NetworkRef, error) {
	return readRef[NetworkRef](ctx, "NetworkRef", exported)
}

// tidy returns a copy without the stray spaces and capitals of one that was written by hand. It waits for nothing,
// so the IDs of a network that is still being made hold nothing up. n may be nil.
func (n *NetworkRef) tidy(r *inputs.Reader, path string) *NetworkRef {
	if n == nil {
		return nil
	}
	trim := func(in pulumi.StringInput) pulumi.StringInput {
		if in == nil {
			return nil
		}
		return in.ToStringOutput().ApplyT(strings.TrimSpace).(pulumi.StringOutput)
	}
	tidy := *n
	tidy.VpcID, tidy.Cidr, tidy.PrivateZoneID, tidy.Subnets = trim(n.VpcID), trim(n.Cidr), trim(n.PrivateZoneID), map[string]ZoneSubnets{}
	for _, key := range inputs.Keys(n.Subnets) {
		zone := strings.ToLower(strings.TrimSpace(key))
		if _, twice := tidy.Subnets[zone]; twice {
			r.Fail(path+".subnets", zone, "is there in two spellings; keep one")
		}
		tidy.Subnets[zone] = ZoneSubnets{PrivateID: trim(n.Subnets[key].PrivateID), PublicID: trim(n.Subnets[key].PublicID)}
	}
	return &tidy
}

// readRange returns the VPC's range. n may be nil.
func (n *NetworkRef) readRange(r *inputs.Reader) inputs.Value[string] {
	if n == nil {
		return r.String("network.cidr", nil)
	}
	return r.String("network.cidr", n.Cidr).Check(names.Routable)
}

// subnet returns the subnet for a machine in a zone that readZone has accepted.
func (n *NetworkRef) subnet(zone inputs.Value[string], public bool) pulumi.StringOutput {
	if zone.Unknown {
		return zone.AsString("")
	}
	subnets := n.Subnets[zone.V]
	if public {
		return subnets.PublicID.ToStringOutput()
	}
	return subnets.PrivateID.ToStringOutput()
}

// balancerSubnets returns a subnet in every zone, so that moving a machine never changes a load balancer.
func (n *NetworkRef) balancerSubnets(public bool) pulumi.StringArray {
	var ids pulumi.StringArray
	for _, zone := range inputs.Keys(n.Subnets) {
		if subnets := n.Subnets[zone]; !public {
			ids = append(ids, subnets.PrivateID)
		} else if subnets.PublicID != nil {
			ids = append(ids, subnets.PublicID)
		}
	}
	return ids
}

// readZone checks that a node's zone has the subnet that the node needs. n may be nil.
func (n *NetworkRef) readZone(r *inputs.Reader, path string, in pulumi.StringInput, public bool) inputs.Value[string] {
	return r.String(path, in).Check(names.Zone).Check(func(zone string) (string, error) {
		if n == nil || n.anyZone {
			return zone, nil
		}
		subnets, ok := n.Subnets[zone]
		if !ok {
			return "", fmt.Errorf("has no subnet in the network; add the zone there, or use one of %s", strings.Join(inputs.Keys(n.Subnets), ", "))
		}
		if public && subnets.PublicID == nil {
			return "", errors.New("has no public subnet in the network; give it one, or set access to private")
		}
		return zone, nil
	})
}

// readDomain returns the private zone's domain. n may be nil.
func (n *NetworkRef) readDomain(r *inputs.Reader) inputs.Value[string] {
	if n == nil {
		return r.String("network.privateZoneName", nil)
	}
	return r.String("network.privateZoneName", n.PrivateZoneName).Check(privateDomain)
}

// privateDomain leaves room in a DNS name for the labels that go in front.
func privateDomain(name string) (string, error) {
	name, err := names.Domain(name)
	if err == nil && len(name) > 150 {
		return "", errors.New("is too long; use at most 150 characters")
	}
	return name, err
}
