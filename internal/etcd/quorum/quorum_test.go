package quorum

import (
	"testing"
	"time"
)

func TestWhatAQuorumSurvives(t *testing.T) {
	for _, test := range []struct {
		voters                                           Voters
		quorum, removeHealthy, removeDown, rebootHealthy bool
	}{
		{Voters{Total: 1, Healthy: 1}, true, false, false, false},
		{Voters{Total: 2, Healthy: 2}, true, true, false, false},
		{Voters{Total: 3, Healthy: 3}, true, true, false, true},
		{Voters{Total: 3, Healthy: 2}, true, false, true, false},
		{Voters{Total: 3, Healthy: 1}, false, false, false, false},
		{Voters{Total: 4, Healthy: 3}, true, true, true, false},
		{Voters{Total: 5, Healthy: 4}, true, true, true, true},
		{Voters{Total: 5, Healthy: 3}, true, false, true, false},
	} {
		v := test.voters
		if v.HasQuorum() != test.quorum || v.SurvivesRemoval(true) != test.removeHealthy || v.SurvivesReboot(true) != test.rebootHealthy {
			t.Errorf("%+v: got quorum %t, removal %t, reboot %t", test, v.HasQuorum(), v.SurvivesRemoval(true), v.SurvivesReboot(true))
		}
		if v.Healthy < v.Total && (v.SurvivesRemoval(false) != test.removeDown || !v.SurvivesReboot(false)) {
			t.Errorf("%+v: for an unhealthy voter, got removal %t, reboot %t", test, v.SurvivesRemoval(false), v.SurvivesReboot(false))
		}
	}
	if (Voters{}).HasQuorum() {
		t.Error("a cluster without voters has a quorum")
	}
}

func TestAMemberIsDeadOnlyAfterEnoughMissesAndTime(t *testing.T) {
	for name, test := range map[string]struct {
		grace, interval time.Duration
		// Each letter of observed is a healthy (h) or failed (x) observation. Each of want is the first of a Health.
		observed, want string
	}{
		"no grace":           {0, time.Second, "xxxx", "uudd"},
		"quick observations": {4 * time.Second, time.Second, "xxxxx", "uuuud"},
		"slow observations":  {4 * time.Second, time.Minute, "xxx", "uud"},
		"a recovery":         {2 * time.Second, time.Second, "xxhxxxh", "uuhuudh"},
	} {
		tracker, now, got := Tracker[string]{Grace: test.grace}, time.Unix(0, 0), ""
		for _, letter := range test.observed {
			tracker.Record("another", false, now)
			got += tracker.Record("member", letter == 'h', now).String()[:1]
			now = now.Add(test.interval)
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
