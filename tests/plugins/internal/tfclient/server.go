package tfclient

import (
	"context"
	"errors"
	"strings"
	"sync"

	v6 "github.com/hashicorp/terraform-plugin-go/tfprotov6"
	v5 "github.com/pulumi/pulumi-terraform-bridge/v3/pkg/vendored/tfplugin5"
	"google.golang.org/grpc"
)

type server struct {
	// Nil: the bridge calls none of the protocol's other methods for plain resources.
	v6.ProviderServer
	schema *v6.GetProviderSchemaResponse
	client func() (v5.ProviderClient, error)
}

// NewServer serves the provider at path. Asking AWS's provider for its schema takes
// seconds, so the caller supplies it, and the process starts only when it is needed.
func NewServer(path string, schema *v5.GetProviderSchema_Response) (v6.ProviderServer, error) {
	settings, err := blockToV6(schema.GetProvider().GetBlock())
	if err != nil {
		return nil, err
	}
	resources, err := schemasToV6(schema.ResourceSchemas)
	if err != nil {
		return nil, err
	}
	dataSources, err := schemasToV6(schema.DataSourceSchemas)
	if err != nil {
		return nil, err
	}
	return &server{
		schema: &v6.GetProviderSchemaResponse{
			Provider:          &v6.Schema{Block: settings},
			ResourceSchemas:   resources,
			DataSourceSchemas: dataSources,
		},
		client: sync.OnceValues(func() (v5.ProviderClient, error) { return Start(path) }),
	}, nil
}

// call invokes one method of the provider. On an error the response is nil, which protobuf getters accept.
func call[Request, Response any](
	ctx context.Context, s *server,
	method func(v5.ProviderClient, context.Context, *Request, ...grpc.CallOption) (*Response, error),
	request *Request,
) (*Response, error) {
	client, err := s.client()
	if err != nil {
		return nil, err
	}
	return method(client, ctx, request)
}

func (s *server) GetProviderSchema(context.Context, *v6.GetProviderSchemaRequest) (*v6.GetProviderSchemaResponse, error) {
	return s.schema, nil
}

func (s *server) ValidateProviderConfig(ctx context.Context, req *v6.ValidateProviderConfigRequest) (*v6.ValidateProviderConfigResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.PrepareProviderConfig, &v5.PrepareProviderConfig_Request{Config: valueToV5(req.Config)})
	return &v6.ValidateProviderConfigResponse{
		PreparedConfig: valueToV6(resp.GetPreparedConfig()),
		Diagnostics:    diagnosticsToV6(resp.GetDiagnostics()),
	}, err
}

func (s *server) ConfigureProvider(ctx context.Context, req *v6.ConfigureProviderRequest) (*v6.ConfigureProviderResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.Configure, &v5.Configure_Request{
		TerraformVersion: req.TerraformVersion,
		Config:           valueToV5(req.Config),
	})
	return &v6.ConfigureProviderResponse{Diagnostics: diagnosticsToV6(resp.GetDiagnostics())}, err
}

func (s *server) ValidateResourceConfig(ctx context.Context, req *v6.ValidateResourceConfigRequest) (*v6.ValidateResourceConfigResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.ValidateResourceTypeConfig, &v5.ValidateResourceTypeConfig_Request{
		TypeName: req.TypeName,
		Config:   valueToV5(req.Config),
	})
	return &v6.ValidateResourceConfigResponse{Diagnostics: diagnosticsToV6(resp.GetDiagnostics())}, err
}

func (s *server) ValidateDataResourceConfig(ctx context.Context, req *v6.ValidateDataResourceConfigRequest) (*v6.ValidateDataResourceConfigResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.ValidateDataSourceConfig, &v5.ValidateDataSourceConfig_Request{
		TypeName: req.TypeName,
		Config:   valueToV5(req.Config),
	})
	return &v6.ValidateDataResourceConfigResponse{Diagnostics: diagnosticsToV6(resp.GetDiagnostics())}, err
}

