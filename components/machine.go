package components

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Disk is a machine's encrypted gp3 disk. A node's settings override its group's one by one.
type Disk struct {
	// Size in GiB, at least 10, or 11 for Talos. The default is 50.
	Size pulumi.IntInput `pulumi:"size,optional"`
	// Provisioned IOPS, at most 500 per GiB. The default is 3000.
	Iops pulumi.IntInput `pulumi:"iops,optional"`
	// Throughput in MiB/s, at most a quarter of the IOPS. The default is 125.
	Throughput pulumi.IntInput `pulumi:"throughput,optional"`
	// ARN of the KMS key that encrypts the disk. The default is the account's key for EBS.
	KmsKeyArn pulumi.StringInput `pulumi:"kmsKeyArn,optional"`
}

// hardware is the checked settings that machines of all tiers have.
type hardware struct {
	instanceType           inputs.Value[string]
	size, iops, throughput inputs.Value[int]
	kmsKey                 inputs.Value[string]
	tags                   tagSet
}

// readHardware reads a group's settings (path "", base holding only tags) or a node's
// (path "nodes.a.", base being its group's).
func readHardware(r *inputs.Reader, path string, instanceType pulumi.StringInput, disk *Disk, tags pulumi.StringMapInput, base hardware) hardware {
	if disk == nil {
		disk = &Disk{}
	}
	number := func(name string, in pulumi.IntInput, inherited inputs.Value[int], fallback, low, high int) inputs.Value[int] {
		v := r.Int(path+"disk."+name, in).Check(inputs.Between(low, high))
		if inherited.Set {
			return v.Or(inherited)
		}
		return v.Default(fallback)
	}
	h := hardware{
		instanceType: r.String(path+"instanceType", instanceType).Check(names.InstanceType).Or(base.instanceType),
		size:         number("size", disk.Size, base.size, 50, 10, 16384),
		iops:         number("iops", disk.Iops, base.iops, 3000, 3000, 16000),
		throughput:   number("throughput", disk.Throughput, base.throughput, 125, 125, 1000),
		kmsKey:       r.String(path+"disk.kmsKeyArn", disk.KmsKeyArn).Check(names.KeyARN).Or(base.kmsKey),
		tags:         readTags(r, path+"tags", tags, base.tags),
	}
	if h.size.Known() && h.iops.Known() && h.iops.V > 500*h.size.V {
		h.iops.Fail("is more than gp3 gives a disk of %d GiB; use at most %d, or a larger disk", h.size.V, 500*h.size.V)
	}
	if h.iops.Known() && h.throughput.Known() && 4*h.throughput.V > h.iops.V {
		h.throughput.Fail("is more than gp3 gives at %d IOPS; use at most %d, or more IOPS", h.iops.V, h.iops.V/4)
	}
	return h
}

// architecture is amd64 or arm64, as far as the instance type is known.
func (h hardware) architecture() string { return names.Architecture(h.instanceType.V) }

// fingerprint sums up everything whose change must replace the machine: its hardware, and the
// settings, which came from the given sources. The form of the sum must never change.
func (h hardware) fingerprint(settings map[string]any, from ...inputs.Source) pulumi.StringOutput {
	all := map[string]any{
		"instanceType": h.instanceType.V, "size": h.size.V, "iops": h.iops.V, "throughput": h.throughput.V, "kmsKey": h.kmsKey.V,
	}
	maps.Copy(all, settings)
	text, _ := json.Marshal(all) // Plain values always encode.
	origin := inputs.From(append(from, h.instanceType, h.size, h.iops, h.throughput, h.kmsKey)...)
	origin.Secret = false // It ends up in a tag, and gives nothing away.
	sum := sha256.Sum256(text)
	return origin.AsString(fmt.Sprintf("%x", sum[:6]))
}

// specTag holds a machine's fingerprint, so that a diff shows why it is replaced.
const specTag = "kubetier:spec"

// machine is one EC2 instance.
type machine struct {
	hardware
	key string
	// title is the name that the AWS console shows.
	title string
	// spec replaces the machine when it changes; see fingerprint.
	spec    pulumi.StringInput
	image   pulumi.StringInput
	subnet  pulumi.StringInput
	public  bool
	groups  pulumi.StringArrayInput
	profile pulumi.StringPtrInput
	// userData is in base64.
	userData pulumi.StringPtrInput
}

