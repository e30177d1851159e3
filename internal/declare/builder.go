// Package declare holds what all the components use to check their specs and to declare AWS resources.
//
// Each component has a package below this one, with a Spec and a Declare function. A Spec holds the component's arguments as
// resolved values. Its Check method records the user's mistakes and brings the values into their normal form, and Declare
// then registers the resources. The names, types and parents of those resources are in users' state, so they never change.
package declare

import (
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/locate"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
)

// Builder registers the children of one component.
type Builder struct {
	Ctx  *pulumi.Context
	Self pulumi.ComponentResource
	// Name is the component's resource name.
	Name string
	// Tags go on every AWS resource: the user's, and those that say which cluster and tier it belongs to.
	Tags Tags
	// Catalog has the answers that the component's checks got.
	Catalog *Catalog
	// plugin is this component's own kubetier provider, so that it works with the default providers disabled.
	plugin  pulumi.ProviderResource
	halting *sync.Once
}

const pluginToken = "pulumi:providers:kubetier"

// Begin registers the component and shows the reader's warnings. If the reader has found mistakes, it returns those instead.
func Begin(ctx *pulumi.Context, r *inputs.Reader, kind, name string, self pulumi.ComponentResource, opts []pulumi.ResourceOption) (*Builder, error) {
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
	return &Builder{Ctx: ctx, Self: self, Name: name, Catalog: NewCatalog(ctx, opts), halting: &sync.Once{}}, nil
}

// End registers the component's tagged fields as its outputs.
func (b *Builder) End() error {
	return b.Ctx.RegisterResourceOutputs(b.Self, inputs.Outputs(b.Ctx, b.Self))
}

// WithTags returns a builder that puts the given tags on the AWS resources that it makes.
func (b Builder) WithTags(tags Tags) *Builder {
	b.Tags = tags
	return &b
}

// InOrder takes the steps one after another, up to the first that fails.
func InOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Child names a child resource. Parts never hold a dot, so different children get different names.
// A resource that AWS names after its Pulumi name uses names.Short in place of this.
func (b *Builder) Child(parts ...string) string {
	return strings.Join(append([]string{b.Name}, parts...), ".")
}

// Options returns the options of a child resource.
func (b *Builder) Options(more ...pulumi.ResourceOption) []pulumi.ResourceOption {
	return append([]pulumi.ResourceOption{pulumi.Parent(b.Self)}, more...)
}

// Replaceable marks a child that ordinary changes replace or delete, such as a machine. It would otherwise inherit a protect
// from the component, which would block every roll. A destroy is still held back, because the children that stay protected
// depend on the machines.
var Replaceable = pulumi.Protect(false)

// Custom registers one of the plugin's own resources. out is a struct that embeds pulumi.CustomResourceState and has a tagged
// field for each output that is needed. The resource does not inherit the component's retainOnDelete, which is meant for
// machines and must not switch off a safety step.
func (b *Builder) Custom(token, name string, in provider.Properties, out pulumi.CustomResource, more ...pulumi.ResourceOption) error {
	return b.RetainableCustom(token, name, in, out, append([]pulumi.ResourceOption{pulumi.RetainOnDelete(false)}, more...)...)
}

// RetainableCustom is Custom for a resource that does inherit the component's retainOnDelete.
func (b *Builder) RetainableCustom(token, name string, in provider.Properties, out pulumi.CustomResource, more ...pulumi.ResourceOption) error {
	properties, err := in.Map()
	if err != nil {
		return err
	}
	if b.plugin == nil {
		if b.plugin, err = b.newPlugin(); err != nil {
			return err
		}
	}
	return b.Ctx.RegisterResource(token, name, properties, out, append(b.Options(pulumi.Provider(b.plugin)), more...)...)
}

func (b *Builder) newPlugin() (pulumi.ProviderResource, error) {
	if advice := locate.Advice(); advice != "" {
		if err := b.Ctx.Log.Warn(advice, nil); err != nil {
			return nil, err
		}
	}
	plugin := &struct{ pulumi.ProviderResourceState }{}
	return plugin, b.Ctx.RegisterResource(pluginToken, b.Name, nil, plugin, b.Options(locate.Options()...)...)
}
