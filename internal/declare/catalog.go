package declare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// Catalog asks AWS which zones and images the region has, so that a spec can be checked against them. It asks about each image once.
type Catalog struct {
	ctx   *pulumi.Context
	opts  []pulumi.InvokeOption
	found map[string]Image
}

// Image is what AWS said about an AMI. It is empty when AWS could not be asked; the resource that needs the image then reports why.
type Image struct {
	ID, Architecture string
	// Missing means that AWS answered, and has no such image.
	Missing bool
}

// NewCatalog uses the AWS provider that a component with these options will have.
func NewCatalog(ctx *pulumi.Context, opts []pulumi.ResourceOption) *Catalog {
	c := &Catalog{ctx: ctx, found: map[string]Image{}}
	given, err := pulumi.NewResourceOptions(opts...)
	if err != nil {
		return c // Registering the component fails in the same way.
	}
	if given.Parent != nil {
		c.opts = append(c.opts, pulumi.Parent(given.Parent))
	}
	for _, provider := range append(slices.Clip(given.Providers), given.Provider) {
		if provider == nil {
			continue
		}
		urn := inputs.NewReader(ctx, "").String("", provider.URN().ToStringOutput())
		if strings.Contains(urn.V, "pulumi:providers:aws::") {
			c.opts = append(c.opts, pulumi.Provider(provider))
		}
	}
	return c
}

// Image returns the newest image that a filter matches. The owner may be empty.
func (c *Catalog) Image(owner, filter, value string) Image {
	if found, asked := c.found[value]; asked {
		return found
	}
	args := &ec2.LookupAmiArgs{IncludeDeprecated: new(true), Filters: []ec2.GetAmiFilter{{Name: filter, Values: []string{value}}}}
	if owner != "" {
		args.Owners, args.MostRecent = []string{owner}, new(true)
	}
	var found Image
	if image, err := ec2.LookupAmi(c.ctx, args, c.opts...); err == nil {
		found = Image{ID: image.Id, Architecture: image.Architecture}
	} else {
		found.Missing = strings.Contains(err.Error(), "returned no results")
	}
	c.found[value] = found
	return found
}

// CheckImage checks an image that the user chose, if there is one, against the instance type.
func (c *Catalog) CheckImage(r *inputs.Reader, image, instanceType inputs.Value[string]) {
	if !image.Known() || !instanceType.Known() {
		return
	}
	_, asked := c.found[image.V]
	found, needed := c.Image("", "image-id", image.V), EC2Architecture(names.Architecture(instanceType.V))
	switch {
	case found.Missing && !asked:
		// Machines outlive a deregistered image, and their stack must stay deployable.
		r.Warn(image.Path, "AWS has no such image in this region, so no new machine can launch; check the ID, and that the image is shared with this account")
	case found.Architecture != "" && found.Architecture != needed:
		image.Fail("is an image for %s, and %s is an %s type; change one of the two", found.Architecture, instanceType.Path, needed)
	}
}

// ZoneCheck returns a check that the region has a zone. If AWS cannot be asked, every zone passes.
func (c *Catalog) ZoneCheck() func(string) (string, error) {
	var offered []string
	if found, err := aws.GetAvailabilityZones(c.ctx, &aws.GetAvailabilityZonesArgs{}, c.opts...); err == nil {
		offered = found.Names
	}
	return func(zone string) (string, error) {
		if len(offered) > 0 && !slices.Contains(offered, zone) {
			return "", fmt.Errorf("is not a zone of the AWS provider's region; use %s, or another region", strings.Join(offered, ", "))
		}
		return zone, nil
	}
}

// Lacks says whether CheckImage has found that AWS does not have the image with this ID.
func (c *Catalog) Lacks(imageID string) bool { return c.found[imageID].Missing }
