package plan

import "testing"

func TestProcedures(t *testing.T) {
	for _, test := range []struct {
		story, machines string
		down            bool
		change          Change
		want            Procedure
	}{
		{"a change of flags", "a b", false, Change{}, Procedure{RollBack: true}},
		{"a reboot", "a b", false, Change{Reboots: true}, Procedure{WithdrawFirst: true, RollBack: true}},
		{"a new link", "a b", false, Change{RestartsLink: true}, Procedure{WithdrawFirst: true, RollBack: true}},
		{"a new kubelet", "a b", false, Change{RestartsKubelet: true}, Procedure{WithdrawFirst: true, RollBack: true}},
		{"the only API server", "a", false, Change{RestartsLink: true}, Procedure{RollBack: true, RestartKubeletOnRollBack: true}},
		{"a broken machine", "a b", true, Change{RestartsLink: true}, Procedure{}},
		{"the only machine is broken", "a", true, Change{}, Procedure{RestartKubelet: true, RestartKubeletOnRollBack: true}},
		{"a reboot restarts its kubelet anyway", "a", true, Change{Reboots: true}, Procedure{}},
	} {
		v := cluster(false, test.machines, "")
		if test.down {
			missOnce(v.get("a"))
		}
		if got, err := v.ProcedureFor(v.get("a"), test.change); err != nil || got != test.want {
			t.Errorf("%s: got %+v and %v, want %+v", test.story, got, err, test.want)
		}
	}
}
