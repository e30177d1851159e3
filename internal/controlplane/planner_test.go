package controlplane

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// serving returns a machine that is in service. A key that ends in "-" is not wanted.
func serving(key string, stacked bool) *status {
	name, old := strings.CutSuffix(key, "-")
	m := &status{Machine: Machine{Key: name, InstanceID: key}, wanted: !old, phase: configured, current: true, answering: true, ready: true}
	if stacked {
		m.role, m.healthy = voter, true
	}
	return m
}

func blank(key string) *status {
	return &status{Machine: Machine{Key: key, InstanceID: key}, wanted: true, phase: maintenance}
}

func lose(m *status) *status {
	m.phase, m.answering, m.ready, m.healthy, m.dead, m.leader = unreachable, false, false, false, true, false
	return m
}

func missOnce(m *status) { m.answering, m.ready, m.doubtful = false, false, true }

func cluster(stacked bool, inService, new string) *view {
	v := &view{stacked: stacked, founded: inService != ""}
	for key := range strings.FieldsSeq(new) {
		v.machines = append(v.machines, blank(key))
	}
	for key := range strings.FieldsSeq(inService) {
		v.machines = append(v.machines, serving(key, stacked))
	}
	return v
}

func (v *view) get(id string) *status {
	return v.first(func(m *status) bool { return m.InstanceID == id })
}

// take changes the view as the machines would after a step, and returns the step's name. It returns "" when stuck or done.
func (v *view) take(s step) string {
	m := s.machine
	switch s.action {
	case join:
		m.phase, m.current = configured, true
		return "join " + m.InstanceID
	case bootstrap:
		m.role, m.healthy, v.founded = voter, true, true
		return "bootstrap " + m.InstanceID
	case verify:
		m.answering, m.ready, m.verified, v.founded = true, true, true, true
		if v.stacked {
			m.role, m.healthy = voter, true
		}
		return "verify " + m.InstanceID
	case reconfigure:
		m.current, m.answering, m.ready, m.verified = true, true, true, true
		return "reconfigure " + m.InstanceID
	case withdraw:
		m.withdrawn, m.answering, m.ready = true, false, false
		return "withdraw " + m.InstanceID
	case removeMember:
		m.role, m.healthy = outsider, false
		return "remove " + m.InstanceID
	case dismiss:
		v.machines = slices.DeleteFunc(v.machines, func(other *status) bool { return other == m })
		return "dismiss " + m.InstanceID
	}
	return ""
}

func TestTranscripts(t *testing.T) {
	for _, test := range []struct {
		name  string
		view  *view
		fault func(*view)
		want  string
	}{
		{"stacked is founded on one machine", cluster(true, "", "a b c"), nil,
			"join a, bootstrap a, verify a, join b, verify b, join c, verify c, done"},
		{"linked machines start together", cluster(false, "", "a b"), nil, "join a, join b, verify a, verify b, done"},
		{"one stacked machine is replaced", cluster(true, "a-", "a"), nil, "join a, verify a, withdraw a-, remove a-, dismiss a-, done"},
		{"a roll adds before it removes", cluster(false, "b- a-", "a b"), nil,
			"join a, verify a, withdraw a-, dismiss a-, join b, verify b, withdraw b-, dismiss b-, done"},
		{"a dead member goes first", cluster(true, "a b c-", "c"), func(v *view) { lose(v.get("c-")) },
			"remove c-, verify a, verify b, join c, verify c, dismiss c-, done"},
		{"a member that missed one survey is not dead", cluster(true, "a b c-", "c"), func(v *view) { lose(v.get("c-")).dead = false }, "wait"},
		{"nor is an API server", cluster(false, "a b-", ""), func(v *view) { missOnce(v.get("b-")) }, "verify a, wait"},
		{"nor is it changed with no way back", cluster(false, "a b", ""), func(v *view) { missOnce(v.get("b")); v.get("b").current = false }, "wait"},
		{"no member is removed when most are out of sight", cluster(true, "a b- c-", ""), func(v *view) { lose(v.get("b-")); lose(v.get("c-")) }, "wait"},
		{"the leader is the last to shrink away", cluster(true, "a b- c-", ""), func(v *view) { v.get("b-").leader = true },
			"verify a, withdraw c-, remove c-, dismiss c-, withdraw b-, remove b-, dismiss b-, done"},
		{"a broken machine is repaired before a good one is touched", cluster(false, "a b", ""),
			func(v *view) { v.get("a").current, v.get("b").current, v.get("b").ready = false, false, false },
			"reconfigure b, verify a, reconfigure a, done"},
		{"nothing is touched while a machine that stays is down", cluster(true, "a b c-", ""), func(v *view) { lose(v.get("b")) }, "wait"},
		{"losing every machine founds nothing", cluster(true, "a-", "a b"), func(v *view) { lose(v.get("a-")).role = outsider }, "join a, wait"},
		{"nor does losing the state", cluster(true, "a b", "c"),
			func(v *view) { v.founded, v.get("a").role, v.get("b").role = false, outsider, outsider }, "wait"},
		{"nor a machine that does not answer", cluster(true, "a-", "a"),
			func(v *view) { v.founded, lose(v.get("a-")).role = false, outsider }, "wait"},
		{"linked machines are all expendable", cluster(false, "a-", "a"), func(v *view) { lose(v.get("a-")) }, "join a, verify a, dismiss a-, done"},
	} {
		if test.fault != nil {
			test.fault(test.view)
		}
		var got []string
		for len(got) < 50 {
			s := next(*test.view)
			name := test.view.take(s)
			if name == "" {
				got = append(got, map[action]string{wait: "wait", finish: "done"}[s.action])
				break
			}
			got = append(got, name)
		}
		if text := strings.Join(got, ", "); text != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.name, text, test.want)
		}
	}
}

