package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const version = "1.34.3"

// serving returns a machine that is in service. A key that ends in "-" is not wanted.
func serving(key string, stacked bool) *Status {
	name, old := strings.CutSuffix(key, "-")
	m := &Status{
		Machine: Machine{Key: name, InstanceID: key, Address: key}, Wanted: !old, Phase: Configured,
		KubernetesVersion: version, Linked: !stacked, UpToDate: true, Answering: true, Ready: true,
	}
	if stacked {
		m.Role, m.Healthy = Voter, true
	}
	return m
}

func unconfigured(key string) *Status {
	return &Status{Machine: Machine{Key: key, InstanceID: key, Address: key}, Wanted: true, Phase: Maintenance}
}

func lose(m *Status) *Status {
	m.Phase, m.Answering, m.Ready, m.Healthy, m.MemberDead, m.Leader = Unreachable, false, false, false, true, false
	m.APIServerDead = true
	return m
}

func missOnce(m *Status) { m.Answering, m.Ready = false, false }

func cluster(stacked bool, inService, new string) *View {
	v := &View{Goal: Goal{KubernetesVersion: version, Stacked: stacked}, Founded: inService != ""}
	for key := range strings.FieldsSeq(new) {
		v.Machines = append(v.Machines, unconfigured(key))
	}
	for key := range strings.FieldsSeq(inService) {
		v.Machines = append(v.Machines, serving(key, stacked))
	}
	return v
}

func (v *View) get(id string) *Status {
	return v.first(func(m *Status) bool { return m.InstanceID == id })
}

// take changes the view as the machines would after a step, and returns the step's name. It returns "" when stuck or done.
func (v *View) take(s Step) string {
	m := s.Machine
	switch s.Action {
	case Join:
		m.Phase, m.UpToDate, m.KubernetesVersion, m.Linked = Configured, true, version, !v.Stacked
		return "join " + m.InstanceID
	case Bootstrap:
		m.Role, m.Healthy, v.Founded = Voter, true, true
		return "bootstrap " + m.InstanceID
	case Verify:
		m.Answering, m.Ready, m.Verified, v.Founded = true, true, true, true
		if v.Stacked {
			m.Role, m.Healthy = Voter, true
		}
		return "verify " + m.InstanceID
	case Reconfigure:
		m.UpToDate, m.Answering, m.Ready, m.Verified = true, true, true, true
		return "reconfigure " + m.InstanceID
	case Withdraw:
		m.Withdrawn, m.Answering, m.Ready = true, false, false
		return "withdraw " + m.InstanceID
	case RemoveMember:
		m.Role, m.Healthy = NotMember, false
		return "remove " + m.InstanceID
	case PowerOff:
		v.Machines = slices.DeleteFunc(v.Machines, func(other *Status) bool { return other == m })
		return "power off " + m.InstanceID
	}
	return ""
}

