package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/load"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// thorough is set by `make test-chaos`. The long scenarios then take every case of each kind, all under load through
// Kubernetes too. CI takes one of each, to stay within its time.
var thorough bool

// cases returns all of them when thorough, and otherwise the first.
func cases(all ...string) []string {
	if thorough {
		return all
	}
	return all[:1]
}

// leanConfig is tierConfig, without the control plane unless thorough.
func leanConfig(t *testing.T, keys ...string) harness.Config {
	if thorough {
		return tierConfig(t, keys...)
	}
	return tierConfig(t, keys...).Delete("controlPlane")
}

// liveTier is an etcd tier under load, with the edits and faults that the scenarios share.
type liveTier struct {
	*harness.Stack
	t      *testing.T
	config harness.Config
	keys   []string
	client *clientv3.Client
	id     uint64
	loads  []*load.Load
}

// tierConfig is the example with one control-plane machine, no workers, and the given members.
func tierConfig(t *testing.T, keys ...string) harness.Config {
	return withMembers(harness.ExampleConfig(t).Delete("workerGroups", "controlPlane.nodes.b"), keys...)
}

// withMembers puts each member in the zone that its key's first letter picks.
func withMembers(config harness.Config, keys ...string) harness.Config {
	nodes := map[string]any{}
	for _, key := range keys {
		nodes[key] = map[string]any{"zone": "eu-west-1" + string('a'+(key[0]-'a')%3)}
	}
	return config.Set("etcd.nodes", nodes)
}

func startTier(t *testing.T, l *labtest.Lab, config harness.Config) *liveTier {
	tier := &liveTier{Stack: harness.Example(t, l, config), t: t, config: config}
	tier.Up()
	tier.adopt()
	return tier
}

// adopt takes the cluster that runs now as the one that must last.
func (e *liveTier) adopt() {
	e.client = e.LiveEtcd()
	e.id = e.Members(e.client).Header.ClusterId
	e.checkConverged()
}

func (e *liveTier) startLoad(rate int) {
	e.loads = []*load.Load{e.LoadEtcd(load.Options{Rate: rate})}
	if len(e.Machines(harness.ControlPlane)) > 0 {
		e.loads = append(e.loads, e.LoadKubernetes(load.Options{Rate: rate}))
	}
}

// stopLoad fails the test on a lost write, a history that is not linearizable, or a missed event.
// It returns the report of the load through Kubernetes, if there is one.
func (e *liveTier) stopLoad() (report load.Report) {
	e.awaitWrites()
	for _, l := range e.loads {
		report = l.Stop()
	}
	e.loads = nil
	return report
}

func (e *liveTier) awaitWrites() {
	for _, l := range e.loads {
		l.WaitForWrites(10)
	}
}

// apply runs `pulumi up` with a new config, and checks that the tier has converged and nothing else was touched.
func (e *liveTier) apply(what string, config harness.Config, opts ...optup.Option) kubetiertest.Result {
	e.t.Helper()
	e.config = config
	result := e.Apply(config, opts...)
	e.t.Logf("%s: %s", what, result.Duration)
	for _, step := range result.Changes {
		if strings.Contains(string(step.URN), "ControlPlane$") {
			e.t.Errorf("%s touched the control plane: %s", what, step)
		}
	}
	for _, m := range e.Machines(harness.Etcd) {
		if result.Said("the machine at " + m.PublicIP + " is not part of the tier") {
			e.Lab.Terminate(m.ID) // As the warning says. checkConverged notices if it was a voter.
		}
	}
	e.checkConverged()
	e.awaitWrites()
	return result
}

func (e *liveTier) heal(what string) kubetiertest.Result {
	e.t.Helper()
	return e.apply(what, e.config, optup.Refresh())
}

// checkConverged holds right after an update, with no waiting: the machines in the outputs are the voters, and no others run.
func (e *liveTier) checkConverged() {
	e.t.Helper()
	var want []string
	members := e.Output("etcdMembers").(map[string]any)
	e.keys = slices.Sorted(maps.Keys(members))
	for _, key := range e.keys {
		want = append(want, fmt.Sprint(key, "-", members[key].(map[string]any)["instanceId"]))
	}
	slices.Sort(want)
	if voters, learners := e.standing(); !slices.Equal(voters, want) || learners > 0 {
		e.t.Fatalf("the voters are %q, with %d learners; want %q", voters, learners, want)
	}
	if machines := e.Machines(harness.Etcd); len(machines) != len(want) {
		e.t.Fatalf("%d machines are left for %d members", len(machines), len(want))
	}
	if got := e.Text("etcdClusterId"); got != fmt.Sprintf("%x", e.id) {
		e.t.Fatalf("the output cluster ID is %s, want %x", got, e.id)
	}
}