func (s *server) ReadDataSource(ctx context.Context, req *v6.ReadDataSourceRequest) (*v6.ReadDataSourceResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.ReadDataSource, &v5.ReadDataSource_Request{
		TypeName: req.TypeName,
		Config:   valueToV5(req.Config),
	})
	// The published plugin only returns the failure of a look-up, so a program can ignore it. Given as a diagnostic, the
	// bridge's protocol 6 path would also print it as an error. See Invoke in the bridge's pkg/tfbridge/provider.go.
	for _, d := range resp.GetDiagnostics() {
		if d.Severity == v5.Diagnostic_ERROR {
			return nil, errors.New(strings.TrimSuffix(d.Summary+": "+d.Detail, ": "))
		}
	}
	return &v6.ReadDataSourceResponse{
		State:       valueToV6(resp.GetState()),
		Diagnostics: diagnosticsToV6(resp.GetDiagnostics()),
	}, err
}

func (s *server) UpgradeResourceState(ctx context.Context, req *v6.UpgradeResourceStateRequest) (*v6.UpgradeResourceStateResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.UpgradeResourceState, &v5.UpgradeResourceState_Request{
		TypeName: req.TypeName,
		Version:  req.Version,
		RawState: &v5.RawState{Json: req.RawState.JSON, Flatmap: req.RawState.Flatmap},
	})
	return &v6.UpgradeResourceStateResponse{
		UpgradedState: valueToV6(resp.GetUpgradedState()),
		Diagnostics:   diagnosticsToV6(resp.GetDiagnostics()),
	}, err
}

func (s *server) ReadResource(ctx context.Context, req *v6.ReadResourceRequest) (*v6.ReadResourceResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.ReadResource, &v5.ReadResource_Request{
		TypeName:     req.TypeName,
		CurrentState: valueToV5(req.CurrentState),
		Private:      req.Private,
	})
	return &v6.ReadResourceResponse{
		NewState:    valueToV6(resp.GetNewState()),
		Private:     resp.GetPrivate(),
		Diagnostics: diagnosticsToV6(resp.GetDiagnostics()),
	}, err
}

func (s *server) PlanResourceChange(ctx context.Context, req *v6.PlanResourceChangeRequest) (*v6.PlanResourceChangeResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.PlanResourceChange, &v5.PlanResourceChange_Request{
		TypeName:         req.TypeName,
		Config:           valueToV5(req.Config),
		PriorState:       valueToV5(req.PriorState),
		PriorPrivate:     req.PriorPrivate,
		ProposedNewState: valueToV5(req.ProposedNewState),
	})
	return &v6.PlanResourceChangeResponse{
		PlannedState:                valueToV6(resp.GetPlannedState()),
		PlannedPrivate:              resp.GetPlannedPrivate(),
		RequiresReplace:             each(resp.GetRequiresReplace(), pathToV6),
		UnsafeToUseLegacyTypeSystem: resp.GetLegacyTypeSystem(),
		Diagnostics:                 diagnosticsToV6(resp.GetDiagnostics()),
	}, err
}

func (s *server) ApplyResourceChange(ctx context.Context, req *v6.ApplyResourceChangeRequest) (*v6.ApplyResourceChangeResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.ApplyResourceChange, &v5.ApplyResourceChange_Request{
		TypeName:       req.TypeName,
		Config:         valueToV5(req.Config),
		PriorState:     valueToV5(req.PriorState),
		PlannedState:   valueToV5(req.PlannedState),
		PlannedPrivate: req.PlannedPrivate,
	})
	return &v6.ApplyResourceChangeResponse{
		NewState:                    valueToV6(resp.GetNewState()),
		Private:                     resp.GetPrivate(),
		UnsafeToUseLegacyTypeSystem: resp.GetLegacyTypeSystem(),
		Diagnostics:                 diagnosticsToV6(resp.GetDiagnostics()),
	}, err
}

func (s *server) ImportResourceState(ctx context.Context, req *v6.ImportResourceStateRequest) (*v6.ImportResourceStateResponse, error) {
	resp, err := call(ctx, s, v5.ProviderClient.ImportResourceState, &v5.ImportResourceState_Request{
		TypeName: req.TypeName,
		Id:       req.ID,
	})
	return &v6.ImportResourceStateResponse{
		ImportedResources: each(resp.GetImportedResources(), func(r *v5.ImportResourceState_ImportedResource) *v6.ImportedResource {
			return &v6.ImportedResource{TypeName: r.TypeName, State: valueToV6(r.State), Private: r.Private}
		}),
		Diagnostics: diagnosticsToV6(resp.GetDiagnostics()),
	}, err
}
