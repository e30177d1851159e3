package components

import (
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/lb"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/route53"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// balancerName fits AWS's 32 characters together with the suffix that Pulumi adds.
func (b *builder) balancerName(purpose string) string { return names.Short(24, b.name, purpose) }

// balancer makes a network load balancer across all the network's zones.
func (b *builder) balancer(purpose string, network *NetworkRef, public bool, groups ...peer) (*lb.LoadBalancer, error) {
	var ids pulumi.StringArray
	for _, group := range groups {
		ids = append(ids, group.group)
	}
	name := b.balancerName(purpose)
	return lb.NewLoadBalancer(b.ctx, name, &lb.LoadBalancerArgs{
		LoadBalancerType:             pulumi.String("network"),
		Internal:                     pulumi.Bool(!public),
		Subnets:                      network.balancerSubnets(public),
		SecurityGroups:               ids,
		EnableCrossZoneLoadBalancing: pulumi.Bool(true),
		Tags:                         b.tags.named(name),
	}, b.options()...)
}

// listen forwards a TCP port to a new target group. targets holds its health check and any other
// settings of its own. Whatever uses the returned ARN of the group does not wait for the balancer.
func (b *builder) listen(balancer *lb.LoadBalancer, purpose string, port int, network *NetworkRef, targets *lb.TargetGroupArgs) (pulumi.StringOutput, *lb.Listener, error) {
	name := b.balancerName(purpose)
	targets.VpcId, targets.Port, targets.Protocol = network.VpcID, pulumi.Int(port), pulumi.String("TCP")
	targets.TargetType, targets.Tags = pulumi.String("instance"), b.tags.named(name)
	// With the client's address kept, a target that calls the balancer fails when it is sent to itself.
	targets.PreserveClientIp = pulumi.String("false")
	group, err := lb.NewTargetGroup(b.ctx, name, targets, b.options()...)
	if err != nil {
		return pulumi.StringOutput{}, nil, err
	}
	listener, err := lb.NewListener(b.ctx, name, &lb.ListenerArgs{
		LoadBalancerArn: balancer.Arn,
		Port:            pulumi.Int(port),
		Protocol:        pulumi.String("TCP"),
		DefaultActions:  lb.ListenerDefaultActionArray{lb.ListenerDefaultActionArgs{Type: pulumi.String("forward"), TargetGroupArn: group.Arn}},
		Tags:            b.tags.named(name),
	}, b.options()...)
	return group.Arn, listener, err
}

// attach adds a machine to a target group. A replacement is attached before the old one is detached.
func (b *builder) attach(name string, group pulumi.StringInput, instance pulumi.StringInput, port int) (pulumi.Resource, error) {
	return lb.NewTargetGroupAttachment(b.ctx, name, &lb.TargetGroupAttachmentArgs{
		TargetGroupArn: group, TargetId: instance, Port: pulumi.Int(port),
	}, b.options(replaceable)...)
}

// recordTTL is short, so that clients follow a change of machines within seconds.
const recordTTL = 5

// record makes a DNS record.
func (b *builder) record(name string, zoneID, domain pulumi.StringInput, kind string, values pulumi.StringArrayInput, opts ...pulumi.ResourceOption) (*route53.Record, error) {
	return route53.NewRecord(b.ctx, name, &route53.RecordArgs{
		ZoneId: zoneID, Name: domain, Type: pulumi.String(kind), Ttl: pulumi.Int(recordTTL), Records: values,
	}, b.options(opts...)...)
}

// alias makes a DNS record that stands for a load balancer.
func (b *builder) alias(name string, zoneID, domain pulumi.StringInput, balancer *lb.LoadBalancer) (*route53.Record, error) {
	return route53.NewRecord(b.ctx, name, &route53.RecordArgs{
		ZoneId: zoneID, Name: domain, Type: pulumi.String("A"),
		Aliases: route53.RecordAliasArray{route53.RecordAliasArgs{
			Name: balancer.DnsName, ZoneId: balancer.ZoneId, EvaluateTargetHealth: pulumi.Bool(false),
		}},
	}, b.options()...)
}