// standing returns the voters' names and the number of learners. It checks the cluster ID, and that no voter's machine is gone.
func (e *liveTier) standing() (voters []string, learners int) {
	e.t.Helper()
	list := e.Members(e.client)
	if list.Header.ClusterId != e.id {
		e.t.Fatalf("the cluster ID went from %x to %x", e.id, list.Header.ClusterId)
	}
	for _, member := range list.Members {
		if member.IsLearner {
			learners++
			continue
		}
		if _, alive := e.MachineOf(member); !alive {
			e.t.Fatalf("the machine of the voter %s was terminated", member.Name)
		}
		voters = append(voters, member.Name)
	}
	slices.Sort(voters)
	return voters, learners
}

// refused runs an update that must fail, saying all of the texts.
func (e *liveTier) refused(config harness.Config, texts []string, opts ...optup.Option) kubetiertest.Result {
	e.t.Helper()
	result, err := e.Configure(config).TryUp(opts...)
	e.checkError(err, texts...)
	return result
}

func (e *liveTier) checkError(err error, texts ...string) {
	e.t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			e.t.Fatalf("want an error with %q, got: %v", text, err)
		}
	}
}

func (e *liveTier) shell(m labtest.Machine, script string) string {
	e.t.Helper()
	out, err := e.Lab.Exec(m.ID, "sh", "-ec", script)
	if err != nil {
		e.t.Fatal(err)
	}
	return out
}

// addLearner waits, because etcd refuses until its members have been connected for a while.
func (e *liveTier) addLearner(peerURL string) {
	e.t.Helper()
	e.Eventually("etcd to take a learner", func(ctx context.Context) error {
		_, err := e.client.MemberAddAsLearner(ctx, []string{peerURL})
		return unless(rpctypes.ErrPeerURLExist, err)
	})
}

// unless drops the error which says that an earlier try has worked.
func unless(done, err error) error {
	if errors.Is(err, done) {
		return nil
	}
	return err
}

// pick returns the leader's machine or a follower's.
func (e *liveTier) pick(leader bool) labtest.Machine {
	lead := e.Leader(e.client)
	machines := e.Machines(harness.Etcd)
	return machines[max(0, slices.IndexFunc(machines, func(m labtest.Machine) bool { return (m.ID == lead.ID) == leader }))]
}

// outages are the ways for a member to be away for a while. Each returns how to end it.
var outages = map[string]func(*labtest.Lab, string) (end func()){
	"killed":      func(l *labtest.Lab, id string) func() { l.PowerOff(id); return func() { l.PowerOn(id) } },
	"frozen":      func(l *labtest.Lab, id string) func() { l.Freeze(id); return func() { l.Thaw(id) } },
	"partitioned": func(l *labtest.Lab, id string) func() { l.Partition([]string{id}, nil); return l.Heal },
}

// outage takes a member away until writes succeed without it, and waits until it is back.
func (e *liveTier) outage(kind string, m labtest.Machine) {
	end := outages[kind](e.Lab, m.ID)
	e.awaitWrites()
	end()
	e.awaitHealthy(m)
}

func (e *liveTier) awaitHealthy(m labtest.Machine) {
	e.t.Helper()
	e.Eventually("a read through "+m.ID, func(context.Context) error {
		_, err := e.Lab.Exec(m.ID, "curl", "-sf", "-m", "2", "http://127.0.0.1:2381/readyz")
		return err
	})
}

// damages are the ways for a disk to fail.
var damages = map[string]string{
	"wiped":               "systemctl kill -s KILL etcd; rm -rf /var/lib/etcd/*",
	"wiped while it runs": "rm -rf /var/lib/etcd/*",
	"corrupt":             "for f in /var/lib/etcd/member/snap/db /var/lib/etcd/member/wal/*.wal; do dd if=/dev/urandom of=$f bs=16k count=1 conv=notrunc; done; systemctl kill -s KILL etcd",
}

// swapSteps are the moments of a swap, as the status line shows them.
var swapSteps = []string{"machine made", "added the learner", "promoted", "moved the lead", "removed"}

// killAt kills Pulumi and the plugin at a step. The first is when the machines have been made and no member has changed.
func (e *liveTier) killAt(config harness.Config, step string) {
	e.t.Helper()
	e.config = config
	e.Configure(config).KillUp(func(sofar kubetiertest.Result) bool {
		if step != swapSteps[0] {
			// An election can spare a swap the move of the lead.
			return sofar.Said(step) || step == "moved the lead" && sofar.Said("every member votes")
		}
		made := kubetiertest.Result{Changes: sofar.Done}.Of(harness.InstanceType)
		return len(made) > 0 && len(made) == len(sofar.Of(harness.InstanceType))
	})
	e.Recover()
	e.standing()
	e.t.Logf("killed at %q", step)
}
