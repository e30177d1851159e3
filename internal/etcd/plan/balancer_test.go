package plan

import "testing"

func TestEveryAddressOfTheBalancerMustReachAVoterThatStays(t *testing.T) {
	v := View{
		Machines: []Machine{{Name: "old"}, {Name: "older"}, {Name: "new", Wanted: true}, {Name: "learner", Wanted: true}},
		Members:  []Member{{ID: 1, Machine: "old"}, {ID: 2, Machine: "older"}, {ID: 3, Machine: "new"}, {ID: 4, Machine: "learner", Learner: true}},
	}
	removal := *v.stepOn(Remove, v.Members[0])
	for want, routes := range map[string]map[string][]uint64{
		"remove old": {"x": {1, 3}, "y": {3}},
		"wait the load balancer at y to reach a member that stays, before old leaves":    {"x": {3}, "y": {1, 2, 4}},
		"wait the load balancer at x, y to reach a member that stays, before old leaves": {"x": nil, "y": nil},
	} {
		if got := v.AwaitBalancer(removal, routes).String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
