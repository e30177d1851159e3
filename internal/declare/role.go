package declare

import (
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/iam"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/aws/policy"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// NewInstanceProfile makes a role for machines, with one policy. It returns the profile's name, and the policy.
func (b *Builder) NewInstanceProfile(purpose string, network *Network, document pulumi.StringInput) (pulumi.StringOutput, pulumi.Resource, error) {
	name := names.Short(56, b.Name, purpose)
	trust := pulumi.String(policy.EC2Trust(network.Region()))
	role, err := iam.NewRole(b.Ctx, name, &iam.RoleArgs{AssumeRolePolicy: trust, Tags: b.Tags.Named(name)}, b.Options()...)
	if err != nil {
		return pulumi.StringOutput{}, nil, err
	}
	rolePolicy, err := iam.NewRolePolicy(b.Ctx, name, &iam.RolePolicyArgs{Role: role.Name, Policy: document}, b.Options()...)
	if err != nil {
		return pulumi.StringOutput{}, nil, err
	}
	profile, err := iam.NewInstanceProfile(b.Ctx, name, &iam.InstanceProfileArgs{Role: role.Name, Tags: b.Tags.Named(name)}, b.Options()...)
	if err != nil {
		return pulumi.StringOutput{}, nil, err
	}
	return inputs.After(profile.Name, rolePolicy), rolePolicy, nil
}
