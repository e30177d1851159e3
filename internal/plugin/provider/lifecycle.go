package provider

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/structpb"
)

func (r Resource[In, Out]) token() string { return r.Token }

// request is a Call with the stored properties that it was decoded from.
type request[In, Out any] struct {
	*Call[In, Out]
	oldInputs, oldOutputs resource.PropertyMap
	hasStatus             *atomic.Bool
}

// clearStatus empties the status line at the end of a step. Pulumi would otherwise keep showing it beside "created".
func (r request[In, Out]) clearStatus() {
	if r.hasStatus.Load() {
		r.Status("")
	}
}

func (r Resource[In, Out]) request(ctx context.Context, s *Server, urn string, news, oldInputs, oldOutputs *structpb.Struct) (request[In, Out], error) {
	req := request[In, Out]{Call: &Call[In, Out]{URN: urn}, hasStatus: &atomic.Bool{}}
	req.log = func(urn string, severity diag.Severity, text string, status bool) {
		req.hasStatus.Store(status)
		s.log(ctx, severity, urn, text, status)
	}
	var errs [3]error
	req.inputs, errs[0] = decode(news, &req.In)
	if len(oldInputs.GetFields()) > 0 {
		req.OldIn = new(In)
		req.oldInputs, errs[1] = decode(oldInputs, req.OldIn)
	}
	if len(oldOutputs.GetFields()) > 0 || req.OldIn != nil {
		req.Old = new(Out)
		req.oldOutputs, errs[2] = decode(oldOutputs, req.Old)
	}
	return req, errors.Join(errs[:]...)
}

func (r Resource[In, Out]) check(ctx context.Context, s *Server, rpc *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	s.checked.Store(rpc.GetUrn(), true)
	response := &pulumirpc.CheckResponse{Inputs: rpc.GetNews()}
	// The engine sends no outputs to Check; Diff, which has them, runs the check for what exists.
	if r.Check == nil || len(rpc.GetOlds().GetFields()) > 0 {
		return response, nil
	}
	req, err := r.request(ctx, s, rpc.GetUrn(), rpc.GetNews(), nil, nil)
	if err != nil {
		return nil, err
	}
	if err := r.Check(ctx, req.Call); err != nil {
		response.Failures = []*pulumirpc.CheckFailure{{Reason: err.Error()}}
	}
	return response, nil
}

func (r Resource[In, Out]) diff(ctx context.Context, s *Server, rpc *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	req, err := r.request(ctx, s, rpc.GetUrn(), rpc.GetNews(), rpc.GetOldInputs(), rpc.GetOlds())
	if err != nil {
		return nil, err
	}
	// The engine checks the program's inputs before it asks for their diff. A refresh asks for a diff without that.
	_, checked := s.checked.Load(rpc.GetUrn())
	req.Stored = !checked
	olds, news := reveal(req.oldInputs), reveal(req.inputs)
	for _, key := range tagged[In]("nodiff") {
		delete(olds, key)
		delete(news, key)
	}
	response := &pulumirpc.DiffResponse{
		Changes: pulumirpc.DiffResponse_DIFF_NONE, HasDetailedDiff: true, DetailedDiff: map[string]*pulumirpc.PropertyDiff{},
	}
	if changes := olds.Diff(news); changes != nil {
		for _, key := range changes.ChangedKeys() {
			describe(response, key, olds, news, req.inputs[key].ContainsSecrets(), slices.Contains(tagged[In]("replace"), key))
		}
	}
	if req.Differs = len(response.Diffs) > 0; r.Check != nil {
		if err := r.Check(ctx, req.Call); err != nil {
			return nil, err
		}
	}
	if !req.Differs && r.Stale != nil && !req.inputs.ContainsUnknowns() {
		if output := r.Stale(ctx, req.Call); output != "" {
			response.Diffs = []string{output}
			response.DetailedDiff[output] = &pulumirpc.PropertyDiff{Kind: pulumirpc.PropertyDiff_UPDATE}
		}
	}
	if len(response.Diffs) > 0 {
		response.Changes = pulumirpc.DiffResponse_DIFF_SOME
	}
	return response, nil
}

// describe adds the changes under one top-level key to the response. For a secret it names only that key,
// because the paths inside could reveal its content.
func describe(response *pulumirpc.DiffResponse, key resource.PropertyKey, olds, news resource.PropertyMap, secret, replace bool) {
	response.Diffs = append(response.Diffs, string(key))
	if replace {
		response.Replaces = append(response.Replaces, string(key))
	}
	one := func(m resource.PropertyMap) resource.PropertyMap {
		if v, ok := m[key]; ok {
			return resource.PropertyMap{key: v}
		}
		return nil
	}
	paths := plugin.NewDetailedDiffFromObjectDiff(one(olds).Diff(one(news)), true)
	if secret || len(paths) == 0 {
		paths = map[string]plugin.PropertyDiff{string(key): {Kind: plugin.DiffUpdate}}
	}
	for path, change := range paths {
		if replace {
			change = change.ToReplace()
		}
		response.DetailedDiff[path] = &pulumirpc.PropertyDiff{Kind: pulumirpc.PropertyDiff_Kind(change.Kind), InputDiff: true}
	}
}

