package provider

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"google.golang.org/protobuf/types/known/structpb"
)

var wireFormat = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, SkipNulls: true}

func marshal(properties resource.PropertyMap) (*structpb.Struct, error) {
	return plugin.MarshalProperties(properties, wireFormat)
}

// decode fills dst from the engine's properties, with unknown values left zero.
func decode(raw *structpb.Struct, dst any) (resource.PropertyMap, error) {
	properties, err := plugin.UnmarshalProperties(raw, wireFormat)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(reveal(properties).MapRepl(nil, func(v resource.PropertyValue) (any, bool) {
		return nil, v.IsComputed() || v.IsOutput()
	}))
	if err == nil {
		err = json.Unmarshal(text, dst)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the properties of %T: %w", dst, err)
	}
	return properties, nil
}

func encode(src any) (resource.PropertyMap, error) {
	text, err := json.Marshal(src)
	if err != nil {
		return nil, err
	}
	var object map[string]any
	err = json.Unmarshal(text, &object)
	return resource.NewPropertyMapFromMap(object), err
}

// reveal returns a copy without secret marks.
func reveal(properties resource.PropertyMap) resource.PropertyMap {
	plain := make(resource.PropertyMap, len(properties))
	for key, v := range properties {
		plain[key] = revealValue(v)
	}
	return plain
}

func revealValue(v resource.PropertyValue) resource.PropertyValue {
	switch {
	case v.IsSecret():
		return revealValue(v.SecretValue().Element)
	case v.IsObject():
		return resource.NewProperty(reveal(v.ObjectValue()))
	case v.IsArray():
		items := slices.Clone(v.ArrayValue())
		for i := range items {
			items[i] = revealValue(items[i])
		}
		return resource.NewProperty(items)
	}
	return v
}

// tagged returns the keys of T's fields that have the given `provider` flag; with "", all of them.
func tagged[T any](flag string) []resource.PropertyKey {
	var keys []resource.PropertyKey
	for _, f := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name != "" && (flag == "" || slices.Contains(strings.Split(f.Tag.Get("provider"), ","), flag)) {
			keys = append(keys, resource.PropertyKey(name))
		}
	}
	return keys
}
