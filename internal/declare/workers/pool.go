package workers

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/autoscaling"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/declare/talos"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	workerresource "github.com/kubetier/pulumi-kubetier/internal/resource/worker"
)

// autoScalingGroup makes a pool. A change to its machines replaces the whole Auto Scaling group, new before old. An instance
// refresh cannot see Nodes, so it would neither wait for the new ones nor drain the old ones.
func (w *builder) autoScalingGroup() error {
	p := w.Pool
	template, err := w.launchTemplate(w.nodes[0])
	if err != nil {
		return err
	}
	live, subnets := w.lookUpGroups(template), w.poolSubnets()
	args := &autoscaling.GroupArgs{
		MinSize: p.MinSize.AsInt(p.MinSize.V), MaxSize: p.MaxSize.AsInt(p.MaxSize.V),
		DesiredCapacity:      w.desiredCapacity(live, subnets),
		VpcZoneIdentifiers:   subnets,
		MixedInstancesPolicy: p.mixedInstancesPolicy(template),
		// Auto Scaling tries again after a failed launch, often with another instance type or zone.
		IgnoreFailedScalingActivities: pulumi.Bool(true),
		// Rebalancing terminates machines that have not been drained.
		SuspendedProcesses: pulumi.StringArray{pulumi.String("AZRebalance")},
		Tags: p.tags.AsStringMap(p.tags.Values).ApplyT(func(values map[string]string) (tags []autoscaling.GroupTag) {
			for _, key := range inputs.Keys(values) {
				tags = append(tags, autoscaling.GroupTag{Key: key, Value: values[key]})
			}
			return tags
		}).(autoscaling.GroupTagArrayOutput),
	}
	// The desired capacity counts only for a new group, so no deployment undoes what the autoscaler did.
	opts := w.Options(declare.Replaceable, pulumi.IgnoreChanges([]string{"desiredCapacity"}))
	if p.InstanceRefresh.V {
		opts = append(opts, pulumi.ReplaceOnChanges([]string{"mixedInstancesPolicy"}))
	}
	group, err := autoscaling.NewGroup(w.Ctx, names.Short(100, w.Name, "pool"), args, opts...)
	if err != nil {
		return err
	}
	w.out.PoolName, w.out.NodeNames = group.Name, pulumi.StringMap{}.ToStringMapOutput()
	nodes, err := w.poolNodes(group, template, live)
	if err != nil {
		return err
	}
	hook, err := w.lifecycleHook(group, nodes)
	if err != nil {
		return err
	}
	// The group has this tag already. As a resource that depends on the Nodes, it is deleted before they are drained, so that
	// the cluster autoscaler stops adding machines to a group that is leaving.
	tag, err := autoscaling.NewTag(w.Ctx, w.Child("autoscaled"), &autoscaling.TagArgs{
		AutoscalingGroupName: group.Name,
		Tag:                  autoscaling.TagTagArgs{Key: pulumi.String(autoscalerTags + "enabled"), Value: pulumi.String("true"), PropagateAtLaunch: pulumi.Bool(false)},
	}, w.Options(declare.Replaceable, pulumi.RetainOnDelete(false), pulumi.DependsOn([]pulumi.Resource{nodes}))...)
	if err != nil {
		return err
	}
	return w.protect(append(hook, group, nodes, tag))
}

// protect passes a protect of the component on to children that are Replaceable. Pulumi deletes nothing on which a protected
// resource depends, but still replaces it.
func (w *builder) protect(children []pulumi.Resource) error {
	return w.Ctx.RegisterComponentResource("kubetier:internal:WorkerProtection", w.Name, &pulumi.ResourceState{}, w.Options(pulumi.DependsOn(children))...)
}

func (w *builder) poolSubnets() pulumi.StringArrayInput {
	if w.Pool.Zones.Unknown {
		return w.Pool.Zones.AsStrings(nil)
	}
	var subnets pulumi.StringArray
	for _, zone := range w.Pool.Zones.V {
		subnets = append(subnets, w.Network.Subnets[zone].PrivateID)
	}
	return subnets
}

// desiredCapacity returns the size at which a new Auto Scaling group starts, and shows the warnings about the one that exists.
func (w *builder) desiredCapacity(live pulumi.Output, subnets pulumi.StringArrayInput) pulumi.IntOutput {
	p := w.Pool
	return pulumi.All(live, subnets, inputs.From(p.MinSize, p.MaxSize).AsBool(true)).ApplyT(func(all []any) (int, error) {
		groups := all[0].(liveGroups)
		for _, warning := range groups.warnings(p, all[1].([]string)) {
			if err := w.Warn(warning); err != nil {
				return 0, err
			}
		}
		return groups.startSize(p), nil
	}).(pulumi.IntOutput)
}