func (r Resource[In, Out]) apply(ctx context.Context, s *Server, rpc *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	req, err := r.request(ctx, s, rpc.GetUrn(), rpc.GetNews(), rpc.GetOldInputs(), rpc.GetOlds())
	if err != nil {
		return nil, err
	}
	if rpc.GetPreview() {
		properties, err := r.preview(ctx, req)
		return &pulumirpc.UpdateResponse{Properties: properties}, err
	}
	defer req.clearStatus()
	out, failure := r.Apply(ctx, req.Call)
	if out == nil && failure != nil {
		return nil, failure
	}
	properties, err := r.outputs(out, req)
	if err != nil {
		return nil, err
	}
	if failure != nil {
		return nil, rpcerror.WithDetails(rpcerror.New(codes.Unknown, failure.Error()), &pulumirpc.ErrorResourceInitFailed{
			Id: rpc.GetId(), Properties: properties, Inputs: rpc.GetNews(), Reasons: []string{failure.Error()},
		})
	}
	return &pulumirpc.UpdateResponse{Properties: properties}, nil
}

func (r Resource[In, Out]) preview(ctx context.Context, req request[In, Out]) (*structpb.Struct, error) {
	outputs := resource.PropertyMap{}
	for _, key := range tagged[Out]("") {
		outputs[key] = resource.MakeComputed(resource.NewProperty(""))
	}
	settled := req.Old != nil && (r.Unsettles == nil || !r.Unsettles(req.Call))
	for _, key := range tagged[Out]("stable") {
		if old, ok := req.oldOutputs[key]; ok && old.V != "" && settled {
			outputs[key] = old
		}
	}
	if req.Old != nil && r.Foresee != nil {
		foreseen, err := encode(r.Foresee(ctx, req.Call))
		if err != nil {
			return nil, err
		}
		// One that is omitted when empty becomes null here, and null properties are not sent.
		for _, key := range tagged[Out]("foreseen") {
			outputs[key] = foreseen[key]
		}
	}
	return marshal(r.finish(outputs, req))
}

func (r Resource[In, Out]) outputs(out *Out, req request[In, Out]) (*structpb.Struct, error) {
	if out == nil {
		out = new(Out)
	}
	outputs, err := encode(out)
	if err != nil {
		return nil, err
	}
	return marshal(r.finish(outputs, req))
}

func (r Resource[In, Out]) finish(outputs resource.PropertyMap, req request[In, Out]) resource.PropertyMap {
	for _, key := range tagged[Out]("echo") {
		outputs[key] = req.inputs[key]
	}
	secrets := slices.Clone(tagged[Out]("secret"))
	for output, input := range r.SecretWith {
		if key := resource.PropertyKey(output); req.inputs[resource.PropertyKey(input)].ContainsSecrets() || req.oldOutputs[key].ContainsSecrets() {
			secrets = append(secrets, key)
		}
	}
	for _, key := range secrets {
		// The engine refuses a secret that holds nothing.
		if v := outputs[key]; !v.IsNull() && !v.IsSecret() {
			outputs[key] = resource.MakeSecret(v)
		}
	}
	return outputs
}

func (r Resource[In, Out]) read(ctx context.Context, s *Server, rpc *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	response := &pulumirpc.ReadResponse{Id: rpc.GetId(), Properties: rpc.GetProperties(), Inputs: rpc.GetInputs()}
	if r.Read == nil {
		return response, nil
	}
	req, err := r.request(ctx, s, rpc.GetUrn(), rpc.GetInputs(), rpc.GetInputs(), rpc.GetProperties())
	if err != nil {
		return nil, err
	}
	req.Stored = true
	out, err := r.Read(ctx, req.Call)
	if err != nil {
		return nil, err
	}
	// An output tagged "echo" keeps its stored value, which can be newer than the stored input after a failed update.
	req.inputs = req.oldOutputs
	response.Properties, err = r.outputs(out, req)
	return response, err
}

func (r Resource[In, Out]) remove(ctx context.Context, s *Server, rpc *pulumirpc.DeleteRequest) error {
	if r.Delete == nil {
		return nil
	}
	req, err := r.request(ctx, s, rpc.GetUrn(), rpc.GetOldInputs(), rpc.GetOldInputs(), rpc.GetProperties())
	if err != nil {
		return err
	}
	defer req.clearStatus()
	return r.Delete(ctx, req.Call)
}
