package bridge

import (
	"context"

	"github.com/pulumi/pulumi-terraform-bridge/v3/pkg/tfbridge"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"
)

// defaultsKey lists, among checked inputs, those that the plugin filled in.
const defaultsKey = "__defaults"

// nameAware adds rules that the published aws plugin has and the bridge's
// protocol 6 path lacks. Chiefly, a resource that could have been auto-named, but was
// given a name, is deleted before it is replaced. It mirrors
// nameRequiresDeleteBeforeReplace in the bridge's pkg/tfbridge/schema.go.
type nameAware struct {
	pulumirpc.ResourceProviderServer
	// nameOf maps a token to its auto-named property.
	nameOf map[string]string
}

func newNameAware(server pulumirpc.ResourceProviderServer, info tfbridge.ProviderInfo) *nameAware {
	nameOf := map[string]string{}
	for _, r := range info.Resources {
		for _, field := range r.Fields {
			if field.HasDefault() && field.Default.AutoNamed {
				nameOf[string(r.Tok)] = field.Name
			}
		}
	}
	return &nameAware{server, nameOf}
}

func (s *nameAware) nameIn(urn string, inputs *structpb.Struct) (property string, set bool) {
	property = s.nameOf[string(resource.URN(urn).Type())]
	_, set = inputs.GetFields()[property]
	return property, set
}

func (s *nameAware) Check(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	resp, err := s.ResourceProviderServer.Check(ctx, req)
	if err != nil {
		return nil, err
	}
	_, given := s.nameIn(req.Urn, req.News)
	property, named := s.nameIn(req.Urn, resp.Inputs)
	_, prefixed := req.News.GetFields()[property+"Prefix"]
	switch {
	case property == "" || given || prefixed:
	case !named:
		// This path drops a name that it cannot make, where the published plugin fails.
		resp.Failures = append(resp.Failures, &pulumirpc.CheckFailure{
			Property: property,
			Reason:   "the resource's name plus 8 random characters is longer than AWS allows",
		})
	default:
		resp.Inputs.Fields[defaultsKey] = structpb.NewListValue(&structpb.ListValue{
			Values: []*structpb.Value{structpb.NewStringValue(property)},
		})
	}
	return resp, nil
}

func (s *nameAware) Diff(ctx context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	resp, err := s.ResourceProviderServer.Diff(ctx, req)
	if err != nil {
		return nil, err
	}
	_, generated := req.News.GetFields()[defaultsKey]
	if _, named := s.nameIn(req.Urn, req.News); named && !generated && len(resp.Replaces) > 0 {
		resp.DeleteBeforeReplace = true
	}
	return resp, nil
}
