package inputs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type testRef struct {
	ID    pulumi.StringInput      `pulumi:"id"`
	Range pulumi.StringInput      `pulumi:"range"`
	Hosts pulumi.StringArrayInput `pulumi:"hosts"`
	Key   pulumi.StringInput      `pulumi:"key" secret:"true"`
}

func (w *testRef) Output(ctx *pulumi.Context) pulumi.MapOutput { return Pack(ctx, w) }

type testArgs struct {
	Size  pulumi.IntInput       `pulumi:"size,optional" default:"3"`
	Mode  string                `pulumi:"mode,optional" default:"fast" enum:"Mode:fast,slow"`
	Zones []string              `pulumi:"zones,optional"`
	Tags  pulumi.StringMapInput `pulumi:"tags,optional"`
	Nodes map[string]testNode   `pulumi:"nodes,optional"`
}

type testNode struct {
	Zone pulumi.StringInput `pulumi:"zone"`
}

func preview(t testing.TB) *Reader {
	ctx, err := pulumi.NewContext(t.Context(), pulumi.RunInfo{DryRun: true})
	if err != nil {
		t.Fatal(err)
	}
	return NewReader(ctx, "Test")
}

func TestARefKeepsWhatIsKnownAndHidesOnlyItsSecrets(t *testing.T) {
	r := preview(t)
	unknown := Origin{Unknown: true}
	sent := &testRef{ID: unknown.AsString(""), Range: pulumi.String("10.0.0.0/16"), Hosts: unknown.AsStrings(nil), Key: Origin{Secret: true}.AsString("k")}
	packed := sent.Output(r.ctx)
	if _, o, _ := await(t.Context(), packed); o.Unknown || !o.Secret {
		t.Errorf("the packed ref has the origin %+v", o)
	}
	var got testRef
	r.Decode(packed, &got)
	id, cidr, hosts, key := r.String("", got.ID), r.String("", got.Range), r.Strings("", got.Hosts), r.String("", got.Key)
	if r.Err() != nil || !id.Unknown || !hosts.Unknown || cidr.V != "10.0.0.0/16" || cidr.Secret || key.V != "k" || !key.Secret {
		t.Errorf("got %+v, %+v, %+v, %+v, %v", id, cidr, hosts, key, r.Err())
	}
}

func TestOutputsInsideNodeMapsKeepTheirOrigin(t *testing.T) {
	r := preview(t)
	zone := resource.NewProperty(resource.Output{Element: resource.NewProperty("z"), Known: true, Secret: true, Dependencies: []resource.URN{"urn:x"}})
	node := func(zone resource.PropertyValue) resource.PropertyValue {
		return resource.NewProperty(resource.PropertyMap{"zone": zone})
	}
	nodes := resource.NewProperty(resource.PropertyMap{"a": node(zone), "b": node(resource.MakeComputed(resource.NewProperty("")))})
	var args testArgs
	r.Decode(map[string]any{"nodes": FromProperty(nodes, nil)}, &args)
	a, b := r.String("a", args.Nodes["a"].Zone), r.String("b", args.Nodes["b"].Zone)
	if a.V != "z" || !a.Secret || len(a.Deps) != 1 || !b.Unknown || b.Secret {
		t.Errorf("got %+v and %+v", a, b)
	}
	if a.Fail("is wrong"); r.Err().Error() != "Test: a: [secret] is wrong" {
		t.Errorf("got %v", r.Err())
	}
}

func TestPrepareFillsACopy(t *testing.T) {
	r := preview(t)
	given := &testArgs{Mode: " SLOW", Nodes: map[string]testNode{"a": {}}}
	got := Prepare(r, given)
	if r.Int("", got.Size).V != 3 || got.Mode != "slow" || given.Size != nil || given.Mode != " SLOW" {
		t.Errorf("got %+v from %+v", got, given)
	}
	if err := r.Err(); err == nil || err.Error() != "Test: nodes.a.zone: is required; set it" {
		t.Errorf("got %v", err)
	}
}

func TestDecodeReportsEveryMistake(t *testing.T) {
	r := preview(t)
	r.Decode(map[string]any{"size": 1.5, "tagz": nil, "nodes": []any{}, "zones": marked{nil, Origin{Unknown: true}}}, &testArgs{})
	for _, want := range []string{
		"has 4 mistakes", "size: 1.5 has the wrong type; give a whole number", `tagz: is not a known key; did you mean "tags"?`,
		"nodes: [] has the wrong type", "zones: is not known in preview",
	} {
		if err := r.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"size": "7", "zones": "a", "tags": {"n": 1, "b": true, "e": null}, "nodes": {"1": {"zone": 2}}}`)
	f.Add(`{"nodes": {"a": [{"zone": {}}]}, "mode": "(known after up)"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var raw any
		if json.Unmarshal([]byte(text), &raw) != nil {
			return
		}
		r, args := preview(t), &testArgs{}
		r.Decode(raw, args)
		if args = Prepare(r, args); r.Err() == nil && (args.Size == nil || args.Mode != "fast" && args.Mode != "slow") {
			t.Errorf("accepted %+v", args)
		}
	})
}

func TestLongListsAndRepeatedMistakesStayShort(t *testing.T) {
	r := preview(t)
	nodes := map[string]testNode{}
	for i := range MaxEntries {
		nodes[fmt.Sprint(i)] = testNode{}
	}
	Prepare(r, &testArgs{Nodes: nodes})
	r.Strings("list", pulumi.ToStringArray(make([]string, MaxEntries+1)))
	got := r.Err().Error()
	if strings.Count(got, "\n") != 22 || !strings.Contains(got, "(and 4979 more like it)") || !strings.Contains(got, "list: has 5001 entries") {
		t.Errorf("got %s", got)
	}
}