func TestTranscripts(t *testing.T) {
	for _, test := range []struct {
		name  string
		view  *View
		fault func(*View)
		want  string
	}{
		{"stacked is founded on one machine", cluster(true, "", "a b c"), nil,
			"join a, bootstrap a, verify a, join b, verify b, join c, verify c, done"},
		{"linked machines start together", cluster(false, "", "a b"), nil, "join a, join b, verify a, verify b, done"},
		{"one stacked machine is replaced", cluster(true, "a-", "a"), nil, "join a, verify a, withdraw a-, remove a-, power off a-, done"},
		{"a roll adds before it removes", cluster(false, "b- a-", "a b"), nil,
			"join a, verify a, withdraw a-, power off a-, join b, verify b, withdraw b-, power off b-, done"},
		{"a dead member goes first", cluster(true, "a b c-", "c"), func(v *View) { lose(v.get("c-")) },
			"remove c-, verify a, verify b, join c, verify c, power off c-, done"},
		{"a member that missed one observation is not dead", cluster(true, "a b c-", "c"), func(v *View) { lose(v.get("c-")).MemberDead = false }, "wait"},
		{"nor is an API server", cluster(false, "a b-", ""), func(v *View) { missOnce(v.get("b-")) }, "verify a, wait"},
		{"nor is it changed with no way back", cluster(false, "a b", ""), func(v *View) { missOnce(v.get("b")); v.get("b").UpToDate = false }, "wait"},
		{"no member is removed when most are unreachable", cluster(true, "a b- c-", ""), func(v *View) { lose(v.get("b-")); lose(v.get("c-")) }, "wait"},
		{"the leader is the last to shrink away", cluster(true, "a b- c-", ""), func(v *View) { v.get("b-").Leader = true },
			"verify a, withdraw c-, remove c-, power off c-, withdraw b-, remove b-, power off b-, done"},
		{"a broken machine is repaired before a good one is touched", cluster(false, "a b", ""),
			func(v *View) {
				a, b := v.get("a"), v.get("b")
				a.UpToDate, b.UpToDate, b.Ready, b.APIServerDead = false, false, false, true
			},
			"reconfigure b, verify a, reconfigure a, done"},
		{"nothing is touched while a machine that stays is down", cluster(true, "a b c-", ""), func(v *View) { lose(v.get("b")) }, "wait"},
		{"losing every machine founds nothing", cluster(true, "a-", "a b"), func(v *View) { lose(v.get("a-")).Role = NotMember }, "join a, wait"},
		{"nor does losing the state", cluster(true, "a b", "c"),
			func(v *View) { v.Founded, v.get("a").Role, v.get("b").Role = false, NotMember, NotMember }, "wait"},
		{"nor a machine that does not answer", cluster(true, "a-", "a"),
			func(v *View) { v.Founded, lose(v.get("a-")).Role = false, NotMember }, "wait"},
		{"linked machines are all expendable", cluster(false, "a-", "a"), func(v *View) { lose(v.get("a-")) }, "join a, verify a, power off a-, done"},
	} {
		if test.fault != nil {
			test.fault(test.view)
		}
		var got []string
		for len(got) < 50 {
			s := Next(*test.view)
			name := test.view.take(s)
			if name == "" {
				got = append(got, map[Action]string{Wait: "wait", Finish: "done"}[s.Action])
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
		v := &View{Goal: Goal{KubernetesVersion: version, Stacked: random.IntN(2) == 0}, Founded: true}
		for i := range 1 + random.IntN(5) {
			m := serving(fmt.Sprint(i, []string{"", "-"}[random.IntN(2)]), v.Stacked)
			m.UpToDate = random.IntN(2) == 0
			v.Machines = append(v.Machines, m)
		}
		for i := range 1 + random.IntN(4) {
			v.Machines = append(v.Machines, unconfigured(fmt.Sprint("new", i)))
		}
		count := func(match func(*Status) bool) int { return len(v.all(match)) }
		ready := func() int { return count(func(m *Status) bool { return m.Ready }) }
		quorate := func() bool {
			return 2*count(func(m *Status) bool { return m.Role == Voter && m.Healthy }) > len(v.voters())
		}
		wanted, faults := count(func(m *Status) bool { return m.Wanted }), 0
		for steps := 0; ; steps++ {
			switch random.IntN(20) {
			case 0:
				lose(v.Machines[random.IntN(len(v.Machines))])
				faults++
			case 1:
				for _, m := range v.Machines {
					m.Verified = false
				}
			}
			if v.Stacked && !quorate() {
				// Without a leader no machine reports a member list.
				for _, m := range v.Machines {
					m.Role, m.Healthy = NotMember, false
				}
				if s := Next(*v); s.Action != Wait && (s.Action != Join || count(func(m *Status) bool { return m.Phase == Configured }) > 0) {
					t.Fatalf("seed %d: action %d without a quorum", seed, s.Action)
				}
				break
			}
			s, before := Next(*v), ready()
			if s.Action == PowerOff && (s.Machine.Role != NotMember || s.Machine.Answering) {
				t.Fatalf("seed %d: %s is powered off while in service", seed, s.Machine.InstanceID)
			}
			if s.Action == Join && v.Stacked && count(func(m *Status) bool { return m.Phase == Configured && m.Wanted && m.Role != Voter }) > 0 {
				t.Fatalf("seed %d: two machines join at once", seed)
			}
			if s.Action == RemoveMember && (s.Via == nil || s.Via == s.Machine || !s.Via.HealthyVoter()) {
				t.Fatalf("seed %d: no other healthy voter is asked to remove %s", seed, s.Machine.InstanceID)
			}
			name := v.take(s)
			switch {
			case s.Action == Refuse:
				t.Fatalf("seed %d: refused: %v", seed, s.Err)
			case s.Action == Bootstrap, steps > 200, v.Stacked && !quorate(), ready() < min(before, wanted):
				t.Fatalf("seed %d: %q breaks an invariant", seed, name)
			case s.Action == Wait && faults == 0:
				t.Fatalf("seed %d: stuck for no reason: %s", seed, s.Reason)
			case s.Action == Finish && count(func(m *Status) bool { return m.Wanted && m.Ready && m.UpToDate }) != len(v.Machines):
				t.Fatalf("seed %d: finished too early", seed)
			}
			if name == "" {
				break
			}
		}
	}
}