// poolNodes registers the resource that waits for the Nodes of an Auto Scaling group, and later drains them.
func (w *builder) poolNodes(group *autoscaling.Group, template *ec2.LaunchTemplate, live pulumi.Output) (pulumi.Resource, error) {
	// The ID is the group's name. For a new group it resolves only when the provider has seen the machines launch.
	p, name := w.Pool, group.ID().ToStringOutput()
	both := pulumi.All(live, name)
	size := both.ApplyT(func(all []any) int { return all[0].(liveGroups).awaitedSize(p, all[1].(string)) })
	machines := name.ApplyT(func(name string) pulumi.StringArrayOutput { return w.addressesIn([]string{name}) })
	former := both.ApplyT(func(all []any) pulumi.StringArrayOutput {
		return w.addressesIn(all[0].(liveGroups).namesOtherThan(all[1].(string)))
	})
	var in workerresource.PoolInputs
	nodes := &pulumi.CustomResourceState{}
	return nodes, w.Guard(workerresource.PoolToken, "", provider.Bind(&in,
		provider.String(&in.Name, group.Name),
		provider.String(&in.Group, w.GroupName.AsString(w.GroupName.V)),
		provider.Int(&in.MinSize, p.MinSize.AsInt(p.MinSize.V)),
		provider.Int(&in.Size, size.(pulumi.IntOutput)),
		provider.Strings(&in.Machines, machines.(pulumi.StringArrayOutput)),
		provider.Strings(&in.Former, former.(pulumi.StringArrayOutput)),
		provider.String(&in.Launches, p.launchDigest(template)),
		provider.Bool(&in.InstanceRefresh, pulumi.Bool(p.InstanceRefresh.V)),
		provider.Bool(&in.DataDisks, w.hasDataDisks()),
		provider.Object(&in.API, w.api()),
		provider.Object(&in.Talos, w.talosAccess(w.nodes[0])),
		provider.String(&in.ControlPlane, pulumi.String(w.controlPlaneName())),
		provider.String(&in.Deadline, w.Deadline.AsString(w.Deadline.V)),
		provider.Object(&in.Drain, w.drainInputs()),
	), nodes, append(w.skipDrainWithCluster(), declare.Replaceable)...)
}

// launchTemplate gives a pool's machines the settings that declare.Builder.Instance gives to single ones.
func (w *builder) launchTemplate(node talos.Node) (*ec2.LaunchTemplate, error) {
	tags, image := node.Tags.Named(w.clusterName.V+"-"+w.GroupName.V), w.Image(w.Builder, node)
	// The device name must be the image's. Under any other, these settings would make a second disk and leave the root disk unencrypted.
	root, opts := pulumi.String("/dev/xvda").ToStringOutput(), w.Options()
	if w.ImageMissing {
		opts = w.Options(pulumi.IgnoreChanges([]string{"blockDeviceMappings[0].deviceName"}))
	} else {
		root = w.RootDevice(image)
	}
	args := &ec2.LaunchTemplateArgs{
		ImageId:              image,
		UserData:             w.userData[node.Key],
		UpdateDefaultVersion: pulumi.Bool(true),
		BlockDeviceMappings:  declare.TemplateDisks(root, node.Hardware, node.DataDisks()),
		NetworkInterfaces: ec2.LaunchTemplateNetworkInterfaceArray{ec2.LaunchTemplateNetworkInterfaceArgs{
			AssociatePublicIpAddress: pulumi.String("false"), DeleteOnTermination: pulumi.String("true"),
			SecurityGroups: w.SecurityGroups(w.Cluster.WorkerSecurityGroupID),
		}},
		MetadataOptions: ec2.LaunchTemplateMetadataOptionsArgs{
			HttpEndpoint: pulumi.String("enabled"), HttpTokens: pulumi.String("required"), HttpPutResponseHopLimit: pulumi.Int(1),
		},
		TagSpecifications: ec2.LaunchTemplateTagSpecificationArray{
			ec2.LaunchTemplateTagSpecificationArgs{ResourceType: pulumi.String("instance"), Tags: tags},
			ec2.LaunchTemplateTagSpecificationArgs{ResourceType: pulumi.String("volume"), Tags: tags},
		},
		Tags: tags,
	}
	if w.InstanceProfile != nil {
		args.IamInstanceProfile = ec2.LaunchTemplateIamInstanceProfileArgs{Name: w.InstanceProfile.ToStringOutput()}
	}
	return ec2.NewLaunchTemplate(w.Ctx, names.Short(100, w.Name, "pool"), args, opts...)
}

// launchDigest changes whenever mixedInstancesPolicy does.
func (p *PoolSpec) launchDigest(template *ec2.LaunchTemplate) pulumi.StringOutput {
	return pulumi.All(template.ID(), template.LatestVersion, p.InstanceTypes.AsStrings(p.InstanceTypes.V), p.Spot.AsBool(p.Spot.V), p.OnDemandBase.AsInt(p.OnDemandBase.V)).
		ApplyT(func(parts []any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, parts))) }).(pulumi.StringOutput)
}

// mixedInstancesPolicy names a numbered version of the template, since it is the change of number that replaces the group.
func (p *PoolSpec) mixedInstancesPolicy(template *ec2.LaunchTemplate) autoscaling.GroupMixedInstancesPolicyArgs {
	onDemandShare := 100
	if p.Spot.V {
		onDemandShare = 0
	}
	return autoscaling.GroupMixedInstancesPolicyArgs{
		InstancesDistribution: autoscaling.GroupMixedInstancesPolicyInstancesDistributionArgs{
			OnDemandBaseCapacity:                p.OnDemandBase.AsInt(p.OnDemandBase.V),
			OnDemandPercentageAboveBaseCapacity: p.Spot.AsInt(onDemandShare),
			SpotAllocationStrategy:              pulumi.String("price-capacity-optimized"),
		},
		LaunchTemplate: autoscaling.GroupMixedInstancesPolicyLaunchTemplateArgs{
			LaunchTemplateSpecification: autoscaling.GroupMixedInstancesPolicyLaunchTemplateLaunchTemplateSpecificationArgs{
				LaunchTemplateId: template.ID(), Version: template.LatestVersion.ApplyT(strconv.Itoa).(pulumi.StringOutput),
			},
			Overrides: p.InstanceTypes.AsStrings(p.InstanceTypes.V).ApplyT(func(types []string) (overrides []autoscaling.GroupMixedInstancesPolicyLaunchTemplateOverride) {
				for _, name := range types {
					overrides = append(overrides, autoscaling.GroupMixedInstancesPolicyLaunchTemplateOverride{InstanceType: &name})
				}
				return overrides
			}).(autoscaling.GroupMixedInstancesPolicyLaunchTemplateOverrideArrayOutput),
		},
	}
}
