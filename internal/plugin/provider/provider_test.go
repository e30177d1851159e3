package provider

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"
)

type in struct {
	Name  string `json:"name" provider:"replace"`
	Size  int    `json:"size"`
	Notes string `json:"notes" provider:"nodiff"`
}

type out struct {
	ID   string `json:"id2" provider:"stable"`
	Key  string `json:"key" provider:"secret"`
	Size int    `json:"size" provider:"echo"`
	Note string `json:"note,omitempty" provider:"secret,foreseen"`
}

const urn = "urn:pulumi:s::p::test:index:Thing::thing"

func server() *Server {
	return &Server{Resources: []Handler{Resource[in, out]{
		Token: "test:index:Thing",
		Check: func(_ context.Context, call *Call[in, out]) error {
			if call.Differs && call.In.Notes == "frozen" {
				return errors.New("it is frozen")
			}
			return nil
		},
		Foresee: func(_ context.Context, call *Call[in, out]) *out {
			return &out{ID: "not foreseen", Note: call.In.Notes}
		},
		Apply: func(_ context.Context, call *Call[in, out]) (*out, error) {
			if call.In.Size < 0 {
				return &out{ID: "half"}, errors.New("stopped")
			}
			return &out{ID: "whole", Key: "k"}, nil
		},
	}}}
}

func properties(t *testing.T, m map[string]any) *structpb.Struct {
	raw, err := marshal(resource.NewPropertyMapFromMap(m))
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestDiff(t *testing.T) {
	unknown := resource.MakeComputed(resource.NewProperty("")).V
	secret := resource.MakeSecret(resource.NewProperty("a")).V
	for _, test := range []struct {
		news            map[string]any
		diffs, replaces []string
	}{
		{map[string]any{"name": secret, "size": 1, "notes": "new"}, nil, nil},
		{map[string]any{"name": "a", "size": 2}, []string{"size"}, nil},
		{map[string]any{"name": unknown, "size": 1}, []string{"name"}, []string{"name"}},
	} {
		got, err := server().Diff(t.Context(), &pulumirpc.DiffRequest{
			Urn: urn, OldInputs: properties(t, map[string]any{"name": "a", "size": 1}), News: properties(t, test.news),
		})
		if err != nil || !slices.Equal(got.Diffs, test.diffs) || !slices.Equal(got.Replaces, test.replaces) {
			t.Errorf("%v gives %v, %v", test.news, got, err)
		}
	}
}

func TestCheckLearnsWhetherTheInputsDiffer(t *testing.T) {
	for size, differs := range map[int]bool{1: false, 2: true} {
		_, err := server().Diff(t.Context(), &pulumirpc.DiffRequest{
			Urn: urn, OldInputs: properties(t, map[string]any{"size": 1}), News: properties(t, map[string]any{"size": size, "notes": "frozen"}),
		})
		if (err != nil) != differs {
			t.Errorf("the size %d gives %v", size, err)
		}
	}
}

func TestPreviewKnowsStableAndEchoedOutputs(t *testing.T) {
	response, err := server().Update(t.Context(), &pulumirpc.UpdateRequest{
		Urn: urn, Preview: true, Olds: properties(t, map[string]any{"id2": "old", "key": "k"}), News: properties(t, map[string]any{"size": 2}),
	})
	if err != nil {
		t.Fatal(err)
	}
	var got out
	all, err := decode(response.Properties, &got)
	if err != nil || got != (out{ID: "old", Size: 2}) || !all["key"].IsSecret() || !all["key"].ContainsUnknowns() {
		t.Errorf("got %v, %v", all, err)
	}
}

func TestPreviewKnowsForeseenOutputs(t *testing.T) {
	for _, note := range []string{"new", ""} {
		response, err := server().Update(t.Context(), &pulumirpc.UpdateRequest{
			Urn: urn, Preview: true, Olds: properties(t, map[string]any{"id2": "old", "note": "old"}),
			News: properties(t, map[string]any{"notes": note, "size": resource.MakeComputed(resource.NewProperty("")).V}),
		})
		if err != nil {
			t.Fatal(err)
		}
		var got out
		all, err := decode(response.Properties, &got)
		if _, sent := all["note"]; err != nil || got != (out{ID: "old", Note: note}) || sent != (note != "") {
			t.Errorf("for %q, got %v, %v", note, all, err)
		}
	}
}

func TestAFailedCreateKeepsItsOutputs(t *testing.T) {
	_, err := server().Create(t.Context(), &pulumirpc.CreateRequest{Urn: urn, Properties: properties(t, map[string]any{"size": -1})})
	details := rpcerror.Convert(err).Details()
	if len(details) != 1 {
		t.Fatalf("got %v", err)
	}
	if failed := details[0].(*pulumirpc.ErrorResourceInitFailed); failed.Id == "" || failed.Properties.Fields["id2"].GetStringValue() != "half" {
		t.Errorf("got %v", failed)
	}
}

func TestAMessageCanGoToTheParent(t *testing.T) {
	var got string
	call := &Call[in, out]{
		URN: "urn:pulumi:s::p::my:app:Cluster$test:index:Group$test:index:Thing::general-a",
		log: func(urn string, _ diag.Severity, _ string, _ bool) { got = urn },
	}
	call.OnParent("general").Info("hello")
	if want := "urn:pulumi:s::p::my:app:Cluster$test:index:Group::general"; got != want {
		t.Errorf("it went to %s, want %s", got, want)
	}
}

func TestAnOutputThatRecordsASecretInputStaysSecret(t *testing.T) {
	thing := server().Resources[0].(Resource[in, out])
	thing.SecretWith = map[string]string{"id2": "notes"}
	secret := resource.MakeSecret(resource.NewProperty("a")).V
	for _, test := range []struct {
		input, stored any
		want          bool
	}{{"a", "a", false}, {secret, "a", true}, {"b", secret, true}} {
		response, err := (&Server{Resources: []Handler{thing}}).Update(t.Context(), &pulumirpc.UpdateRequest{
			Urn: urn, Olds: properties(t, map[string]any{"id2": test.stored}), News: properties(t, map[string]any{"notes": test.input}),
		})
		if err != nil {
			t.Fatal(err)
		}
		if all, err := decode(response.Properties, &out{}); err != nil || all["id2"].IsSecret() != test.want {
			t.Errorf("%+v gives %v, %v", test, all, err)
		}
	}
}
