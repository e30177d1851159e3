package backup

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

func TestOneMachineGetsADrillUntilItReleasesIt(t *testing.T) {
	store, ctx := newMock(t).open(), t.Context()
	if a, b := must(store.ClaimDrill(ctx, 7, "a"))(t), must(store.ClaimDrill(ctx, 7, "b"))(t); !a || b {
		t.Fatalf("the first claim gives %t and the second %t; want only the first", a, b)
	}
	if claimant := must(store.DrillClaimant(ctx, 7))(t); claimant != "a" {
		t.Errorf("the claimant is %q; want a", claimant)
	}
	if err := store.ReleaseDrill(ctx, 7); err != nil || !must(store.ClaimDrill(ctx, 7, "b"))(t) {
		t.Errorf("a released drill cannot be claimed; the release gave %v", err)
	}
}

func TestARefusedClaimIsAnError(t *testing.T) {
	m := newMock(t)
	m.refuse = func(string, string) (int, string) { return http.StatusForbidden, "AccessDenied" }
	won, err := m.open().ClaimDrill(t.Context(), 1, "a")
	wantError(t, err, "drills/0000000001.started", "AccessDenied")
	if won {
		t.Error("the claim counts as won")
	}
}

func TestDrillsAreListedByS3sClock(t *testing.T) {
	m, ctx := newMock(t), t.Context()
	store, started := m.open(), m.now
	m.add("drills/notes.txt", started)
	must(store.ClaimDrill(ctx, 9, "a"))(t)
	m.now = started.Add(time.Minute)
	result := agentapi.Drill{Time: m.now, Machine: "a", Revision: 5, Error: "it failed", Damaged: []string{"a delta"}}
	if err := errors.Join(store.PutDrill(ctx, 9, result), store.PutDrill(ctx, 9, agentapi.Drill{})); err != nil {
		t.Fatal(err)
	}
	must(store.ClaimDrill(ctx, 10, "b"))(t)

	drills, now, err := store.ListDrills(ctx)
	if want := []DrillEntry{{9, started, m.now}, {Number: 10, Started: m.now}}; err != nil || !now.Equal(m.now) || !reflect.DeepEqual(drills, want) {
		t.Errorf("listed %v at %v with the error %v; want %v at %v", drills, now, err, want, m.now)
	}
	if got := must(store.GetDrill(ctx, 9))(t); !reflect.DeepEqual(got, result) {
		t.Errorf("the result is %+v; want the first that was stored, %+v", got, result)
	}
	if err := store.DeleteDrill(ctx, 9); err != nil || !slices.Equal(m.names(), []string{"drills/0000000010.started", "drills/notes.txt"}) {
		t.Errorf("the deletion gave %v and left %v", err, m.names())
	}
}

func TestAResultThatDoesNotParseIsAFailure(t *testing.T) {
	m := newMock(t)
	m.add("drills/0000000001.json", m.now)
	if got := must(m.open().GetDrill(t.Context(), 1))(t); !strings.Contains(got.Error, "drills/0000000001.json is not the result of a drill") {
		t.Errorf("the result is %+v; want a failure that names the object", got)
	}
}

func TestAMarkIsNotItsDelta(t *testing.T) {
	m := newMock(t)
	store, d := m.open(), catalog.Delta{History: 1, First: 2, Last: 3, Until: 4}
	m.add(d.Name()+catalog.DamagedSuffix, m.now)
	if must(store.HoldsDelta(t.Context(), d))(t) {
		t.Error("a delta of which only the mark is left counts as held")
	}
	m.add(d.Name(), m.now)
	if !must(store.HoldsDelta(t.Context(), d))(t) {
		t.Error("a marked delta counts as gone")
	}
}
