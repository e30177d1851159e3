package etcdtier

import (
	"strings"
	"testing"
)

func TestMoveGoesAlone(t *testing.T) {
	live := &PlanInputs{Specs: map[string]string{"a": "1"}, RestoreFrom: "latest"}
	for _, test := range []struct {
		was  *PlanInputs
		is   PlanInputs
		want string
	}{
		{nil, PlanInputs{Move: In}, ""},
		{nil, PlanInputs{Move: In, RestoreFrom: "latest"}, "during a move"},
		{live, PlanInputs{Move: Out, Specs: live.Specs, RestoreFrom: "latest"}, ""},
		{live, PlanInputs{Move: In, Specs: live.Specs, RestoreFrom: "latest #2"}, "during a move"},
		{live, PlanInputs{Move: Out, Specs: map[string]string{"a": "2"}}, "of its own"},
	} {
		err := checkMove(&planCall{OldIn: test.was, In: test.is})
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want %q", test.is, err, test.want)
		}
	}
}
