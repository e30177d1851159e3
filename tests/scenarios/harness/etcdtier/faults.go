package etcdtier

import (
	"context"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// Outages are the ways for a member to be away for a while. Each returns how to end it.
var Outages = map[string]func(*labtest.Lab, string) (end func()){
	"killed":      func(l *labtest.Lab, id string) func() { l.PowerOff(id); return func() { l.PowerOn(id) } },
	"frozen":      func(l *labtest.Lab, id string) func() { l.Freeze(id); return func() { l.Thaw(id) } },
	"partitioned": func(l *labtest.Lab, id string) func() { l.Partition([]string{id}, nil); return l.Heal },
}

// Outage takes a member away until writes succeed without it, and waits until it is back.
func (tier *Tier) Outage(kind string, m labtest.Machine) {
	end := Outages[kind](tier.Lab, m.ID)
	tier.awaitWrites()
	end()
	tier.AwaitHealthy(m)
}

// AwaitHealthy waits until a member serves reads, as seen from its own machine.
func (tier *Tier) AwaitHealthy(m labtest.Machine) {
	tier.T.Helper()
	tier.Eventually("a read through "+m.ID, func(context.Context) error {
		_, err := tier.Lab.Exec(m.ID, "curl", "-sf", "-m", "2", "http://127.0.0.1:2381/readyz")
		return err
	})
}

// MachineIDs returns the instance IDs of the tier's machines, for a fault that strikes them all.
func (tier *Tier) MachineIDs() (ids []string) {
	for _, m := range tier.Machines(harness.Etcd) {
		ids = append(ids, m.ID)
	}
	return ids
}

// DiskFaults are the ways for a disk to fail.
var DiskFaults = map[string]string{
	"wiped":               "systemctl kill -s KILL etcd; rm -rf /var/lib/etcd/*",
	"wiped while it runs": "rm -rf /var/lib/etcd/*",
	"corrupt":             "for f in /var/lib/etcd/member/snap/db /var/lib/etcd/member/wal/*.wal; do dd if=/dev/urandom of=$f bs=16k count=1 conv=notrunc; done; systemctl kill -s KILL etcd",
}

// SwapSteps are the steps in the replacement of a member. All but the first are texts of the status line.
var SwapSteps = []string{"machine made", "added the learner", "promoted", "moved the lead", "removed"}

// KillAt kills Pulumi and the plugin at a step. The first is when the machines have been made and no member has changed.
func (tier *Tier) KillAt(config harness.Config, step string) {
	tier.T.Helper()
	tier.Config = config
	tier.Configure(config).KillUp(func(sofar kubetiertest.Result) bool {
		if step != SwapSteps[0] {
			// If an election has already moved the leadership, the update skips that step.
			return sofar.Said(step) || step == "moved the lead" && sofar.Said("every member votes")
		}
		made := kubetiertest.Result{Changes: sofar.Done}.Of(harness.InstanceType)
		return len(made) > 0 && len(made) == len(sofar.Of(harness.InstanceType))
	})
	tier.Recover()
	tier.Voters()
	tier.T.Logf("killed at %q", step)
}
