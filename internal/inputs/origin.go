// Package inputs turns a component's arguments into checked plain values, and back into outputs.
//
// A Reader awaits each argument, so that validation is ordinary code that sees all the values and
// reports all the mistakes at once. What an output carries besides its value (whether it is known,
// whether it is secret, what it depends on) is kept as an Origin and put back on whatever is derived.
package inputs

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// Origin is what an output carries besides its value.
type Origin struct {
	Unknown bool
	Secret  bool
	Deps    []pulumi.Resource
}

// Unknown is the origin of a value that does not exist yet.
var Unknown = Origin{Unknown: true}

// Source is anything that has an Origin: an Origin or a Value.
type Source interface{ origin() Origin }

func (o Origin) origin() Origin { return o }

// From returns the origin of something derived from all the sources.
func From(sources ...Source) Origin {
	var sum Origin
	for _, source := range sources {
		o := source.origin()
		sum.Unknown = sum.Unknown || o.Unknown
		sum.Secret = sum.Secret || o.Secret
		sum.Deps = append(sum.Deps, o.Deps...)
	}
	return sum
}

// AsString returns v as an output with this origin.
func (o Origin) AsString(v string) pulumi.StringOutput { return output(o, v).(pulumi.StringOutput) }

// AsInt returns v as an output with this origin.
func (o Origin) AsInt(v int) pulumi.IntOutput { return output(o, v).(pulumi.IntOutput) }

// AsBool returns v as an output with this origin.
func (o Origin) AsBool(v bool) pulumi.BoolOutput { return output(o, v).(pulumi.BoolOutput) }

// AsStrings returns v as an output with this origin.
func (o Origin) AsStrings(v []string) pulumi.StringArrayOutput {
	return output(o, v).(pulumi.StringArrayOutput)
}

// AsStringMap returns v as an output with this origin.
func (o Origin) AsStringMap(v map[string]string) pulumi.StringMapOutput {
	return output(o, v).(pulumi.StringMapOutput)
}

// AsMap returns v as an output with this origin.
func (o Origin) AsMap(v map[string]any) pulumi.MapOutput { return output(o, v).(pulumi.MapOutput) }

func output[T any](o Origin, v T) pulumi.Output {
	var base pulumi.Output
	if o.Unknown {
		base = pulumi.UnsafeUnknownOutput(o.Deps)
	} else {
		base = pulumi.OutputWithDependencies(context.Background(), pulumi.ToOutput(true), o.Deps...)
	}
	result := base.ApplyT(func(any) T { return v })
	if o.Secret {
		return pulumi.ToSecret(result)
	}
	return result
}

// OrUnknown returns v as an output, which is unknown if v is unset or has a mistake.
func OrUnknown(v Value[string]) pulumi.StringInput {
	if !v.Known() {
		return Unknown.AsString("")
	}
	return v.AsString(v.V)
}

// UnlessEmpty returns text as an input, or nil for "", which leaves the property out.
func UnlessEmpty(text string) pulumi.StringInput {
	if text == "" {
		return nil
	}
	return pulumi.String(text)
}

// Secret marks an input as secret. Nil stays nil.
func Secret(in pulumi.StringInput) pulumi.StringInput {
	if in == nil {
		return nil
	}
	return pulumi.ToSecret(in.ToStringOutput()).(pulumi.StringOutput)
}

// After returns v unchanged, but makes the resources that use it wait for the given ones.
// Unlike an output of those resources, it stays known in a preview that changes them.
func After[T pulumi.Output](v T, resources ...pulumi.Resource) T {
	return pulumi.OutputWithDependencies(context.Background(), v, resources...).(T)
}

// ResourceAt refers to a resource by its URN, for use in DependsOn or DeletedWith.
func ResourceAt(urn pulumi.URNInput) pulumi.Resource { return &reference{urn: urn.ToURNOutput()} }

type reference struct {
	pulumi.CustomResourceState
	urn pulumi.URNOutput
}

func (r *reference) URN() pulumi.URNOutput { return r.urn }

func await(ctx context.Context, in any) (any, Origin, error) {
	out, ok := in.(pulumi.Output)
	if !ok {
		out = pulumi.ToOutput(in)
	}
	got, err := internals.UnsafeAwaitOutput(ctx, out)
	return got.Value, Origin{Unknown: !got.Known, Secret: got.Secret, Deps: got.Dependencies}, err
}
