package plan

import (
	"errors"
	"strings"
	"testing"
)

func TestUpgradeIsJudgedByWhatRuns(t *testing.T) {
	v := cluster(false, "a b", "")
	v.get("b").KubernetesVersion, v.KubernetesVersion = "1.33.4", "1.35.0"
	if s := Next(*v); s.Action != Refuse || !strings.Contains(s.Err.Error(), "seen on node b") {
		t.Errorf("got %+v", s)
	}
}

func TestTopologyIsJudgedByWhatRuns(t *testing.T) {
	goals := map[string]Goal{"stacked": {Stacked: true}, "in": {Moving: true}, "linked": {}, "out": {Stacked: true, Moving: true}}
	stacked, linked := &Status{Phase: Configured}, &Status{Phase: Configured, Linked: true}
	fresh, silent := &Status{Phase: Maintenance}, &Status{Phase: Unreachable}
	for _, test := range []struct {
		story, wanted string
		found         View
		want          error
	}{
		{"a stacked roll", "stacked", View{Machines: []*Status{fresh, silent, stacked}}, nil},
		{"a linked roll", "linked", View{Machines: []*Status{fresh, silent, linked}}, nil},
		{"a linked machine is left", "stacked", View{Machines: []*Status{stacked, linked}}, ErrMoving},
		{"a stacked machine is left", "linked", View{Machines: []*Status{linked, stacked}}, ErrMoving},
		{"the tier still has members", "stacked", View{Machines: []*Status{stacked}, TierMembers: true}, ErrMoving},
		{"half way in", "in", View{Machines: []*Status{linked, stacked}}, nil},
		{"half way out", "out", View{Machines: []*Status{stacked, linked}, TierMembers: true}, nil},
	} {
		test.found.Goal = goals[test.wanted]
		if err := Next(test.found).Err; !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", test.story, err, test.want)
		}
	}
}
