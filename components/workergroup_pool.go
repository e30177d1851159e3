package components

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/autoscaling"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
	"github.com/kubetier/pulumi-kubetier/internal/worker"
)

// Pool makes a WorkerGroup an Auto Scaling group. Its size within the limits is left to the cluster autoscaler, or to you.
type Pool struct {
	// The fewest machines, and the number that a new pool starts with.
	MinSize pulumi.IntInput `pulumi:"minSize"`
	// The most machines.
	MaxSize pulumi.IntInput `pulumi:"maxSize"`
	// Availability zones. The default is all of the network's.
	Zones pulumi.StringArrayInput `pulumi:"zones,optional"`
	// EC2 instance types of one architecture, in order of preference. The default is the group's instanceType.
	InstanceTypes pulumi.StringArrayInput `pulumi:"instanceTypes,optional"`
	// Whether the machines beyond onDemandBase are spot instances.
	Spot pulumi.BoolInput `pulumi:"spot,optional" default:"false"`
	// How many machines are on demand even with spot.
	OnDemandBase pulumi.IntInput `pulumi:"onDemandBase,optional" default:"0"`
	// Whether a change replaces the running machines, new before old and without a drain. Otherwise only new machines get it.
	InstanceRefresh pulumi.BoolInput `pulumi:"instanceRefresh,optional" default:"true"`
}

// poolSettings is a checked Pool.
type poolSettings struct {
	minSize, maxSize, onDemandBase inputs.Value[int]
	zones, types                   inputs.Value[[]string]
	spot, refresh                  inputs.Value[bool]
	// tags are those of the Auto Scaling group itself.
	tags tagSet
}

// AWS's limits on an Auto Scaling group.
const (
	maxPoolTypes = 40
	maxPoolTags  = 50
	maxTagKey    = 128
)

// readPool makes w.nodes one node without a key, which stands for all of the pool's machines.
func (w *workerBuilder) readPool(r *inputs.Reader, args *WorkerGroupArgs) {
	switch {
	case args.Pool == nil && args.Nodes == nil:
		r.Fail("nodes", nil, "is required, unless the group is a pool; set one of the two")
	case args.Pool != nil && args.Nodes != nil:
		r.Fail("pool", nil, "is in place of nodes; remove one of the two")
	case args.Pool != nil && args.Drain != nil:
		r.Fail("drain", nil, "has no effect on a pool, whose machines Auto Scaling terminates; remove it")
	}
	if args.Pool == nil || w.network == nil {
		return
	}
	count := inputs.Between(0, 10000)
	p := &poolSettings{
		minSize:      r.Int("pool.minSize", args.Pool.MinSize).Check(count),
		maxSize:      r.Int("pool.maxSize", args.Pool.MaxSize).Check(count),
		onDemandBase: r.Int("pool.onDemandBase", args.Pool.OnDemandBase).Check(count),
		spot:         r.Bool("pool.spot", args.Pool.Spot),
		refresh:      r.Bool("pool.instanceRefresh", args.Pool.InstanceRefresh),
		zones:        inputs.Each(r.Strings("pool.zones", args.Pool.Zones).Default(inputs.Keys(w.network.Subnets)), names.Zone),
		types:        inputs.Each(r.Strings("pool.instanceTypes", args.Pool.InstanceTypes), names.InstanceType),
	}
	for _, least := range []inputs.Value[int]{p.minSize, p.onDemandBase} {
		if least.Known() && p.maxSize.Known() && least.V > p.maxSize.V {
			least.Fail("is more than pool.maxSize; use at most %d, or raise that", p.maxSize.V)
		}
	}
	node := w.group
	if p.types.Set {
		node.instanceType.V, node.instanceType.Origin = cmp.Or(append(p.types.V, "")...), p.types.Origin
	} else {
		p.types.V, p.types.Origin = []string{node.instanceType.V}, node.instanceType.Origin
	}
	if p.types.Known() && (len(p.types.V) == 0 || len(p.types.V) > maxPoolTypes) {
		p.types.Fail("has %d types; give 1 to %d", len(p.types.V), maxPoolTypes)
	}
	for _, name := range p.types.V {
		if p.types.Known() && names.Architecture(name) != node.architecture() {
			p.types.Fail("mixes amd64 and arm64, which need different images; make a group for each")
		}
	}
	if p.zones.Known() && len(p.zones.V) == 0 {
		p.zones.Fail("is empty; give at least one, or leave it out")
	}
	node.zone.Origin = p.zones.Origin
	for i := 0; p.zones.Known() && i < len(p.zones.V); i++ {
		node.zone = w.network.readZone(r, fmt.Sprintf("pool.zones[%d]", i), p.zones.AsString(p.zones.V[i]), false)
	}
	if !w.awsClusterID.Set {
		r.Warn("pool", "without the control plane's aws.cloudController, the Nodes of terminated machines stay, and the cluster autoscaler cannot work")
	}
	w.pool, w.nodes = p, []talosNode{node}
}

