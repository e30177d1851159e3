package components

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// TalosMachine says where one control-plane machine or worker is.
type TalosMachine struct {
	// ID of the EC2 instance.
	InstanceID pulumi.StringOutput `pulumi:"instanceId"`
	// Its address in the VPC.
	PrivateIP pulumi.StringOutput `pulumi:"privateIp"`
	// The address that the deployer dials: the public one, if it has one.
	Address pulumi.StringOutput `pulumi:"address"`
}

// talosNode is the checked settings of one Talos machine, or those that a group's machines share.
type talosNode struct {
	hardware
	key         string
	zone, image inputs.Value[string]
	patches     []talosconfig.Patch
	// patched is the origin of the patches.
	patched inputs.Origin
}

// talosImageGiB is the size of the amd64 image for AWS (FillDefaults in Talos's pkg/imager/profile/output.go).
const talosImageGiB = 11

// readTalosNode reads a group's settings (path "", base holding only tags) or a node's (path "nodes.a.").
func readTalosNode(r *inputs.Reader, path string, args TalosNode, base talosNode) talosNode {
	patches := r.Strings(path+"configPatches", args.ConfigPatches)
	node := talosNode{
		hardware: readHardware(r, path, args.InstanceType, args.Disk, args.Tags, base.hardware),
		image:    r.String(path+"image", args.Image).Check(names.ID("ami")).Or(base.image),
		patches:  slices.Clip(base.patches),
		patched:  inputs.From(base.patched, patches),
	}
	if args.Disk != nil && args.Disk.Size != nil && node.size.Known() && node.size.V < talosImageGiB {
		node.size.Fail("is smaller than Talos's image; use at least %d", talosImageGiB)
	}
	if len(patches.V) > talosconfig.MaxPatches {
		r.Fail(patches.Path, nil, "has %d patches; give at most %d, with several documents in each if need be", len(patches.V), talosconfig.MaxPatches)
		return node
	}
	for i, text := range patches.V {
		node.patches = append(node.patches, talosconfig.Patch{Path: fmt.Sprintf("%s[%d]", patches.Path, i), Text: text})
	}
	return node
}

func readTalosNodes(r *inputs.Reader, given map[string]TalosNode, group talosNode, network *NetworkRef, public bool) []talosNode {
	nodes := make([]talosNode, 0, len(given))
	for _, key := range inputs.Keys(given) {
		if _, err := names.Label(key); err != nil {
			r.Fail("nodes", key, "%v", err)
		}
		path := "nodes." + key + "."
		node := readTalosNode(r, path, given[key], group)
		node.key, node.zone = key, network.readZone(r, path+"zone", given[key].Zone, public)
		nodes = append(nodes, node)
	}
	return nodes
}

// failConfig records why a node's machine config cannot be made. A secret patch's reason could quote it.
func (n talosNode) failConfig(r *inputs.Reader, err error) {
	patches, ok := errors.AsType[talosconfig.PatchErrors](err)
	if !ok {
		r.Fail("nodes."+n.key, nil, "%v", err)
	}
	for _, patch := range patches {
		if n.patched.Secret && patch.MayQuote {
			r.Fail(patch.Path, nil, "is refused by Talos, in words that could quote a secret; try it with `talosctl machineconfig patch` and `talosctl validate`")
		} else {
			r.Fail(patch.Path, nil, "%s", patch.Reason)
		}
	}
}

// readVersions checks a Talos release and the Kubernetes release that is to run on it. Both lose a leading v.
func readVersions(talos, kubernetes inputs.Value[string]) (_, _ inputs.Value[string]) {
	talos = talos.Check(names.Version).Check(func(v string) (string, error) { return v, talosconfig.CheckTalosVersion(v) })
	return talos, kubernetes.Check(names.Version).Check(func(v string) (string, error) { return v, talosconfig.CheckKubernetesVersion(v, talos.V) })
}

