package components

import (
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// peer is one end of a flow: a security group, or address ranges.
type peer struct {
	tier  firewall.Tier
	group pulumi.StringInput
	cidrs pulumi.StringArrayInput
}

// securityGroup makes a tier's group, which accepts nothing yet. Whatever uses the group's ID
// waits for its egress rule. Rules are resources of their own, so those that others add cause no diff.
func (b *builder) securityGroup(tier firewall.Tier, network *NetworkRef) (peer, error) {
	name := names.Short(100, b.name, string(tier))
	group, err := ec2.NewSecurityGroup(b.ctx, name, &ec2.SecurityGroupArgs{
		VpcId:       network.VpcID,
		Description: pulumi.String("kubetier " + tier),
		Tags:        b.tags.named(name),
	}, b.options()...)
	if err != nil {
		return peer{}, err
	}
	egress, err := ec2.NewSecurityGroupRule(b.ctx, b.child(string(tier), "egress"), &ec2.SecurityGroupRuleArgs{
		SecurityGroupId: group.ID(),
		Type:            pulumi.String("egress"),
		Protocol:        pulumi.String("-1"),
		FromPort:        pulumi.Int(0),
		ToPort:          pulumi.Int(0),
		CidrBlocks:      pulumi.StringArray{pulumi.String("0.0.0.0/0")},
	}, b.options()...)
	if err != nil {
		return peer{}, err
	}
	return peer{tier: tier, group: inputs.After(group.ID().ToStringOutput(), egress)}, nil
}

// allow makes the rules for every flow in the table that leads from one of the sources to the target.
func (b *builder) allow(target peer, sources ...peer) ([]pulumi.Resource, error) {
	var rules []pulumi.Resource
	for _, source := range sources {
		for _, service := range firewall.Between(source.tier, target.tier) {
			args := &ec2.SecurityGroupRuleArgs{
				SecurityGroupId: target.group,
				Type:            pulumi.String("ingress"),
				Protocol:        pulumi.String(service.Protocol),
				FromPort:        pulumi.Int(service.Port),
				ToPort:          pulumi.Int(service.Port),
				Description:     pulumi.String(fmt.Sprintf("%s from %s", service.Name, source.tier)),
			}
			switch {
			case source.cidrs != nil:
				args.CidrBlocks = source.cidrs
			case source.tier == target.tier:
				args.Self = pulumi.Bool(true)
			default:
				args.SourceSecurityGroupId = source.group
			}
			// AWS refuses a rule that repeats a range of the one that it replaces.
			rule, err := ec2.NewSecurityGroupRule(b.ctx, b.child(string(target.tier), service.Name, string(source.tier)), args,
				b.options(replaceable, pulumi.DeleteBeforeReplace(source.cidrs != nil))...)
			if err != nil {
				return nil, err
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

// maxCIDRs keeps a group's rules within AWS's default quota of 60.
const maxCIDRs = 15

// readCIDRs checks a list of ranges that a rule will admit.
func readCIDRs(r *inputs.Reader, path string, in pulumi.StringArrayInput, more ...func(string) (string, error)) inputs.Value[[]string] {
	cidrs := inputs.Each(r.Strings(path, in), append([]func(string) (string, error){names.CIDR}, more...)...)
	if cidrs.Known() && (len(cidrs.V) == 0 || len(cidrs.V) > maxCIDRs) {
		cidrs.Fail("has %d ranges; give 1 to %d, such as 203.0.113.0/24", len(cidrs.V), maxCIDRs)
	}
	return cidrs
}