// readPoolTags tells the cluster autoscaler that the pool is this cluster's, and what a new Node would look like.
func (w *workerBuilder) readPoolTags(r *inputs.Reader, taints inputs.Value[[]string]) {
	const prefix = "k8s.io/cluster-autoscaler/"
	cluster := w.awsClusterID.Or(w.clusterName)
	tags := w.group.tags.with(prefix+"enabled", "true", w.labels, taints).with(prefix+cluster.V, "owned", cluster).
		with(prefix+"node-template/label/"+talosconfig.GroupLabel, w.groupName.V).
		with(prefix+"node-template/resources/ephemeral-storage", fmt.Sprintf("%dG", w.group.size.V), w.group.size)
	template := func(path, kind, key, value string) {
		name := prefix + "node-template/" + kind + "/" + key
		if tags = tags.with(name, value); len(name) > maxTagKey {
			r.Fail(path, key, "is too long for the autoscaler's tag; shorten it by %d characters", len(name)-maxTagKey)
		}
	}
	for _, key := range inputs.Keys(w.labels.V) {
		template("labels", "label", key, w.labels.V[key])
	}
	for _, text := range taints.V {
		taint, _ := talosconfig.ParseTaint(text) // A bad one has been reported.
		template("taints", "taint", taint.Key, taint.Value+":"+taint.Effect)
	}
	for _, key := range inputs.Keys(talosconfig.AdminLabels(w.labels.V)) {
		r.Fail("labels", key, "is a label that a kubelet may not set, and a pool's machines come and go without Pulumi; use a key outside kubernetes.io and k8s.io")
	}
	if len(tags.values) > maxPoolTags {
		r.Fail("tags", nil, "with the labels and taints make %d tags on the Auto Scaling group; AWS takes %d", len(tags.values), maxPoolTags)
	}
	w.pool.tags = tags
}

