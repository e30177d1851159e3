package provider

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type disk struct {
	Size int `json:"sizeGib"`
}

type machine struct {
	Backups bool            `json:"backups"`
	Move    string          `json:"move,omitempty"`
	Disks   map[string]disk `json:"disks"`
}

func TestBindUsesTheStoredNamesAndLeavesOutNil(t *testing.T) {
	var m machine
	var d disk
	properties, err := Bind(&m,
		Bool(&m.Backups, pulumi.Bool(true)),
		String(&m.Move, nil),
		Objects(&m.Disks, map[string]Inputs[disk]{"root": Bind(&d, Int(&d.Size, pulumi.Int(20)))}),
	).Map()
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Sorted(maps.Keys(properties)); !slices.Equal(got, []string{"backups", "disks"}) {
		t.Errorf("the properties are %v", got)
	}
	if got := properties["disks"].(pulumi.Map)["root"].(pulumi.Map)["sizeGib"]; got != pulumi.Int(20) {
		t.Errorf("the disk's size is %v", got)
	}
}

func TestBindRefusesAForgottenField(t *testing.T) {
	var m machine
	_, err := Bind(&m, String(&m.Move, nil), Objects(&m.Disks, map[string]Inputs[disk]{"root": Bind(&disk{})})).Map()
	for _, want := range []string{`"backups" of provider.machine is not bound`, `"sizeGib" of provider.disk is not bound`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCallFindsAnInputByItsField(t *testing.T) {
	call := &Call[machine, disk]{inputs: resource.PropertyMap{
		"backups": resource.MakeComputed(resource.NewProperty(false)),
		"move":    resource.MakeSecret(resource.NewProperty("in")),
	}}
	if !call.Known(&call.In.Move, &call.In.Disks) || call.Known(&call.In.Move, &call.In.Backups) {
		t.Error("backups is not the one unknown input")
	}
	if got := call.Quote(&call.In.Move, "in") + call.Quote(&call.In.Disks, "root"); got != `[secret]"root"` {
		t.Errorf("quoted %s", got)
	}
	defer func() {
		if recover() == nil {
			t.Error("a field of a copy was taken for an input")
		}
	}()
	copied := call.In
	call.Quote(&copied.Move, "in")
}
