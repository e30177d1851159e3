package declare

import (
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/lb"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/route53"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// recordTTL is short, so that clients follow a change of machines within seconds.
const recordTTL = 5

// Record makes a DNS record.
func (b *Builder) Record(name string, zoneID, domain pulumi.StringInput, kind string, values pulumi.StringArrayInput, opts ...pulumi.ResourceOption) (*route53.Record, error) {
	return route53.NewRecord(b.Ctx, name, &route53.RecordArgs{
		ZoneId: zoneID, Name: domain, Type: pulumi.String(kind), Ttl: pulumi.Int(recordTTL), Records: values,
	}, b.Options(opts...)...)
}

// Alias makes a DNS record that stands for a load balancer.
func (b *Builder) Alias(name string, zoneID, domain pulumi.StringInput, balancer *lb.LoadBalancer) (*route53.Record, error) {
	return route53.NewRecord(b.Ctx, name, &route53.RecordArgs{
		ZoneId: zoneID, Name: domain, Type: pulumi.String("A"),
		Aliases: route53.RecordAliasArray{route53.RecordAliasArgs{
			Name: balancer.DnsName, ZoneId: balancer.ZoneId, EvaluateTargetHealth: pulumi.Bool(false),
		}},
	}, b.Options()...)
}
