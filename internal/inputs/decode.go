package inputs

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// marked is a part of a raw tree that came from an output, together with that output's Origin.
type marked struct {
	value any
	Origin
}

// Decode fills the struct that dst points to from raw: a tree of maps, lists and scalars such as
// JSON decodes to, or an output of one. Unknown keys and wrong types are recorded as mistakes.
func (r *Reader) Decode(raw, dst any) {
	if in, ok := raw.(pulumi.Input); ok {
		value, origin, err := await(r.ctx.Context(), in)
		if err != nil {
			r.upstream = err
			return
		}
		raw = marked{value, origin}
	}
	r.decode("", raw, Origin{}, "", reflect.ValueOf(dst).Elem())
}

func (r *Reader) decode(path string, raw any, o Origin, tag reflect.StructTag, dst reflect.Value) {
	for m, ok := raw.(marked); ok; m, ok = raw.(marked) {
		raw, o = m.value, From(o, m)
	}
	if raw == nil && !o.Unknown {
		return
	}
	switch kind := dst.Kind(); {
	case kind == reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		r.decode(path, raw, o, tag, dst.Elem())
	case kind == reflect.Struct:
		r.decodeStruct(path, raw, o, dst)
	case kind == reflect.Map && dst.Type().Elem().Kind() != reflect.String:
		r.decodeMap(path, raw, o, dst)
	default:
		r.decodeLeaf(path, raw, o, tag, dst)
	}
}

func (r *Reader) mistyped(path string, raw any, o Origin, want string) {
	switch {
	case o.Unknown:
		r.Fail(path, nil, "is not known in preview, but it decides which resources exist; give a plain value")
	case o.Secret:
		r.Fail(path, hidden{}, "has the wrong type; give %s", want)
	default:
		plain, inner := flatten(raw)
		if inner.Secret {
			plain = hidden{}
		}
		r.Fail(path, plain, "has the wrong type; give %s", want)
	}
	r.unread[path] = true
}

func (r *Reader) decodeStruct(path string, raw any, o Origin, dst reflect.Value) {
	object, ok := raw.(map[string]any)
	if !ok && !o.Unknown {
		r.mistyped(path, raw, o, "an object")
		return
	}
	fields := fieldsOf(dst.Type())
	known := map[string]bool{}
	// Pulumi makes a whole object secret when one part is. If the type tags its secret fields,
	// only those stay secret, so that the others are readable in diffs.
	selective := hasSecret(dst.Type())
	for _, f := range fields {
		known[f.name] = true
		inner := o
		if selective {
			inner.Secret = f.Tag.Get("secret") == "true" || o.Secret && hasSecret(f.Type)
		}
		r.decode(join(path, f.name), object[f.name], inner, f.Tag, dst.FieldByIndex(f.Index))
	}
	for _, key := range Keys(object) {
		if known[key] || strings.HasPrefix(key, "__") {
			continue
		}
		if nearest, ok := names.Nearest(key, Keys(known)); ok {
			r.Fail(join(path, key), nil, "is not a known key; did you mean %q?", nearest)
			if object[nearest] == nil {
				r.unread[join(path, nearest)] = true
			}
		} else {
			r.Fail(join(path, key), nil, "is not a known key; use one of %s", strings.Join(Keys(known), ", "))
		}
	}
}

// hasSecret says whether t is a Ref that tags some of its fields as secret.
func hasSecret(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return false
	}
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[Ref]()) {
		return false
	}
	for _, f := range fieldsOf(t) {
		if f.Tag.Get("secret") == "true" {
			return true
		}
	}
	return false
}

func (r *Reader) decodeMap(path string, raw any, o Origin, dst reflect.Value) {
	object, ok := raw.(map[string]any)
	if !ok {
		r.mistyped(path, raw, o, "a map from names to settings")
		return
	}
	if !r.fits(path, len(object)) {
		return
	}
	dst.Set(reflect.MakeMap(dst.Type()))
	for _, key := range Keys(object) {
		item := reflect.New(dst.Type().Elem()).Elem()
		r.decode(join(path, key), object[key], o, "", item)
		dst.SetMapIndex(reflect.ValueOf(key), item)
	}
}

