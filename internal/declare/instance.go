package declare

import (
	"maps"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// specTag holds a machine's fingerprint, so that a diff shows why it is replaced.
const specTag = "kubetier:spec"

const nodeTag = "kubetier:node"

// Machine is one EC2 instance.
type Machine struct {
	Hardware
	Key string
	// Title is the name that the AWS console shows.
	Title string
	// Trigger replaces the machine when it changes. It is made from the Fingerprint.
	Trigger        pulumi.StringInput
	Image          pulumi.StringInput
	Subnet         pulumi.StringInput
	Public         bool
	SecurityGroups pulumi.StringArrayInput
	Profile        pulumi.StringPtrInput
	// UserData is in base64.
	UserData pulumi.StringPtrInput
	// DataDisks must be part of the Trigger.
	DataDisks []DataDisk
	// Maintenance is changed in place, while the machine runs. If it is nil, the machine keeps what it has.
	Maintenance ec2.InstanceMaintenanceOptionsPtrInput
}

// Instance launches a machine. The AWS provider would change the type or the user data of a running
// machine by a stop and start that no health check gates, so those changes replace it, new before old.
func (b *Builder) Instance(m Machine, opts ...pulumi.ResourceOption) (*ec2.Instance, error) {
	own := m.Tags.With(nodeTag, m.Key)
	tags := own.Named(m.Title)
	disk := ec2.InstanceRootBlockDeviceArgs{
		VolumeType:          pulumi.String("gp3"),
		VolumeSize:          m.Size.AsInt(m.Size.V),
		Iops:                m.IOPS.AsInt(m.IOPS.V),
		Throughput:          m.Throughput.AsInt(m.Throughput.V),
		Encrypted:           pulumi.Bool(true),
		DeleteOnTermination: pulumi.Bool(true),
		Tags:                tags,
	}
	// The provider gives a disk its defaultTags only at the launch. It would report them as missing from tags for ever, and follows
	// tagsAll only in an update that leaves tags alone.
	if defaults := b.Catalog.DefaultTags(); len(defaults) > 0 {
		own = own.Over(defaults)
		disk.TagsAll = own.Named(m.Title)
		opts = append(opts, pulumi.IgnoreChanges([]string{"rootBlockDevice.tags"}))
	}
	if m.KMSKey.Set {
		disk.KmsKeyId = m.KMSKey.AsString(m.KMSKey.V)
	}
	args := &ec2.InstanceArgs{
		Ami:                      m.Image,
		InstanceType:             m.InstanceType.AsString(m.InstanceType.V),
		SubnetId:                 m.Subnet,
		AssociatePublicIpAddress: pulumi.Bool(m.Public),
		VpcSecurityGroupIds:      m.SecurityGroups,
		UserDataBase64:           m.UserData,
		UserDataReplaceOnChange:  pulumi.Bool(true),
		RootBlockDevice:          disk,
		MaintenanceOptions:       m.Maintenance,
		MetadataOptions: ec2.InstanceMetadataOptionsArgs{
			HttpEndpoint:            pulumi.String("enabled"),
			HttpTokens:              pulumi.String("required"),
			HttpPutResponseHopLimit: pulumi.Int(1),
		},
		Tags: pulumi.All(tags, m.Trigger).ApplyT(func(v []any) map[string]string {
			all := maps.Clone(v[0].(map[string]string))
			all[specTag] = v[1].(string)
			return all
		}).(pulumi.StringMapOutput),
	}
	if m.Profile != nil {
		args.IamInstanceProfile = m.Profile
	}
	// The trigger covers every change that the user makes in the program. ReplaceOnChanges covers an instance type that
	// was changed by hand and then refreshed.
	opts = append(opts, Replaceable, pulumi.ReplacementTrigger(m.Trigger), pulumi.ReplaceOnChanges([]string{"instanceType"}))
	if len(m.DataDisks) > 0 {
		args.EbsBlockDevices = instanceDataDisks(m.DataDisks, tags)
		// A refresh reads the volumes that pods have mounted into this list, and the AWS provider would then replace the machine.
		opts = append(opts, pulumi.IgnoreChanges([]string{"ebsBlockDevices"}))
	}
	instance, err := ec2.NewInstance(b.Ctx, b.Child(m.Key), args, b.Options(opts...)...)
	if err != nil {
		return nil, err
	}
	return instance, b.tagDataDisks(instance, m.Key, m.DataDisks, own)
}

// AccessAddress is the address at which the computer that runs Pulumi reaches a machine.
func AccessAddress(instance *ec2.Instance, public bool) pulumi.StringOutput {
	if public {
		return instance.PublicIp
	}
	return instance.PrivateIp
}

// RunningIn looks up the machines that run in a security group now.
// That includes those that a failed or killed deployment left behind, which no resource knows of.
func (b *Builder) RunningIn(group pulumi.StringInput, more ...ec2.GetInstancesFilterInput) ec2.GetInstancesResultOutput {
	return b.InstancesIn(group, []string{"pending", "running"}, more...)
}

// InstancesIn looks up the machines in a security group that are in one of the given EC2 states.
func (b *Builder) InstancesIn(group pulumi.StringInput, states []string, more ...ec2.GetInstancesFilterInput) ec2.GetInstancesResultOutput {
	return ec2.GetInstancesOutput(b.Ctx, ec2.GetInstancesOutputArgs{
		InstanceStateNames: pulumi.ToStringArray(states),
		Filters: append(ec2.GetInstancesFilterArray{ec2.GetInstancesFilterArgs{
			Name: pulumi.String("instance.group-id"), Values: pulumi.StringArray{group},
		}}, more...),
	}, pulumi.Parent(b.Self))
}

// AccessAddresses is AccessAddress for what RunningIn found.
func AccessAddresses(found ec2.GetInstancesResultOutput, public bool) pulumi.StringArrayOutput {
	if public {
		return found.PublicIps()
	}
	return found.PrivateIps()
}
