package components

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

// talosImageOwner is the AWS account that publishes the official Talos images.
const talosImageOwner = "540036508848"

// catalog asks AWS what the region offers while arguments are read, once for each thing.
type catalog struct {
	ctx   *pulumi.Context
	opts  []pulumi.InvokeOption
	found map[string]foundImage
}

// foundImage is empty when AWS could not be asked. Whatever needs the image then reports why.
type foundImage struct {
	id, architecture string
	missing          bool
}

// newCatalog uses the AWS provider that a component with these options will have.
func newCatalog(ctx *pulumi.Context, opts []pulumi.ResourceOption) *catalog {
	c := &catalog{ctx: ctx, found: map[string]foundImage{}}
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

// image returns the newest image that a filter matches. The owner may be empty.
func (c *catalog) image(owner, filter, value string) foundImage {
	if found, asked := c.found[value]; asked {
		return found
	}
	args := &ec2.LookupAmiArgs{IncludeDeprecated: new(true), Filters: []ec2.GetAmiFilter{{Name: filter, Values: []string{value}}}}
	if owner != "" {
		args.Owners, args.MostRecent = []string{owner}, new(true)
	}
	var found foundImage
	if image, err := ec2.LookupAmi(c.ctx, args, c.opts...); err == nil {
		found = foundImage{id: image.Id, architecture: image.Architecture}
	} else {
		found.missing = strings.Contains(err.Error(), "returned no results")
	}
	c.found[value] = found
	return found
}

// checkImage checks an image that the user chose, if there is one, against the instance type.
func (c *catalog) checkImage(r *inputs.Reader, image, instanceType inputs.Value[string]) {
	if !image.Known() || !instanceType.Known() {
		return
	}
	_, asked := c.found[image.V]
	found, needed := c.image("", "image-id", image.V), awsArchitecture(names.Architecture(instanceType.V))
	switch {
	case found.missing && !asked:
		// Machines outlive a deregistered image, and their stack must stay deployable.
		r.Warn(image.Path, "AWS has no such image in this region, so no new machine can launch; check the ID, and that the image is shared with this account")
	case found.architecture != "" && found.architecture != needed:
		image.Fail("is an image for %s, and %s is an %s type; change one of the two", found.architecture, instanceType.Path, needed)
	}
}

// zoneCheck returns a check that the region has a zone. If AWS cannot be asked, every zone passes.
func (c *catalog) zoneCheck() func(string) (string, error) {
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
