package sdk_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/version"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// expectBothAgents checks the installed plugin. The lab's machines run only one of its agents.
func expectBothAgents(t *testing.T) {
	t.Helper()
	plugin := filepath.Join(os.Getenv("PULUMI_HOME"), "plugins", "resource-kubetier-v"+version.Version)
	for architecture, want := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		agent := harness.Must(elf.Open(filepath.Join(plugin, "kubetier-agent-linux-"+architecture)))(t)
		dynamic := slices.ContainsFunc(agent.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
		if err := agent.Close(); err != nil || agent.Machine != want || dynamic {
			t.Errorf("the agent for %s is for %s, and dynamic is %t: %v", architecture, agent.Machine, dynamic, err)
		}
	}
}

// expectOneBuild checks that the etcd machines have the same agent, however their plugins were installed.
func expectOneBuild(t *testing.T, l *labtest.Lab, machines int) {
	t.Helper()
	var sums []string
	for _, m := range l.Machines("kubetier:tier", "etcd") {
		sums = append(sums, harness.Must(l.Exec(m.ID, "sha256sum", "/opt/kubetier/agent"))(t))
	}
	if len(sums) != machines || len(slices.Compact(slices.Clone(sums))) != 1 {
		t.Errorf("want one build on %d machines, got %q", machines, sums)
	}
}
