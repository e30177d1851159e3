package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const schemaFile = "internal/plugin/schema/schema.json"

// intendedChanges are the findings that were made on purpose. Before you add one, say in docs/install.md what it means for a
// running cluster.
var intendedChanges = []string{
	// The default now depends on whether a machine stores deltas. One that stores none still takes a snapshot every 5m.
	"EtcdTier.backups.interval changed its default from 5m to <nil>",
}

func TestSchemaDoesNotBreakPrograms(t *testing.T) {
	current := parse(t, generated(t, checkout)[schemaFile])
	forEachRelease(t, func(t *testing.T, source string) {
		released, err := os.ReadFile(filepath.Join(source, schemaFile))
		if errors.Is(err, os.ErrNotExist) {
			// The first two releases keep the schema here.
			released, err = os.ReadFile(filepath.Join(source, "internal/schema/schema.json"))
		}
		check(t, err)
		found := slices.DeleteFunc(breaks(parse(t, released), current), func(change string) bool { return slices.Contains(intendedChanges, change) })
		if len(found) > 0 {
			t.Errorf("these changes break users' programs or change their clusters:\n  %s", strings.Join(found, "\n  "))
		}
	})
}

func parse(t *testing.T, data []byte) *schema.PackageSpec {
	t.Helper()
	var spec schema.PackageSpec
	check(t, json.Unmarshal(data, &spec))
	return &spec
}

// comparison walks two schemas from the components down, since what breaks a type
// depends on whether programs write it or read it.
type comparison struct {
	before, after *schema.PackageSpec
	found         []string
}

func breaks(before, after *schema.PackageSpec) []string {
	c := &comparison{before: before, after: after}
	for _, token := range slices.Sorted(maps.Keys(before.Resources)) {
		name, was := strings.TrimPrefix(token, tokenPrefix), before.Resources[token]
		now, ok := after.Resources[token]
		if !ok {
			c.report(name, "is gone")
			continue
		}
		c.object(name, true,
			schema.ObjectTypeSpec{Properties: was.InputProperties, Required: was.RequiredInputs},
			schema.ObjectTypeSpec{Properties: now.InputProperties, Required: now.RequiredInputs})
		c.object(name+".outputs", false, was.ObjectTypeSpec, now.ObjectTypeSpec)
	}
	return c.found
}

func (c *comparison) report(path, format string, args ...any) {
	c.found = append(c.found, path+" "+fmt.Sprintf(format, args...))
}

func (c *comparison) object(path string, input bool, was, now schema.ObjectTypeSpec) {
	for _, name := range now.Required {
		if input && !slices.Contains(was.Required, name) {
			c.report(path+"."+name, "became required")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was.Properties)) {
		path, before := path+"."+name, was.Properties[name]
		after, ok := now.Properties[name]
		switch {
		case !ok:
			c.report(path, "is gone")
			continue
		case before.Secret && !after.Secret:
			c.report(path, "is no longer secret")
		case !reflect.DeepEqual(before.Default, after.Default):
			c.report(path, "changed its default from %v to %v", before.Default, after.Default)
		case slices.Contains(was.Required, name) && !slices.Contains(now.Required, name) && (!input || after.Plain):
			// In Go, an optional plain input is a pointer.
			c.report(path, "became optional")
		}
		c.value(path, input, &before.TypeSpec, &after.TypeSpec)
	}
}

func (c *comparison) value(path string, input bool, was, now *schema.TypeSpec) {
	switch {
	case was == nil:
		return
	case now == nil || was.Type != now.Type || was.Ref != now.Ref:
		c.report(path, "changed its type")
		return
	case was.Plain != now.Plain:
		c.report(path, "changed between plain and Input")
	}
	c.value(path+"[]", input, was.Items, now.Items)
	c.value(path+".*", input, was.AdditionalProperties, now.AdditionalProperties)
	token := strings.TrimPrefix(was.Ref, "#/types/")
	before, after := c.before.Types[token], c.after.Types[token]
	c.object(path, input, before.ObjectTypeSpec, after.ObjectTypeSpec)
	for _, choice := range before.Enum {
		if !slices.ContainsFunc(after.Enum, func(e schema.EnumValueSpec) bool { return e.Value == choice.Value }) {
			c.report(path, "no longer accepts %v", choice.Value)
		}
	}
}

func TestBreaksAreFound(t *testing.T) {
	before := parse(t, generated(t, sampleCheckout(t, sample))[schemaFile])
	for _, test := range []struct{ old, new, want string }{
		{`"size,optional"`, `"sizeGb,optional"`, "Tier.nodes.*.size is gone"},
		{`"size,optional"`, `"size"`, "Tier.nodes.*.size became required"},
		{`Size pulumi.IntInput`, `Size pulumi.StringInput`, "Tier.nodes.*.size changed its type"},
		{`Size pulumi.IntInput`, `Size int`, "Tier.nodes.*.size changed between plain and Input"},
		{`default:"fast"`, `default:"safe"`, "Tier.mode changed its default from fast to safe"},
		{`Mode:fast,safe`, `Mode:fast`, "Tier.mode no longer accepts safe"},
		{`"token" secret:"true"`, `"token"`, "Tier.outputs.token is no longer secret"},
		{`"token"`, `"token,optional"`, "Tier.outputs.token became optional"},
		{`Tier`, `Layer`, "Tier is gone"},
		{`Mode:fast,safe`, `Mode:fast,safe,slow`, ""},
		{"// Disk size.", "// Speed.\nIops pulumi.IntInput `pulumi:\"iops,optional\"`\n// The size.", ""},
	} {
		edited := sampleCheckout(t, strings.ReplaceAll(sample, test.old, test.new))
		after := parse(t, generated(t, edited)[schemaFile])
		if got := breaks(before, after); !slices.Contains(got, test.want) && (test.want != "" || len(got) > 0) {
			t.Errorf("%s to %s: got %q, want %q", test.old, test.new, got, test.want)
		}
	}
}
