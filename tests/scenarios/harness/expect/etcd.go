package expect

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

var (
	configTaken = regexp.MustCompile(`(\S+ \S+) leaving maintenance service`)
	promotion   = regexp.MustCompile(`"ts":"([^"]+)".*"msg":"promote member"`)
)

// PromptJoins checks that no stacked member had to wait for Talos to promote it, which takes minutes behind a load
// balancer. When measuring, each must also vote within 30 s of its config.
func PromptJoins(t *testing.T, s *harness.Stack) {
	for _, m := range s.Machines(harness.ControlPlane) {
		console := s.Lab.Logs(m.ID)
		if strings.Contains(console, "successfully promoted etcd member") {
			t.Errorf("%s was promoted by Talos itself", m.Tags["Name"])
		}
		if strings.Contains(console, "Bootstrap requested") {
			continue
		}
		// A new member replays the promotions of earlier ones, up to its own addition.
		log := harness.Must(s.Lab.Exec(m.ID, "cat", "/var/log/etcd.log"))(t)
		log = log[max(0, strings.LastIndex(log, `"added-peer-peer-urls":["https://`+m.PrivateIP+`:2380"]`)):]
		from, to := configTaken.FindStringSubmatch(console), promotion.FindStringSubmatch(log)
		if from == nil || to == nil {
			t.Fatalf("the logs of %s lack its config (%q) or its promotion (%q)", m.Tags["Name"], from, to)
		}
		took := harness.Must(time.Parse(time.RFC3339, to[1]))(t).Sub(harness.Must(time.Parse("2006/01/02 15:04:05", from[1]))(t))
		if t.Logf("RESULT %s voted %.0f s after its config", m.Tags["Name"], took.Seconds()); harness.Measuring && took >= 30*time.Second {
			t.Error("that is too late")
		}
	}
}

// StackedMembers waits until the members of stacked etcd are exactly the control-plane machines.
func StackedMembers(t *testing.T, s *harness.Stack) {
	t.Helper()
	machines := s.Machines(harness.ControlPlane)
	s.Eventually("etcd's members to be the machines", func(context.Context) error {
		members := s.Talosctl("-e", machines[0].PublicIP, "-n", machines[0].PrivateIP, "etcd", "members")
		missing := slices.ContainsFunc(machines, func(m labtest.Machine) bool { return !strings.Contains(members, "//"+m.PrivateIP+":2380") })
		if missing || strings.Count(members, ":2380") != len(machines) {
			return fmt.Errorf("got:\n%s", members)
		}
		return nil
	})
}