// instance launches a machine. The AWS provider would change the type or the user data of a running
// machine by a stop and start that no health check gates, so those changes replace it, new before old.
func (b *builder) instance(m machine, opts ...pulumi.ResourceOption) (*ec2.Instance, error) {
	tags := m.tags.with("kubetier:node", m.key).named(m.title)
	disk := ec2.InstanceRootBlockDeviceArgs{
		VolumeType:          pulumi.String("gp3"),
		VolumeSize:          m.size.AsInt(m.size.V),
		Iops:                m.iops.AsInt(m.iops.V),
		Throughput:          m.throughput.AsInt(m.throughput.V),
		Encrypted:           pulumi.Bool(true),
		DeleteOnTermination: pulumi.Bool(true),
		Tags:                tags,
	}
	if m.kmsKey.Set {
		disk.KmsKeyId = m.kmsKey.AsString(m.kmsKey.V)
	}
	args := &ec2.InstanceArgs{
		Ami:                      m.image,
		InstanceType:             m.instanceType.AsString(m.instanceType.V),
		SubnetId:                 m.subnet,
		AssociatePublicIpAddress: pulumi.Bool(m.public),
		VpcSecurityGroupIds:      m.groups,
		UserDataBase64:           m.userData,
		UserDataReplaceOnChange:  pulumi.Bool(true),
		RootBlockDevice:          disk,
		MetadataOptions: ec2.InstanceMetadataOptionsArgs{
			HttpEndpoint:            pulumi.String("enabled"),
			HttpTokens:              pulumi.String("required"),
			HttpPutResponseHopLimit: pulumi.Int(1),
		},
		Tags: pulumi.All(tags, m.spec).ApplyT(func(v []any) map[string]string {
			all := maps.Clone(v[0].(map[string]string))
			all[specTag] = v[1].(string)
			return all
		}).(pulumi.StringMapOutput),
	}
	if m.profile != nil {
		args.IamInstanceProfile = m.profile
	}
	// The trigger does the work. The type is named too, for one that was changed by hand and then refreshed.
	opts = append(opts, replaceable, pulumi.ReplacementTrigger(m.spec), pulumi.ReplaceOnChanges([]string{"instanceType"}))
	return ec2.NewInstance(b.ctx, b.child(m.key), args, b.options(opts...)...)
}

// awsArchitecture is an architecture as EC2 spells it.
func awsArchitecture(architecture string) string {
	if architecture == "amd64" {
		return "x86_64"
	}
	return architecture
}

// accessAddress is the address that the deployer dials.
func accessAddress(instance *ec2.Instance, public bool) pulumi.StringOutput {
	if public {
		return instance.PublicIp
	}
	return instance.PrivateIp
}

// runningIn looks up the machines that run in a security group now.
// That includes those that a failed or killed deployment left behind, which no resource knows of.
func (b *builder) runningIn(group pulumi.StringInput, more ...ec2.GetInstancesFilterInput) ec2.GetInstancesResultOutput {
	return b.instancesIn(group, []string{"pending", "running"}, more...)
}

func (b *builder) instancesIn(group pulumi.StringInput, states []string, more ...ec2.GetInstancesFilterInput) ec2.GetInstancesResultOutput {
	return ec2.GetInstancesOutput(b.ctx, ec2.GetInstancesOutputArgs{
		InstanceStateNames: pulumi.ToStringArray(states),
		Filters: append(ec2.GetInstancesFilterArray{ec2.GetInstancesFilterArgs{
			Name: pulumi.String("instance.group-id"), Values: pulumi.StringArray{group},
		}}, more...),
	}, pulumi.Parent(b.self))
}

// accessAddresses is accessAddress for what runningIn found.
func accessAddresses(found ec2.GetInstancesResultOutput, public bool) pulumi.StringArrayOutput {
	if public {
		return found.PublicIps()
	}
	return found.PrivateIps()
}

// image looks up the newest image of an owner whose name fits a pattern.
func (b *builder) image(owner string, name pulumi.StringInput) pulumi.StringOutput {
	return ec2.LookupAmiOutput(b.ctx, ec2.LookupAmiOutputArgs{
		MostRecent: pulumi.Bool(true),
		// A pinned release must still be found once AWS has marked its image as old.
		IncludeDeprecated: pulumi.Bool(true),
		Owners:            pulumi.StringArray{pulumi.String(owner)},
		Filters:           ec2.GetAmiFilterArray{ec2.GetAmiFilterArgs{Name: pulumi.String("name"), Values: pulumi.StringArray{name}}},
	}, pulumi.Parent(b.self)).Id()
}
