// Package components builds Talos Kubernetes on AWS, with etcd on machines of its own if you want it.
//
//	Network ──► EtcdTier ──► ControlPlane ──► WorkerGroup (any number)
//
// Each component's Ref output is the next one's input. Network and EtcdTier are optional.
//
// A constructor reports all the mistakes in its own arguments. Outline.Check finds those of a whole cluster first.
//
// A constructor waits for the arguments that it validates, so an argument must not depend on
// something that the program only creates later. Programs need the plugin pulumi-resource-kubetier.
package components

import (
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/locate"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// builder holds what every part of a component needs to register a child.
type builder struct {
	ctx  *pulumi.Context
	self pulumi.ComponentResource
	name string
	// tags go on every AWS resource: the user's, and those that say whose resource it is.
	tags tagSet
	// plugin is this component's own provider, so that it works with the default ones disabled.
	plugin pulumi.ProviderResource
}

func newReader(ctx *pulumi.Context, kind, name string) *inputs.Reader {
	return inputs.NewReader(ctx, fmt.Sprintf("%s %q", kind, name))
}

// begin registers the component, unless its arguments had mistakes.
func begin(ctx *pulumi.Context, r *inputs.Reader, kind, name string, self pulumi.ComponentResource, tags tagSet, opts []pulumi.ResourceOption) (*builder, error) {
	if err := r.Err(); err != nil {
		return nil, err
	}
	if err := ctx.RegisterComponentResource("kubetier:index:"+kind, name, self, opts...); err != nil {
		return nil, err
	}
	for _, warning := range r.Warnings {
		if err := ctx.Log.Warn(warning, &pulumi.LogArgs{Resource: self}); err != nil {
			return nil, err
		}
	}
	return &builder{ctx: ctx, self: self, name: name, tags: tags}, nil
}

// run takes the steps in order and then registers the component's outputs.
func (b *builder) run(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return b.ctx.RegisterResourceOutputs(b.self, inputs.Outputs(b.ctx, b.self))
}

// child names a child resource. Parts never hold a dot, so different children get different names.
// A resource that AWS names after its Pulumi name uses names.Short in place of this.
func (b *builder) child(parts ...string) string {
	name := b.name
	for _, part := range parts {
		name += "." + part
	}
	return name
}

// options returns the options of a child resource.
func (b *builder) options(more ...pulumi.ResourceOption) []pulumi.ResourceOption {
	return append([]pulumi.ResourceOption{pulumi.Parent(b.self)}, more...)
}

// replaceable marks a child that comes and goes in ordinary changes. A protect on the component would otherwise
// block every roll. What lasts stays protected and depends on the machines, which holds them back too.
var replaceable = pulumi.Protect(false)

// custom registers one of the plugin's own resources. out is a struct that embeds
// pulumi.CustomResourceState and has a tagged field for each output that is needed.
func (b *builder) custom(token, name string, in pulumi.Map, out pulumi.CustomResource, more ...pulumi.ResourceOption) error {
	if b.plugin == nil {
		plugin := &struct{ pulumi.ProviderResourceState }{}
		if advice := locate.Advice(); advice != "" {
			if err := b.ctx.Log.Warn(advice, nil); err != nil {
				return err
			}
		}
		if err := b.ctx.RegisterResource("pulumi:providers:kubetier", b.name, nil, plugin, b.options(locate.Options()...)...); err != nil {
			return err
		}
		b.plugin = plugin
	}
	// A retainOnDelete on the component is about machines; it must not switch off a safety step.
	opts := b.options(pulumi.Provider(b.plugin), pulumi.RetainOnDelete(false))
	return b.ctx.RegisterResource(token, name, in, out, append(opts, more...)...)
}

// readRef turns a wire that was exported with its Output method back into its struct.
func readRef[T any](ctx *pulumi.Context, kind string, exported pulumi.Input) (*T, error) {
	r := inputs.NewReader(ctx, kind)
	ref := new(T)
	r.Decode(exported, ref)
	ref = inputs.Prepare(r, ref)
	return ref, r.Err()
}
