package scenarios_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

var (
	configTaken = regexp.MustCompile(`(\S+ \S+) leaving maintenance service`)
	promotion   = regexp.MustCompile(`"ts":"([^"]+)".*"msg":"promote member"`)
)

// wantPromptJoins checks that no stacked member had to wait for Talos to promote it, which takes minutes behind a load
// balancer. When measuring, each must also vote within 30 s of its config.
func wantPromptJoins(t *testing.T, s *harness.Stack) {
	for _, m := range s.Machines(harness.ControlPlane) {
		console := s.Lab.Logs(m.ID)
		if strings.Contains(console, "successfully promoted etcd member") {
			t.Errorf("%s was promoted by Talos itself", m.Tags["Name"])
		}
		if strings.Contains(console, "Bootstrap requested") {
			continue
		}
		// A new member replays the promotions of earlier ones, up to its own addition.
		log := must(s.Lab.Exec(m.ID, "cat", "/var/log/etcd.log"))(t)
		log = log[max(0, strings.LastIndex(log, `"added-peer-peer-urls":["https://`+m.PrivateIP+`:2380"]`)):]
		from, to := configTaken.FindStringSubmatch(console), promotion.FindStringSubmatch(log)
		if from == nil || to == nil {
			t.Fatalf("the logs of %s lack its config (%q) or its promotion (%q)", m.Tags["Name"], from, to)
		}
		took := must(time.Parse(time.RFC3339, to[1]))(t).Sub(must(time.Parse("2006/01/02 15:04:05", from[1]))(t))
		if t.Logf("RESULT %s voted %.0f s after its config", m.Tags["Name"], took.Seconds()); measuring && took >= 30*time.Second {
			t.Error("that is too late")
		}
	}
}
