// Package provider serves the plugin's gRPC interface for components and typed custom resources.
package provider

import (
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Resource defines a custom resource. In and Out are structs with json tags; both are stored in
// users' state, so fields may be added but never renamed.
//
// A `provider` tag on a top-level field refines it:
//
//	In,  "replace":  a change replaces the resource, new before old.
//	In,  "nodiff":   a change alone does nothing; the engine still stores the new value.
//	Out, "secret":   always stored as a secret.
//	Out, "stable":   an update does not change it, so it stays known in preview, unless Unsettles says otherwise.
//	Out, "echo":     a copy of the input of that name, filled in here, and known in preview as far as that is.
//	Out, "foreseen": in the preview of an update, it is known and has the value that Foresee gives it.
//
// Only Apply is required.
type Resource[In, Out any] struct {
	Token string
	// SecretWith maps the name of an output to that of an input whose values it records. The output becomes a secret when
	// the input is one, and stays a secret after the input has changed.
	SecretWith map[string]string
	// Check runs in preview and before every change, with Old set if the resource exists.
	// Its error stops the deployment.
	Check func(context.Context, *Call[In, Out]) error
	// Stale runs when the inputs are known and unchanged. If it returns the name of an output,
	// the resource is updated all the same, and the diff shows that output as changing.
	Stale func(context.Context, *Call[In, Out]) string
	// Unsettles reports, in the preview of an update, whether this one may change the outputs tagged "stable".
	Unsettles func(*Call[In, Out]) bool
	// Foresee returns, in the preview of an update, the outputs tagged "foreseen". It must change nothing.
	Foresee func(context.Context, *Call[In, Out]) *Out
	// Apply creates the resource when Old is nil, and otherwise updates it. It never runs in preview.
	// If it returns outputs together with an error they are stored, and the next deployment calls
	// Apply again even when nothing changed.
	Apply func(context.Context, *Call[In, Out]) (*Out, error)
	// Read refreshes the outputs. In holds the stored inputs. It cannot make the resource disappear.
	Read func(context.Context, *Call[In, Out]) (*Out, error)
	// Delete removes the resource. In holds the stored inputs.
	Delete func(context.Context, *Call[In, Out]) error
}

// Unknown stands, in the outputs that Foresee returns, for a string that only Apply can make.
const Unknown = plugin.UnknownStringValue

// Call is one request to a resource.
type Call[In, Out any] struct {
	URN string
	// In holds the inputs. In preview, unknown parts are zero: ask Known.
	In In
	// Old holds the stored outputs, or nil.
	Old *Out
	// OldIn holds the stored inputs, or nil.
	OldIn *In
	// Stored says that In comes from the state and not from the program, as in a refresh.
	Stored bool
	// Differs tells Check that the inputs of a resource that exists have changed, other than those tagged "nodiff".
	Differs bool

	inputs resource.PropertyMap
	log    func(urn string, severity diag.Severity, message string, status bool)
}

// Known reports whether inputs are wholly known. Each argument points to a top-level field of c.In.
func (c *Call[In, Out]) Known(fields ...any) bool {
	for _, field := range fields {
		if c.input(field).ContainsUnknowns() {
			return false
		}
	}
	return true
}

// Secret reports whether an input holds a secret. field points to a top-level field of c.In.
func (c *Call[In, Out]) Secret(field any) bool { return c.input(field).ContainsSecrets() }

// Quote returns text in quotes for a message, unless the input that it comes from holds a secret.
// field points to that input, which is a top-level field of c.In.
func (c *Call[In, Out]) Quote(field any, text string) string {
	if c.Secret(field) {
		return "[secret]"
	}
	return fmt.Sprintf("%q", text)
}

// input returns the property that a field of c.In was decoded from. Any other pointer is a bug in the caller. Guessing
// would then skip a check or print a secret, so it panics.
func (c *Call[In, Out]) input(field any) resource.PropertyValue {
	for name, candidate := range fieldsOf(&c.In) {
		if candidate == field {
			return c.inputs[resource.PropertyKey(name)]
		}
	}
	panic(fmt.Sprintf("the %T does not point to a top-level field of this call's %T", field, c.In))
}

// Status shows text in the resource's status line.
func (c *Call[In, Out]) Status(text string) { c.report(diag.Info, text, true) }

// Info adds a message to the deployment's diagnostics that, unlike a status, stays on the screen.
func (c *Call[In, Out]) Info(text string) { c.report(diag.Info, text, false) }

// Warn adds a warning to the deployment's diagnostics.
func (c *Call[In, Out]) Warn(format string, args ...any) {
	c.report(diag.Warning, fmt.Sprintf(format, args...), false)
}

// OnParent returns a call whose messages are shown on the resource's parent, which has the given name.
func (c *Call[In, Out]) OnParent(name string) *Call[In, Out] {
	own, parent := resource.URN(c.URN), *c
	parentType := strings.TrimSuffix(string(own.QualifiedType()), resource.URNTypeDelimiter+string(own.Type()))
	parent.URN = string(resource.NewURN(own.Stack(), own.Project(), "", tokens.Type(parentType), name))
	return &parent
}

func (c *Call[In, Out]) report(severity diag.Severity, text string, status bool) {
	if c.log != nil {
		c.log(c.URN, severity, text, status)
	}
}

// Handler is a Resource of any types.
type Handler interface {
	token() string
	check(context.Context, *Server, *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error)
	diff(context.Context, *Server, *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error)
	apply(context.Context, *Server, *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error)
	read(context.Context, *Server, *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error)
	remove(context.Context, *Server, *pulumirpc.DeleteRequest) error
}
