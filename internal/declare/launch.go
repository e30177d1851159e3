package declare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// Launch is a machine that a component wants, with the questions to AWS that tell whether it can be launched.
type Launch struct {
	InstanceType, Zone inputs.Value[string]
	// tags tell the component's machines from the others in the account.
	tags  Tags
	image ImageChoice

	kind    func() (*ec2.GetInstanceTypeResult, error)
	offered func() ec2.GetInstanceTypeOfferingsResult
}

// ImageChoice is the image of a Launch.
type ImageChoice struct {
	// Found is nil while it is not known which image is meant.
	Found func() Image
	// From is the input that chooses the image. It is not set for an image that follows Amazon's releases, in which case a machine
	// that runs may have an earlier one.
	From inputs.Value[string]
}

// Launch asks AWS about a machine, and does not wait for the answers. So make all of a component's launches before checking any.
func (c *Catalog) Launch(h Hardware, zone inputs.Value[string], image ImageChoice) Launch {
	l, name := Launch{InstanceType: h.InstanceType, Zone: zone, tags: h.Tags, image: image}, h.InstanceType.V
	if !h.InstanceType.Known() {
		return l
	}
	l.kind = Ask(c, "instance type "+name, func(ctx *pulumi.Context, opts ...pulumi.InvokeOption) (*ec2.GetInstanceTypeResult, error) {
		return ec2.GetInstanceType(ctx, &ec2.GetInstanceTypeArgs{InstanceType: name}, opts...)
	})
	l.offered = ask(c, "zones of "+name, func(ctx *pulumi.Context, opts ...pulumi.InvokeOption) (*ec2.GetInstanceTypeOfferingsResult, error) {
		return ec2.GetInstanceTypeOfferings(ctx, &ec2.GetInstanceTypeOfferingsArgs{
			LocationType: new("availability-zone"), Filters: []ec2.GetInstanceTypeOfferingsFilter{{Name: "instance-type", Values: []string{name}}},
		}, opts...)
	})
	c.defaultTags() // The machine's disk will need them.
	return l
}

// Obstacle is why AWS would refuse a Launch.
type Obstacle struct {
	Kind ObstacleKind
	// Text follows the instance type in a sentence, and ends with the fix.
	Text string
}

// ObstacleKind says what an Obstacle is about.
type ObstacleKind int

// The kinds of Obstacle. None also stands for one that AWS could not be asked about.
const (
	None ObstacleKind = iota
	NoSuchType
	DoesNotBoot
	NotInZone
)

// Obstacle waits for the answers about a launch.
func (c *Catalog) Obstacle(l Launch) Obstacle {
	if l.kind == nil {
		return Obstacle{}
	}
	kind, err := l.kind()
	offered := l.offered()
	if IsNotFound(err) || err != nil && strings.Contains(err.Error(), "InvalidInstanceType") {
		return Obstacle{NoSuchType, "is not an instance type in the AWS provider's region; check its spelling, or use one that `aws ec2 describe-instance-type-offerings` lists"}
	}
	if from := l.image.From; err == nil && l.image.Found != nil && (!from.Set || from.Known()) {
		if lack := lacks(kind, l.image.Found()); lack != "" && from.Set {
			return Obstacle{DoesNotBoot, fmt.Sprintf("cannot boot the image of %s, which %s; change one of the two", from.Mention(), lack)}
		} else if lack != "" {
			return Obstacle{DoesNotBoot, fmt.Sprintf("cannot boot the default image, which %s; use another type, or set image", lack)}
		}
	}
	// A zone that the region does not have is the network's mistake.
	if offered.LocationType == nil || !l.Zone.Known() || slices.Contains(offered.Locations, l.Zone.V) || !slices.Contains(c.zones(), l.Zone.V) {
		return Obstacle{}
	}
	fix := "use another type"
	if len(offered.Locations) > 0 {
		fix += ", or one of the zones " + strings.Join(slices.Sorted(slices.Values(offered.Locations)), ", ")
	}
	return Obstacle{NotInZone, fmt.Sprintf("is not offered in %s; %s", l.Zone.Mention(), fix)}
}