// launchTemplate gives a pool's machines what instance gives single ones.
func (w *workerBuilder) launchTemplate(node talosNode) (*ec2.LaunchTemplate, error) {
	tags, image := node.tags.named(w.clusterName.V+"-"+w.groupName.V), w.talosFleet.image(w.builder, node)
	disk := ec2.LaunchTemplateBlockDeviceMappingEbsArgs{
		VolumeType: pulumi.String("gp3"), VolumeSize: node.size.AsInt(node.size.V),
		Iops: node.iops.AsInt(node.iops.V), Throughput: node.throughput.AsInt(node.throughput.V),
		Encrypted: pulumi.String("true"), DeleteOnTermination: pulumi.String("true"),
	}
	if node.kmsKey.Set {
		disk.KmsKeyId = node.kmsKey.AsString(node.kmsKey.V)
	}
	// Under any other name the settings would make a second disk, and leave the root disk unencrypted.
	root, opts := pulumi.String("/dev/xvda").ToStringOutput(), w.options()
	if w.imageGone {
		opts = w.options(pulumi.IgnoreChanges([]string{"blockDeviceMappings[0].deviceName"}))
	} else {
		root = ec2.LookupAmiOutput(w.ctx, ec2.LookupAmiOutputArgs{
			IncludeDeprecated: pulumi.Bool(true),
			Filters:           ec2.GetAmiFilterArray{ec2.GetAmiFilterArgs{Name: pulumi.String("image-id"), Values: pulumi.StringArray{image}}},
		}, pulumi.Parent(w.self)).RootDeviceName()
	}
	args := &ec2.LaunchTemplateArgs{
		ImageId:              image,
		UserData:             w.userData[node.key],
		UpdateDefaultVersion: pulumi.Bool(true),
		BlockDeviceMappings:  ec2.LaunchTemplateBlockDeviceMappingArray{ec2.LaunchTemplateBlockDeviceMappingArgs{DeviceName: root, Ebs: disk}},
		NetworkInterfaces: ec2.LaunchTemplateNetworkInterfaceArray{ec2.LaunchTemplateNetworkInterfaceArgs{
			AssociatePublicIpAddress: pulumi.String("false"), DeleteOnTermination: pulumi.String("true"),
			SecurityGroups: w.groups(w.cluster.WorkerSecurityGroupID),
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
	if w.profile != nil {
		args.IamInstanceProfile = ec2.LaunchTemplateIamInstanceProfileArgs{Name: w.profile.ToStringOutput()}
	}
	return ec2.NewLaunchTemplate(w.ctx, names.Short(100, w.name, "pool"), args, opts...)
}

// mixture takes a numbered version of the template, since it is the change of number that starts a refresh.
func (p *poolSettings) mixture(template *ec2.LaunchTemplate) autoscaling.GroupMixedInstancesPolicyArgs {
	onDemandShare := 100
	if p.spot.V {
		onDemandShare = 0
	}
	return autoscaling.GroupMixedInstancesPolicyArgs{
		InstancesDistribution: autoscaling.GroupMixedInstancesPolicyInstancesDistributionArgs{
			OnDemandBaseCapacity:                p.onDemandBase.AsInt(p.onDemandBase.V),
			OnDemandPercentageAboveBaseCapacity: p.spot.AsInt(onDemandShare),
			SpotAllocationStrategy:              pulumi.String("price-capacity-optimized"),
		},
		LaunchTemplate: autoscaling.GroupMixedInstancesPolicyLaunchTemplateArgs{
			LaunchTemplateSpecification: autoscaling.GroupMixedInstancesPolicyLaunchTemplateLaunchTemplateSpecificationArgs{
				LaunchTemplateId: template.ID(), Version: template.LatestVersion.ApplyT(strconv.Itoa).(pulumi.StringOutput),
			},
			Overrides: p.types.AsStrings(p.types.V).ApplyT(func(types []string) (overrides []autoscaling.GroupMixedInstancesPolicyLaunchTemplateOverride) {
				for _, name := range types {
					overrides = append(overrides, autoscaling.GroupMixedInstancesPolicyLaunchTemplateOverride{InstanceType: &name})
				}
				return overrides
			}).(autoscaling.GroupMixedInstancesPolicyLaunchTemplateOverrideArrayOutput),
		},
	}
}

// autoScalingGroup never sets the desired capacity, so no deployment undoes what the autoscaler did.
func (w *workerBuilder) autoScalingGroup() error {
	p := w.pool
	template, err := w.launchTemplate(w.nodes[0])
	if err != nil {
		return err
	}
	var subnets pulumi.StringArray
	for _, zone := range p.zones.V {
		subnets = append(subnets, w.network.Subnets[zone].PrivateID)
	}
	args := &autoscaling.GroupArgs{
		MinSize: p.minSize.AsInt(p.minSize.V), MaxSize: p.maxSize.AsInt(p.maxSize.V),
		VpcZoneIdentifiers:   subnets,
		MixedInstancesPolicy: p.mixture(template),
		// Rebalancing terminates machines that have not been drained.
		SuspendedProcesses: pulumi.StringArray{pulumi.String("AZRebalance")},
		Tags: p.tags.AsStringMap(p.tags.values).ApplyT(func(values map[string]string) (tags []autoscaling.GroupTag) {
			for _, key := range inputs.Keys(values) {
				tags = append(tags, autoscaling.GroupTag{Key: key, Value: values[key]})
			}
			return tags
		}).(autoscaling.GroupTagArrayOutput),
	}
	if p.zones.Unknown {
		args.VpcZoneIdentifiers = p.zones.AsStrings(nil)
	}
	if p.refresh.V {
		args.InstanceRefresh = autoscaling.GroupInstanceRefreshArgs{
			Strategy: pulumi.String("Rolling"),
			// A tenth at a time. Auto Scaling cannot see a Node, so a new machine gets three minutes to join.
			Preferences: autoscaling.GroupInstanceRefreshPreferencesArgs{
				MinHealthyPercentage: pulumi.Int(100), MaxHealthyPercentage: pulumi.Int(110), InstanceWarmup: pulumi.String("180"),
			},
		}
	}
	group, err := autoscaling.NewGroup(w.ctx, names.Short(100, w.name, "pool"), args, w.options()...)
	if err != nil {
		return err
	}
	w.out.PoolName, w.out.NodeNames = group.Name, pulumi.StringMap{}.ToStringMapOutput()
	return w.custom(worker.Pool.Token, w.name, pulumi.Map{
		"name": group.Name, "group": w.groupName.AsString(w.groupName.V), "minSize": args.MinSize,
		"api": w.api(), "deadline": w.deadline.AsString(w.deadline.V),
	}, &pulumi.CustomResourceState{})
}
