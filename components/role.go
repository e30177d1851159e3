package components

import (
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/policy"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/iam"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// instanceProfile makes a role for machines, with one policy. It returns the profile's name, and the policy.
func (b *builder) instanceProfile(purpose string, document pulumi.StringInput) (pulumi.StringOutput, pulumi.Resource, error) {
	name := names.Short(56, b.name, purpose)
	role, err := iam.NewRole(b.ctx, name, &iam.RoleArgs{AssumeRolePolicy: pulumi.String(policy.EC2Trust), Tags: b.tags.named(name)}, b.options()...)
	if err != nil {
		return pulumi.StringOutput{}, nil, err
	}
	rights, err := iam.NewRolePolicy(b.ctx, name, &iam.RolePolicyArgs{Role: role.Name, Policy: document}, b.options()...)
	if err != nil {
		return pulumi.StringOutput{}, nil, err
	}
	profile, err := iam.NewInstanceProfile(b.ctx, name, &iam.InstanceProfileArgs{Role: role.Name, Tags: b.tags.named(name)}, b.options()...)
	if err != nil {
		return pulumi.StringOutput{}, nil, err
	}
	return inputs.After(profile.Name, rights), rights, nil
}
