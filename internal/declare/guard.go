package declare

import (
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/locate"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	"github.com/kubetier/pulumi-kubetier/internal/resource/halt"
)

// Guard is Custom for the resource whose deletion must come before that of a key's machine: its guard, or the one that drains it.
// The key is "" for a pool. A deployment that goes on without the resource is halted.
//
// Under --continue-on-error, the engine skips such a resource when its new instance fails half way, or when anything else that it
// depends on fails. The old one is then not deleted, so nothing refuses or drains, but the replaced instance is still terminated.
func (b *Builder) Guard(token, key string, in provider.Properties, out pulumi.CustomResource, more ...pulumi.ResourceOption) error {
	name := b.Name
	if key != "" {
		name = b.Child(key)
	}
	if err := b.Custom(token, name, in, out, more...); err != nil || b.Ctx.DryRun() {
		return err
	}
	// The program does not end, and so the engine deletes nothing, while an output is pending.
	_, done, _ := b.Ctx.NewOutput()
	go func() {
		defer done(nil)
		if id, err := internals.UnsafeAwaitOutput(b.Ctx.Context(), out.ID()); err == nil && !id.Known && b.mayRun(key) {
			b.halting.Do(func() { b.halt(name) })
		}
	}()
	return nil
}

// mayRun reports whether a key has a machine, or whether that cannot be told. A new key that --exclude leaves out has none.
// It does not ask the Catalog, whose answers may be older than this deployment's launches.
func (b *Builder) mayRun(key string) bool {
	args := machinesOf(b.Tags)
	if key != "" {
		args.InstanceTags[nodeTag] = key
	}
	found, err := ec2.GetInstances(b.Ctx, args, pulumi.Parent(b.Self))
	return err != nil || len(found.Ids) > 0
}

// halt gives its resources no parent, since the engine skips the children of a component whose own dependency has failed.
func (b *Builder) halt(name string) {
	// Components of different kinds often share a name.
	unique, plugin := b.Tags.Values["kubetier:tier"]+"."+name, &struct{ pulumi.ProviderResourceState }{}
	// A registration that fails ends the program too.
	if b.Ctx.RegisterResource(pluginToken, unique, nil, plugin, locate.Options()...) == nil {
		_ = b.Ctx.RegisterResource(halt.Token, unique, pulumi.Map{"name": pulumi.String(name)}, &pulumi.CustomResourceState{}, pulumi.Provider(plugin))
	}
}
