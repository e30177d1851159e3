package plan

import (
	"errors"
	"strings"
	"testing"
)

func TestTheLeaderHandsOverBeforeItIsRemoved(t *testing.T) {
	for _, leader := range []bool{false, true} {
		v := cluster(true, "a b-", "")
		v.get("a").Verified, v.get("b-").Leader = true, leader
		v.take(Next(*v))
		if s := Next(*v); s.Action != RemoveMember || s.HandOverFirst != leader {
			t.Errorf("leader %t: got %+v", leader, s)
		}
	}
}

func TestAMemberWithoutAMachineIsRemovedOnlyIfNoNodeUsesIt(t *testing.T) {
	for _, test := range []struct {
		change   func(*View)
		waitsFor string
	}{
		{func(*View) {}, ""},
		{func(v *View) { v.get("x-").UnclaimedNode = "by-hand" }, "Node by-hand to leave etcd"},
		{func(v *View) { v.NodesProblem = errors.New("timeout") }, "the list of Nodes: timeout"},
		{func(v *View) { missOnce(v.get("a")); missOnce(v.get("b")) }, "an API server"},
	} {
		v := cluster(true, "a b x-", "")
		lose(v.get("x-")).Address = ""
		test.change(v)
		if s := Next(*v); (s.Action == RemoveMember) != (test.waitsFor == "") || !strings.HasPrefix(s.Reason, test.waitsFor) {
			t.Errorf("got %+v, want to wait for %q", s, test.waitsFor)
		}
	}
}
