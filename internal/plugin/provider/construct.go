package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	sdk "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Constructor builds a component from the inputs of a program in any language.
type Constructor func(ctx *pulumi.Context, r *inputs.Reader, name string, raw any, opts pulumi.ResourceOption) (pulumi.ComponentResource, error)

// Component adapts a Go constructor.
func Component[Args any, C pulumi.ComponentResource](build func(*pulumi.Context, string, *Args, ...pulumi.ResourceOption) (C, error)) Constructor {
	return func(ctx *pulumi.Context, r *inputs.Reader, name string, raw any, opts pulumi.ResourceOption) (pulumi.ComponentResource, error) {
		var args Args
		r.Decode(raw, &args)
		if err := r.Err(); err != nil {
			return nil, err
		}
		return build(ctx, name, &args, opts)
	}
}

// Construct builds a component for a program that uses a generated SDK.
func (s *Server) Construct(ctx context.Context, req *pulumirpc.ConstructRequest) (*pulumirpc.ConstructResponse, error) {
	build, ok := s.Components[req.GetType()]
	if !ok {
		return nil, unknownType(req.GetType())
	}
	// The inputs are decoded here and not by the SDK, which ignores misspelt keys and cannot put an
	// output into a plain struct.
	properties, err := plugin.UnmarshalProperties(req.GetInputs(), plugin.MarshalOptions{
		KeepUnknowns: true, KeepSecrets: true, KeepOutputValues: true,
	})
	if err != nil {
		return nil, err
	}
	raw := map[string]any{}
	for key, value := range properties {
		var deps []resource.URN
		for _, urn := range req.GetInputDependencies()[string(key)].GetUrns() {
			deps = append(deps, resource.URN(urn))
		}
		raw[string(key)] = inputs.FromProperty(value, deps)
	}
	return sdk.Construct(ctx, req, s.Host.EngineConn(),
		func(ctx *pulumi.Context, token, name string, _ sdk.ConstructInputs, opts pulumi.ResourceOption) (*sdk.ConstructResult, error) {
			kind := token[strings.LastIndex(token, ":")+1:]
			component, err := build(ctx, inputs.NewReader(ctx, fmt.Sprintf("%s %q", kind, name)), name, raw, opts)
			if err != nil {
				return nil, err
			}
			return &sdk.ConstructResult{URN: component.URN(), State: inputs.Outputs(ctx, component)}, nil
		})
}