// leaves maps each input interface to the plain type that it resolves to.
var leaves = map[reflect.Type]reflect.Type{
	reflect.TypeFor[pulumi.StringInput]():      reflect.TypeFor[string](),
	reflect.TypeFor[pulumi.IntInput]():         reflect.TypeFor[int](),
	reflect.TypeFor[pulumi.BoolInput]():        reflect.TypeFor[bool](),
	reflect.TypeFor[pulumi.StringArrayInput](): reflect.TypeFor[[]string](),
	reflect.TypeFor[pulumi.StringMapInput]():   reflect.TypeFor[map[string]string](),
	reflect.TypeFor[pulumi.MapInput]():         reflect.TypeFor[map[string]any](),
}

func (r *Reader) decodeLeaf(path string, raw any, o Origin, tag reflect.StructTag, dst reflect.Value) {
	raw, inner := flatten(raw)
	o = From(o, inner)
	target, isInput := leaves[dst.Type()]
	if !isInput {
		target = dst.Type()
	}
	value := reflect.Zero(target).Interface()
	if !o.Unknown || !isInput {
		var want string
		if value, want = coerce(raw, value, tag.Get("document") == "true"); want != "" || o.Unknown {
			r.mistyped(path, raw, o, want)
			return
		}
	}
	if isInput {
		switch v := value.(type) {
		case string:
			value = o.AsString(v)
		case int:
			value = o.AsInt(v)
		case bool:
			value = o.AsBool(v)
		case []string:
			value = o.AsStrings(v)
		case map[string]string:
			value = o.AsStringMap(v)
		case map[string]any:
			value = o.AsMap(v)
		}
	}
	dst.Set(reflect.ValueOf(value))
}

// flatten returns a tree of plain values, and the combined Origin of all its parts.
func flatten(raw any) (any, Origin) {
	var sum Origin
	part := func(item any) any {
		plain, o := flatten(item)
		sum = From(sum, o)
		return plain
	}
	switch v := raw.(type) {
	case marked:
		sum, raw = v.Origin, v.value
		raw = part(raw)
	case string:
		sum.Unknown = v == placeholder
	case []string:
		items := make([]any, len(v))
		for i := range v {
			items[i] = part(v[i])
		}
		raw = items
	case []any:
		items := make([]any, len(v))
		for i := range v {
			items[i] = part(v[i])
		}
		raw = items
	case map[string]string:
		entries := make(map[string]any, len(v))
		for key := range v {
			entries[key] = part(v[key])
		}
		raw = entries
	case map[string]any:
		entries := make(map[string]any, len(v))
		for key := range v {
			entries[key] = part(v[key])
		}
		raw = entries
	}
	return raw, sum
}

// coerce converts raw to the type of like, or says what was wanted. YAML reads unquoted text as a number or a boolean
// where it can, so those are accepted as text. With documents, an object in a list is accepted too, and becomes JSON text.
func coerce(raw, like any, documents bool) (value any, want string) {
	switch like.(type) {
	case string:
		if text, ok := scalar(raw); ok {
			return text, ""
		}
		return nil, "text"
	case int:
		text, _ := scalar(raw)
		if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
			return n, ""
		}
		return nil, "a whole number"
	case bool:
		text, _ := scalar(raw)
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "t", "1", "yes", "on":
			return true, ""
		case "false", "f", "0", "no", "off":
			return false, ""
		}
		return nil, "true or false"
	case []string:
		return coerceList(raw, documents)
	case map[string]string:
		object, ok := raw.(map[string]any)
		entries := make(map[string]string, len(object))
		for key, item := range object {
			text, isScalar := scalar(item)
			entries[key], ok = text, ok && (isScalar || item == nil)
		}
		if ok {
			return entries, ""
		}
		return nil, "a map from names to text"
	case map[string]any:
		if object, ok := raw.(map[string]any); ok {
			return object, ""
		}
		return nil, "an object"
	}
	return nil, fmt.Sprintf("a %T", like)
}

func coerceList(raw any, documents bool) (any, string) {
	list, isList := raw.([]any)
	if !isList {
		list = []any{raw}
	}
	items := make([]string, len(list))
	for i, item := range list {
		text, ok := scalar(item)
		if !ok && documents {
			encoded, err := json.Marshal(item)
			text, ok = string(encoded), err == nil
		}
		if !ok {
			return nil, "a list of text"
		}
		items[i] = text
	}
	return items, ""
}

func scalar(raw any) (string, bool) {
	switch v := raw.(type) {
	case string:
		return v, true
	case bool, int, int64, json.Number:
		return fmt.Sprint(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), !math.IsNaN(v)
	}
	return "", false
}
