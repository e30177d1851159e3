package inputs

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// placeholder stands for an unknown part of a Ref, in preview only. The SDKs treat an object with
// one unknown part as wholly unknown, so without it a new subnet would preview as the replacement
// of every machine, and the first preview could check nothing against the network.
const placeholder = "(known after up)"

// placeholderFor returns a placeholder of the leaf's own shape (text, list or map), because some SDKs check types.
func placeholderFor(leaf any) any {
	switch leaf.(type) {
	case pulumi.StringArrayInput:
		return []any{placeholder}
	case pulumi.StringMapInput:
		return map[string]any{placeholder: placeholder}
	}
	return placeholder
}

// Ref is a value that one component hands to the next, as a pointer to a struct. Its fields are inputs that hold
// strings, or lists or maps of them.
type Ref interface {
	Output(ctx *pulumi.Context) pulumi.MapOutput
}

// Pack turns a Ref into one output that Reader.Decode reverses.
func Pack(ctx *pulumi.Context, ref any) pulumi.MapOutput {
	return pulumi.ToOutput(true).ApplyT(func(any) (pulumi.MapOutput, error) {
		var sum Origin
		var failure error
		tree := walk(reflect.ValueOf(ref), func(leaf any) any {
			value, o, err := await(ctx.Context(), leaf)
			if err != nil {
				failure = err
			}
			if o.Unknown && ctx.DryRun() {
				value, o.Unknown = placeholderFor(leaf), false
			}
			sum = From(sum, o)
			return value
		})
		object, _ := tree.(map[string]any)
		return sum.AsMap(object), failure
	}).(pulumi.MapOutput)
}

// Outputs returns a component's tagged fields as its registered outputs.
func Outputs(ctx *pulumi.Context, component any) pulumi.Map {
	v := reflect.ValueOf(component).Elem()
	outputs := pulumi.Map{}
	for _, f := range fieldsOf(v.Type()) {
		value := v.FieldByIndex(f.Index)
		if value.IsZero() {
			continue
		}
		if ref, ok := value.Interface().(Ref); ok {
			outputs[f.name] = ref.Output(ctx)
		} else {
			outputs[f.name] = Tree(value.Interface())
		}
	}
	return outputs
}

// Tree turns nested structs and maps of inputs into one input, keeping each part's own origin.
func Tree(v any) pulumi.Input {
	return asInput(walk(reflect.ValueOf(v), func(leaf any) any { return leaf }))
}

func asInput(tree any) pulumi.Input {
	switch v := tree.(type) {
	case pulumi.Input:
		return v
	case map[string]any:
		object := pulumi.Map{}
		for key, item := range v {
			object[key] = asInput(item)
		}
		return object
	}
	return pulumi.ToOutput(tree)
}

// walk copies nested structs and maps into maps, leaving out what is unset.
func walk(v reflect.Value, leaf func(any) any) any {
	if _, isInput := v.Interface().(pulumi.Input); isInput {
		return leaf(v.Interface())
	}
	object := map[string]any{}
	switch v.Kind() {
	case reflect.Pointer:
		return walk(v.Elem(), leaf)
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			if item := v.FieldByIndex(f.Index); !item.IsZero() {
				object[f.name] = walk(item, leaf)
			}
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			object[key.String()] = walk(v.MapIndex(key), leaf)
		}
	default:
		return v.Interface()
	}
	return object
}

// FromProperty turns what the engine sends to Construct into a tree for Reader.Decode.
// deps are the dependencies that the engine lists for the property as a whole.
func FromProperty(v resource.PropertyValue, deps []resource.URN) any {
	var o Origin
	for _, urn := range deps {
		o.Deps = append(o.Deps, ResourceAt(pulumi.URN(urn)))
	}
	var value any
	switch {
	case v.IsComputed():
		o.Unknown = true
	case v.IsSecret():
		o.Secret, value = true, FromProperty(v.SecretValue().Element, nil)
	case v.IsOutput():
		out := v.OutputValue()
		o.Unknown, o.Secret, value = !out.Known, out.Secret, FromProperty(out.Element, out.Dependencies)
	case v.IsArray():
		items := make([]any, len(v.ArrayValue()))
		for i, item := range v.ArrayValue() {
			items[i] = FromProperty(item, nil)
		}
		value = items
	case v.IsObject():
		object := map[string]any{}
		for key, item := range v.ObjectValue() {
			object[string(key)] = FromProperty(item, nil)
		}
		value = object
	default:
		value = v.V
	}
	return marked{value, o}
}