// talosFleet launches the machines of one control plane or worker group.
type talosFleet struct {
	version inputs.Value[string]
	network *NetworkRef
	public  bool
	profile pulumi.StringInput
	extra   inputs.Value[[]string]
	images  map[string]pulumi.StringOutput
	// imageGone says that AWS no longer has an image that the user chose.
	imageGone bool
	// launchGroups is the security groups, which all the machines share.
	launchGroups pulumi.StringArrayInput
	// settings replace the machines when they change.
	settings map[string]any
}

// maxExtraGroups keeps a machine within AWS's default quota of five security groups.
const maxExtraGroups = 4

func readExtraGroups(r *inputs.Reader, in pulumi.StringArrayInput) inputs.Value[[]string] {
	groups := inputs.Each(r.Strings("securityGroupIds", in), names.ID("sg"))
	if len(groups.V) > maxExtraGroups {
		groups.Fail("are too many; give at most %d", maxExtraGroups)
	}
	return groups
}

func (f *talosFleet) launch(b *builder, node talosNode, title string, group pulumi.StringInput, userData pulumi.StringPtrInput, opts ...pulumi.ResourceOption) (*ec2.Instance, error) {
	if f.launchGroups == nil {
		f.launchGroups = f.groups(group)
	}
	m := machine{
		hardware: node.hardware, key: node.key, title: title, spec: node.fingerprint(f.settings),
		image: f.image(b, node), subnet: f.network.subnet(node.zone, f.public), public: f.public, userData: userData,
		groups: f.launchGroups,
	}
	if f.profile != nil {
		m.profile = f.profile.ToStringOutput()
	}
	return b.instance(m, opts...)
}

// groups returns the tier's security group and the user's.
func (f *talosFleet) groups(own pulumi.StringInput) pulumi.StringArrayOutput {
	return pulumi.All(own, f.extra.AsStrings(f.extra.V)).ApplyT(func(v []any) []string {
		return append([]string{v[0].(string)}, v[1].([]string)...)
	}).(pulumi.StringArrayOutput)
}

// findImages checks that each node's image exists and suits its instance type.
func (f *talosFleet) findImages(r *inputs.Reader, offers *catalog, nodes []talosNode) {
	for _, node := range nodes {
		if node.image.Set {
			offers.checkImage(r, node.image, node.instanceType)
			f.imageGone = f.imageGone || offers.found[node.image.V].missing
		} else if f.version.Known() && node.zone.Known() && node.instanceType.Known() {
			name := f.imageName(node)
			if found := offers.image(talosImageOwner, "name", name); found.missing {
				f.version.Fail("has no official image for %s in %s; use a release that exists, or set image; machines that run stay if that is the ID of theirs. Check too that the AWS provider is for that region",
					node.architecture(), region(node.zone.V))
			} else if _, noted := f.images[name]; !noted && found.id != "" {
				f.images[name] = pulumi.String(found.id).ToStringOutput()
			}
		}
	}
}

// imageName is the name of a node's official AMI. It holds the release, so the AMI changes only with talosVersion.
func (f *talosFleet) imageName(node talosNode) string {
	return fmt.Sprintf("talos-%s-%s-%s", talosconfig.Tag(f.version.V), region(node.zone.V), node.architecture())
}

// image returns a node's AMI.
func (f *talosFleet) image(b *builder, node talosNode) pulumi.StringOutput {
	if node.image.Set {
		return node.image.AsString(node.image.V)
	}
	if origin := inputs.From(f.version, node.zone, node.instanceType); origin.Unknown {
		return origin.AsString("")
	}
	name := f.imageName(node)
	if _, found := f.images[name]; !found {
		f.images[name] = b.image(talosImageOwner, pulumi.String(name))
	}
	return f.images[name]
}

func talosMachine(instance *ec2.Instance, public bool) TalosMachine {
	return TalosMachine{InstanceID: instance.ID().ToStringOutput(), PrivateIP: instance.PrivateIp, Address: accessAddress(instance, public)}
}
