package talos

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// talosImageOwner is the AWS account that publishes the official Talos images.
const talosImageOwner = "540036508848"

// CheckImages checks that each node's image exists and suits its instance type.
func (f *Fleet) CheckImages(r *inputs.Reader, catalog *declare.Catalog, nodes []Node) {
	for _, node := range nodes {
		if node.Image.Set {
			catalog.CheckImage(r, node.Image, node.InstanceType)
			f.ImageMissing = f.ImageMissing || catalog.Lacks(node.Image.V)
		} else if f.TalosVersion.Known() && node.Zone.Known() && node.InstanceType.Known() {
			name := f.imageName(node)
			if found := catalog.Image(talosImageOwner, "name", name); found.Missing {
				f.TalosVersion.Fail("has no official image for %s in %s; use a release that exists, or set image; machines that run stay if that is the ID of theirs. Check too that the AWS provider is for that region",
					node.Architecture(), declare.Region(node.Zone.V))
			} else if _, noted := f.images[name]; !noted && found.ID != "" {
				f.images[name] = pulumi.String(found.ID).ToStringOutput()
			}
		}
	}
}

// imageName is the name of a node's official AMI. It holds the release, so the AMI changes only with talosVersion.
func (f *Fleet) imageName(node Node) string {
	return fmt.Sprintf("talos-%s-%s-%s", compat.Tag(f.TalosVersion.V), declare.Region(node.Zone.V), node.Architecture())
}

// Image returns a node's AMI.
func (f *Fleet) Image(b *declare.Builder, node Node) pulumi.StringOutput {
	if node.Image.Set {
		return node.Image.AsString(node.Image.V)
	}
	if origin := inputs.From(f.TalosVersion, node.Zone, node.InstanceType); origin.Unknown {
		return origin.AsString("")
	}
	name := f.imageName(node)
	if _, found := f.images[name]; !found {
		f.images[name] = b.LookupImage(talosImageOwner, pulumi.String(name))
	}
	return f.images[name]
}