func TestRebootNeedsASpareVoter(t *testing.T) {
	for keys, want := range map[string]bool{"a": false, "a b": false, "a b c": true} {
		if v := cluster(true, keys, ""); v.mayReboot(v.get("a")) != want {
			t.Errorf("stacked %q: mayReboot is not %v", keys, want)
		}
	}
	if v := cluster(false, "a", ""); !v.mayReboot(v.get("a")) {
		t.Error("a linked machine may always reboot")
	}
}

// Between steps, machines die and the deployment is killed and run again.
func TestInvariantsHoldThroughFaults(t *testing.T) {
	for seed := range uint64(10000) {
		random := rand.New(rand.NewPCG(seed, 0))
		v := &view{stacked: random.IntN(2) == 0, founded: true}
		for i := range 1 + random.IntN(5) {
			m := serving(fmt.Sprint(i, []string{"", "-"}[random.IntN(2)]), v.stacked)
			m.current = random.IntN(2) == 0
			v.machines = append(v.machines, m)
		}
		for i := range 1 + random.IntN(4) {
			v.machines = append(v.machines, blank(fmt.Sprint("new", i)))
		}
		count := func(match func(*status) bool) int { return len(v.all(match)) }
		ready := func() int { return count(func(m *status) bool { return m.ready }) }
		quorate := func() bool {
			return 2*count(func(m *status) bool { return m.role == voter && m.healthy }) > len(v.voters())
		}
		wanted, faults := count(func(m *status) bool { return m.wanted }), 0
		for steps := 0; ; steps++ {
			switch random.IntN(20) {
			case 0:
				lose(v.machines[random.IntN(len(v.machines))])
				faults++
			case 1:
				for _, m := range v.machines {
					m.verified = false
				}
			}
			if v.stacked && !quorate() {
				// Without a leader no machine reports a member list.
				for _, m := range v.machines {
					m.role, m.healthy = outsider, false
				}
				if s := next(*v); s.action != wait && (s.action != join || count(func(m *status) bool { return m.phase == configured }) > 0) {
					t.Fatalf("seed %d: action %d without a quorum", seed, s.action)
				}
				break
			}
			s, before := next(*v), ready()
			if s.action == dismiss && (s.machine.role != outsider || s.machine.answering) {
				t.Fatalf("seed %d: %s is powered off while in service", seed, s.machine.InstanceID)
			}
			if s.action == join && v.stacked && count(func(m *status) bool { return m.phase == configured && m.wanted && m.role != voter }) > 0 {
				t.Fatalf("seed %d: two machines join at once", seed)
			}
			name := v.take(s)
			switch {
			case s.action == bootstrap, steps > 200, v.stacked && !quorate(), ready() < min(before, wanted):
				t.Fatalf("seed %d: %q breaks an invariant", seed, name)
			case s.action == wait && faults == 0:
				t.Fatalf("seed %d: stuck for no reason: %s", seed, s.reason)
			case s.action == finish && count(func(m *status) bool { return m.wanted && m.ready && m.current }) != len(v.machines):
				t.Fatalf("seed %d: finished too early", seed)
			}
			if name == "" {
				break
			}
		}
	}
}
