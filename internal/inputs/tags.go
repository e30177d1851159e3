package inputs

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Keys returns a map's keys in order.
func Keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// field is a struct field that is part of the schema.
type field struct {
	reflect.StructField
	name     string
	optional bool
}

// fieldCache spares reading the tags again for every node of a group.
var fieldCache sync.Map

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		if tag := f.Tag.Get("pulumi"); tag != "" && f.IsExported() && !f.Anonymous {
			name, flags, _ := strings.Cut(tag, ",")
			fields = append(fields, field{f, name, flags == "optional" || f.Tag.Get("default") != ""})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

// Prepare returns a copy of args with its tags applied: defaults are filled in, and missing
// required arguments and values outside an enum are recorded as mistakes.
// A nil args is an empty one. The caller's value is not changed.
func Prepare[T any](r *Reader, args *T) *T {
	if args == nil {
		args = new(T)
	}
	return r.prepare("", reflect.ValueOf(args)).Interface().(*T)
}

// OrDefaults returns an optional part of arguments that Prepare has seen, or that part's defaults if the user left it out.
func OrDefaults[T any](r *Reader, part *T) *T {
	if part == nil {
		return Prepare(r, part)
	}
	return part
}

func (r *Reader) prepare(path string, v reflect.Value) reflect.Value {
	result := reflect.New(v.Type()).Elem()
	result.Set(v)
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		result.Set(r.prepare(path, v.Elem()).Addr())
	case v.Kind() == reflect.Map && !v.IsNil():
		result.Set(reflect.MakeMap(v.Type()))
		if !r.fits(path, v.Len()) {
			break
		}
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			result.SetMapIndex(key, r.prepare(join(path, key.String()), v.MapIndex(key)))
		}
	case v.Kind() == reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			r.prepareField(join(path, f.name), f, result.FieldByIndex(f.Index))
		}
	}
	return result
}

func (r *Reader) prepareField(path string, f field, v reflect.Value) {
	if slices.Contains(r.ignored, path) {
		v.SetZero()
		return
	}
	if fallback := f.Tag.Get("default"); v.IsZero() && fallback != "" {
		r.decode(path, fallback, Origin{}, f.Tag, v)
	} else if v.IsZero() && !f.optional {
		r.Fail(path, nil, "is required; set it")
	}
	if _, choices, ok := strings.Cut(f.Tag.Get("enum"), ":"); ok && !v.IsZero() {
		choose := names.OneOf(strings.Split(choices, ",")...)
		if in, isInput := v.Interface().(pulumi.StringInput); isInput {
			chosen := r.String(path, in).Check(choose)
			v.Set(reflect.ValueOf(chosen.AsString(chosen.V)))
		} else {
			v.SetString(Plain(r, path, v.String()).Check(choose).V)
		}
	}
	v.Set(r.prepare(path, v))
}
