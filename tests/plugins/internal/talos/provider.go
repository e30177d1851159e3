// Package talos stands in for pulumi-talos 0.7.1, which wraps terraform-provider-talos
// 0.10.1. It serves the one resource that the components use, and mirrors
// pkg/talos/talos_machine_secrets_resource.go there.
package talos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"golang.org/x/mod/semver"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

const (
	secretsToken   = "talos:machine/secrets:Secrets"
	versionKey     = "talosVersion"
	defaultVersion = "v1.12"
)

var (
	wire    = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, SkipNulls: true}
	unknown = resource.MakeComputed(text(""))
)

// Provider is the plugin's server.
type Provider struct {
	pulumirpc.UnimplementedResourceProviderServer
	// Now tells the time.
	Now func() time.Time
}

// GetPluginInfo reports the version of the plugin that this stands in for.
func (*Provider) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "0.7.1"}, nil
}

// Configure has nothing to set up.
func (*Provider) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{AcceptSecrets: true, SupportsPreview: true}, nil
}

// Check refuses other resources, and versions that Talos cannot parse.
func (*Provider) Check(_ context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	if token := resource.URN(req.Urn).Type(); token != secretsToken {
		return nil, fmt.Errorf("the lab's talos plugin serves only %s, not %s", secretsToken, token)
	}
	inputs, err := plugin.UnmarshalProperties(req.News, wire)
	if err != nil {
		return nil, err
	}
	resp := &pulumirpc.CheckResponse{Inputs: req.News}
	if inputs.HasValue(versionKey) && !inputs.ContainsUnknowns() {
		if _, err := config.ParseContractFromVersion(stringAt(inputs, versionKey)); err != nil {
			resp.Failures = []*pulumirpc.CheckFailure{{Property: versionKey, Reason: "Invalid version: " + err.Error()}}
		}
	}
	return resp, nil
}

// Diff replaces the secrets, and with them every CA, when talosVersion is lowered.
func (p *Provider) Diff(_ context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	state, inputs, err := unmarshalPair(req.Olds, req.News)
	if err != nil {
		return nil, err
	}
	resp := &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}
	for _, ignored := range req.IgnoreChanges {
		if ignored == versionKey {
			delete(inputs, versionKey)
		}
	}
	if versionChanges(state, inputs) {
		resp.Diffs = append(resp.Diffs, versionKey)
		if !inputs.ContainsUnknowns() && semver.Compare(prefixed(inputs), prefixed(state)) < 0 {
			resp.Replaces = []string{versionKey}
		}
	}
	renew, err := needsRenewal(state, p.Now())
	if err != nil {
		return nil, err
	}
	if renew {
		resp.Diffs = append(resp.Diffs, "clientConfiguration")
	}
	if len(resp.Diffs) > 0 {
		resp.Changes = pulumirpc.DiffResponse_DIFF_SOME
	}
	return resp, nil
}

// Create generates a cluster's secrets.
func (p *Provider) Create(_ context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	state, err := plugin.UnmarshalProperties(req.Properties, wire)
	if err != nil {
		return nil, err
	}
	if !state.HasValue(versionKey) {
		state[versionKey] = text(defaultVersion)
	}
	resp := &pulumirpc.CreateResponse{}
	state["machineSecrets"], state["clientConfiguration"] = unknown, unknown
	if !req.Preview {
		resp.Id = "machine_secrets"
		if state["machineSecrets"], err = newMachineSecrets(stringAt(state, versionKey), p.Now()); err != nil {
			return nil, err
		}
		if state["clientConfiguration"], err = newClientConfiguration(state, p.Now()); err != nil {
			return nil, err
		}
	}
	resp.Properties, err = plugin.MarshalProperties(state, wire)
	return resp, err
}

// Update keeps the secrets, and renews the client certificate when it is due.
func (p *Provider) Update(_ context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	state, inputs, err := unmarshalPair(req.Olds, req.News)
	if err != nil {
		return nil, err
	}
	renew, err := needsRenewal(state, p.Now())
	if err != nil {
		return nil, err
	}
	if versionChanges(state, inputs) {
		state[versionKey] = inputs[versionKey]
		if req.Preview {
			// Neither attribute has UseStateForUnknown, so Terraform plans both as unknown.
			state["machineSecrets"], state["clientConfiguration"] = unknown, unknown
		}
	}
	if renew && req.Preview {
		state["clientConfiguration"] = unknown
	} else if renew {
		if state["clientConfiguration"], err = newClientConfiguration(state, p.Now()); err != nil {
			return nil, err
		}
	}
	properties, err := plugin.MarshalProperties(state, wire)
	return &pulumirpc.UpdateResponse{Properties: properties}, err
}

// Read returns the state as it is: the secrets exist nowhere else.
func (*Provider) Read(_ context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	if len(req.Properties.GetFields()) == 0 {
		return nil, errors.New("the lab's talos plugin cannot import secrets")
	}
	return &pulumirpc.ReadResponse{Id: req.Id, Properties: req.Properties, Inputs: req.Inputs}, nil
}

// Delete has nothing to remove.
func (*Provider) Delete(context.Context, *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func unmarshalPair(olds, news *structpb.Struct) (state, inputs object, err error) {
	state, stateErr := plugin.UnmarshalProperties(olds, wire)
	inputs, inputsErr := plugin.UnmarshalProperties(news, wire)
	return state, inputs, errors.Join(stateErr, inputsErr)
}

// versionChanges is false for a version that is left out, which keeps the one in the state.
func versionChanges(state, inputs object) bool {
	return inputs.HasValue(versionKey) && stringAt(inputs, versionKey) != stringAt(state, versionKey)
}

func prefixed(o object) string { return "v" + strings.TrimPrefix(stringAt(o, versionKey), "v") }
