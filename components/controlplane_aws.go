package components

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/awsaddons"
	"github.com/kubetier/pulumi-kubetier/internal/controlplane"
	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/policy"
)

// AwsIntegration lets a cluster make load balancers and disks in AWS.
type AwsIntegration struct {
	// Whether the AWS cloud controller runs, which gives Services of type LoadBalancer theirs. A change replaces all Talos machines.
	CloudController bool `pulumi:"cloudController,optional"`
	// Whether the EBS CSI driver runs, with an encrypted StorageClass named gp3. It needs cloudController.
	Volumes bool `pulumi:"volumes,optional"`
	// Whether gp3 is the default StorageClass.
	DefaultStorageClass pulumi.BoolInput `pulumi:"defaultStorageClass,optional" default:"true"`
	// Images to use in place of the pinned ones, by the last part of their names, such as cloud-controller-manager.
	Images pulumi.StringMapInput `pulumi:"images,optional"`
}

// awsSettings is a ControlPlane's checked AwsIntegration.
type awsSettings struct {
	addons awsaddons.Settings
	origin inputs.Origin
	// clusterID is not set without the cloud controller.
	clusterID inputs.Value[string]
}

// withClusterTag marks a machine or a security group as one that the cloud controller may use. The controllers
// write "owned" on what they make, so that value finds their resources and none of the stack's.
func (t tagSet) withClusterTag(clusterID inputs.Value[string]) tagSet {
	if !clusterID.Set {
		return t
	}
	return t.with(policy.ClusterTag(clusterID.V), "shared", clusterID)
}

func (s *controlPlaneSettings) readAws(r *inputs.Reader, args *AwsIntegration) {
	if args != nil && args.Volumes && !args.CloudController {
		r.Fail("aws.volumes", true, "needs the cloud controller; set aws.cloudController too")
	}
	if args == nil || !args.CloudController || s.network == nil {
		return
	}
	// Stacks in one account may give their clusters the same name. The plan keeps the VPC and the endpoint from changing.
	vpc := r.String("network.vpcId", s.network.VpcID)
	sum := sha256.Sum256([]byte(vpc.V + " " + s.host.V))
	id := inputs.Plain(r, "name", fmt.Sprintf("%s-%x", s.clusterName.V, sum[:4]))
	id.Origin = inputs.From(vpc, s.host)

	images := inputs.Entries(r.StringMap("aws.images", args.Images), awsaddons.CheckImage)
	isDefault := r.Bool("aws.defaultStorageClass", args.DefaultStorageClass)
	s.aws = awsSettings{clusterID: id, origin: inputs.From(id, images, isDefault, s.kubernetes), addons: awsaddons.Settings{
		ClusterID: id.V, CloudController: true, Volumes: args.Volumes, DefaultStorageClass: isDefault.V,
		KubernetesVersion: s.kubernetes.V, Images: images.V,
	}}
	s.config.CloudController = true
	// A Node takes its name and its provider ID as it registers, so a running machine cannot change over.
	s.settings["cloudController"] = true
	for i := range s.nodes {
		s.nodes[i].tags = s.nodes[i].tags.withClusterTag(id)
	}
}

// groupBuilder returns the builder for a tier's security group. The controller opens a machine to its load balancers in
// the one group that has the cluster's tag, and fails if there are several.
func (c *controlPlaneBuilder) groupBuilder(tier firewall.Tier) *builder {
	b := *c.builder
	if tier == firewall.ControlPlane || tier == firewall.Worker {
		b.tags = b.tags.withClusterTag(c.aws.clusterID)
	}
	return &b
}

// awsRole gives the machines the controllers' rights, unless the user brings a profile. Workers need none.
func (c *controlPlaneBuilder) awsRole() (err error) {
	id := c.aws.clusterID
	if c.out.AwsClusterID, c.out.AwsPolicy = id.AsString(id.V), id.AsString(""); !id.Set {
		return nil
	}
	c.out.AwsPolicy = id.AsString(policy.ControlPlane(id.V, c.aws.addons.Volumes))
	if c.profile == nil {
		c.profile, _, err = c.instanceProfile(string(firewall.ControlPlane), c.out.AwsPolicy)
	}
	return err
}

// addons depends on the machines, so on destroy the controller outlives the Services.
func (c *controlPlaneBuilder) addons() error {
	s, origin := c.aws.addons, c.aws.origin
	objects, err := s.Objects()
	if err != nil && !origin.Unknown {
		return err
	}
	text, _ := json.Marshal(objects) // Plain values always encode.
	sum := sha256.Sum256(text)
	// Unlike c.custom this inherits retainOnDelete: a cluster that outlives its stack must keep its Services.
	return c.ctx.RegisterResource(controlplane.Addons.Token, c.name, pulumi.Map{
		"settings": pulumi.Map{
			"cloudController": pulumi.Bool(s.CloudController), "volumes": pulumi.Bool(s.Volumes),
			"clusterId": origin.AsString(s.ClusterID), "defaultStorageClass": origin.AsBool(s.DefaultStorageClass),
			"kubernetesVersion": origin.AsString(s.KubernetesVersion), "images": origin.AsStringMap(s.Images),
		},
		"digest":  origin.AsString(fmt.Sprintf("%x", sum[:6])),
		"secrets": c.anchor.Secrets, "balancer": c.balancerHost, "deadline": c.deadline.AsString(c.deadline.V),
	}, &c.installed, c.options(pulumi.Provider(c.plugin), pulumi.DependsOn([]pulumi.Resource{&c.converged}))...)
}