// lacks says what an image needs and an instance type does not have, or the other way round. It returns "" if they go together.
func lacks(kind *ec2.GetInstanceTypeResult, image Image) string {
	without := func(supported []string, needed string) bool {
		return len(supported) > 0 && !slices.Contains(supported, needed)
	}
	switch {
	case image.Architecture == "":
		return ""
	case without(kind.SupportedArchitectures, image.Architecture):
		return "is for " + image.Architecture
	case image.BootMode == "uefi" && without(kind.BootModes, "uefi"):
		return "needs a type that has UEFI, such as m7i.large"
	case image.BootMode == "legacy-bios" && without(kind.BootModes, "legacy-bios"):
		return "needs a type that has a legacy BIOS"
	case kind.EnaSupport == "required" && !image.ENA:
		return "was registered without the ENA support that this type requires"
	}
	return ""
}

// CheckNodes refuses each machine that AWS would not launch, and warns if they do not fit the account's quotas. With
// newBeforeOld, a roll launches all the new machines before it terminates any.
func (c *Catalog) CheckNodes(r *inputs.Reader, launches []Launch, newBeforeOld bool) {
	needs := make([]Need, len(launches))
	for i, l := range launches {
		if needs[i] = (Need{Launch: l, Running: 1}); newBeforeOld {
			needs[i].Extra = 1
		}
	}
	checkQuotas := c.CountVCPUs(r, needs...)
	// Machines of one type in one zone have the same obstacle, which is reported for the first.
	reported := map[string]bool{}
	for _, l := range launches {
		obstacle := c.Obstacle(l)
		if key := l.InstanceType.Path + " " + l.Zone.V; obstacle.Kind != None && !reported[key] {
			reported[key] = true
			c.Report(r, l.InstanceType, obstacle, c.mayRun(l, obstacle))
		}
	}
	checkQuotas()
}

// Report refuses an instance type for an obstacle. It only warns if the type is in use, since AWS retires types while machines
// of them still run, and their stack must stay deployable.
func (c *Catalog) Report(r *inputs.Reader, instanceType inputs.Value[string], obstacle Obstacle, inUse bool) {
	if !inUse {
		instanceType.Fail("%s", obstacle.Text)
		return
	}
	c.warn(r, instanceType.Path, "%s %s. Machines that exist are left alone, but no such machine can be launched", instanceType.Show(instanceType.V), obstacle.Text)
}

// mayRun reports whether the component has a machine like the one that cannot be launched, or whether that cannot be told.
func (c *Catalog) mayRun(l Launch, obstacle Obstacle) bool {
	filters := map[string]string{"instance-type": l.InstanceType.V}
	if obstacle.Kind == NotInZone {
		filters["availability-zone"] = l.Zone.V
	} else if obstacle.Kind == DoesNotBoot && l.image.From.Set {
		filters["image-id"] = l.image.Found().ID
	}
	return c.MayHaveMachines(l.tags, filters)
}

// MayHaveMachines reports whether the component with these tags has a machine that passes EC2's filters, or whether that cannot be told.
func (c *Catalog) MayHaveMachines(tags Tags, filters map[string]string) bool {
	args := machinesOf(tags)
	for _, name := range inputs.Keys(filters) {
		args.Filters = append(args.Filters, ec2.GetInstancesFilter{Name: name, Values: []string{filters[name]}})
	}
	found, err := Ask(c, fmt.Sprint("machines ", *args), func(ctx *pulumi.Context, opts ...pulumi.InvokeOption) (*ec2.GetInstancesResult, error) {
		return ec2.GetInstances(ctx, args, opts...)
	})()
	return err != nil || len(found.Ids) > 0
}

// machinesOf selects the instances of the component with these tags that are not terminated or on their way there.
func machinesOf(tags Tags) *ec2.GetInstancesArgs {
	return &ec2.GetInstancesArgs{InstanceStateNames: []string{"pending", "running", "stopping", "stopped"}, InstanceTags: tags.Owner()}
}
