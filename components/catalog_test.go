package components_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/components"
)

// regionMocks has an arm64 image in the region of the provider named far, and none in any other.
type regionMocks struct{ tierMocks }

func (m regionMocks) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	switch {
	case !strings.Contains(args.Token, "getAmi"):
		return resource.PropertyMap{}, nil
	case !strings.Contains(args.Provider, "::far::"):
		return nil, errors.New("your query returned no results")
	}
	return resource.PropertyMap{"architecture": resource.NewProperty("arm64")}, nil
}

func TestImagesAreCheckedWithTheComponentsProvider(t *testing.T) {
	for _, how := range []string{"provider", "providers", "parent", "default"} {
		err := pulumi.RunErr(func(ctx *pulumi.Context) error {
			far, errProvider := aws.NewProvider(ctx, "far", nil)
			args, errArgs := argsFrom[components.EtcdTierArgs](ctx, baseTier, "image: ami-0123456789abcdef0")
			var parent struct{ pulumi.ResourceState }
			if err := errors.Join(errProvider, errArgs, ctx.RegisterComponentResource("test:index:Parent", "p", &parent, pulumi.Providers(far))); err != nil {
				return err
			}
			_, err := components.NewEtcdTier(ctx, "demo", args, map[string][]pulumi.ResourceOption{
				"provider": {pulumi.Provider(far)}, "providers": {pulumi.Providers(far)}, "parent": {pulumi.Parent(&parent)},
			}[how]...)
			return err
		}, pulumi.WithMocks("project", "stack", regionMocks{tierMocks{&talosMocks{made: map[string]pulumi.MockResourceArgs{}}}}))
		if how == "default" && err != nil {
			t.Errorf("an image that is gone must not block a deployment: %v", err)
		} else if how != "default" && (err == nil || !strings.Contains(err.Error(), "is an image for arm64")) {
			t.Errorf("with the option %s: %v", how, err)
		}
	}
}

// goneImage is an AMI that talosMocks lacks.
const goneImage = "ami-00000000000000000"

func TestAPoolOutlivesItsImage(t *testing.T) {
	if _, err := runCluster(false, "", asPool+"image: "+goneImage); err != nil {
		t.Error(err)
	}
}
