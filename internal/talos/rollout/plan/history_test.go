package plan

import (
	"testing"
	"time"
)

func TestDeadTakesThreeFailedObservationsInARow(t *testing.T) {
	var history History
	for i, observation := range []struct{ up, dead bool }{{}, {}, {up: true}, {}, {}, {dead: true}, {dead: true}, {up: true}} {
		observed := serving("a", true)
		observed.Ready, observed.Healthy = observation.up, observation.up
		got := history.Record(View{Machines: []*Status{observed}}, time.Time{}).Machines[0]
		if got.MemberDead != observation.dead || got.APIServerDead != observation.dead {
			t.Errorf("observation %d: got %+v", i, got)
		}
		if observed.MemberDead || observed.APIServerDead {
			t.Errorf("observation %d was changed", i)
		}
	}
}
