package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/healing"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

const healingAfter = 20 * time.Second

func TestEtcdMendsItself(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		// The spare s is in a's zone, and t will be in b's.
		config := etcdtier.WithSpares(etcdtier.LeanConfig(t, "a", "b", "c"), "s").Set("etcd.healing.after", healingAfter.String())
		if harness.Thorough {
			config = config.SetYAML("etcd.alarms", "{}") // They wait minutes for their metrics.
		}
		tier := etcdtier.Start(t, l, config)
		tier.StartLoad(6)
		loseLeader(tier)
		mendInPlace(tier)
		returnToNodes(tier)

		tier.Change("add a spare", etcdtier.WithSpares(tier.Config, "s", "t"))
		isolateMinority(tier)
		cutOff(tier)
		replaceWhatStaysDead(tier)
		changePlaces(tier)
		tier.StopLoad()
		expect.NothingDenied(t, l)
	})
}

// awaitSpare deals a fault that a spare must heal, no sooner than healing.after and, in a benchmark, at most 20 s later.
func awaitSpare(tier *etcdtier.Tier, what string, fault func()) healing.Event {
	var lost time.Time
	event := tier.AwaitHealing(func() {
		lost = time.Now()
		fault()
	})
	took := time.Since(lost)
	tier.T.Logf("three healthy voters %s after %s, with healing.after at %s", took.Round(100*time.Millisecond), what, healingAfter)
	if event.Time.Sub(lost) < healingAfter || harness.Measuring && took > healingAfter+20*time.Second {
		tier.T.Errorf("after %s, the healing began in %s and ended in %s", what, event.Time.Sub(lost), took)
	}
	return event
}

func loseLeader(tier *etcdtier.Tier) {
	t, leader, spare := tier.T, tier.Pick(true), tier.Machine(harness.Etcd, "s")
	event := awaitSpare(tier, "the leader was terminated", func() { tier.Lab.Terminate(leader.ID) })
	expectEvent(tier, event, healing.Dead, spare, leader)
	t.Log(tier.AgentLog(spare))

	// The client knows only a name of internalEndpoints, and checks the spare's certificate against it.
	host := strings.TrimPrefix(tier.Output("etcdInternalEndpoints").([]any)[0].(string), "https://")
	name, _, _ := strings.Cut(host, ":")
	if addresses := harness.Must(tier.Lab.Resolver(spare.ID).LookupHost(t.Context(), name))(t); !slices.Contains(addresses, spare.PrivateIP) {
		t.Errorf("%s resolves to %v, without the spare", name, addresses)
	}
	tier.Shell(spare, fmt.Sprintf("cd /etc/kubetier/pki; curl -sf --cacert client-ca.pem --cert server.pem --resolve %s:%s https://%[1]s/readyz", host, spare.PrivateIP))

	for _, server := range tier.Machines(harness.ControlPlane) {
		tier.Lab.Partition([]string{server.ID}, slices.DeleteFunc(tier.MachineIDs(), func(id string) bool { return id == spare.ID }))
		tier.Create("configmap", "through-the-spare")
		tier.Lab.Heal()
	}
}

// mendInPlace runs while no spare is left.
func mendInPlace(tier *etcdtier.Tier) {
	nodes := slices.DeleteFunc(tier.Machines(harness.Etcd), func(m labtest.Machine) bool { return m.Tags["kubetier:node"] == "s" })
	causes := map[string]healing.Cause{"wiped": healing.Wiped, "wiped while it runs": healing.Wiped, "corrupt": healing.Corrupt}
	for i, kind := range slices.Sorted(maps.Keys(causes)) {
		m := nodes[i%2]
		expectEvent(tier, tier.AwaitHealing(func() { tier.Shell(m, etcdtier.DiskFaults[kind]) }), causes[kind], m, m)
	}
	tier.Shell(nodes[0], "test -d /var/lib/kubetier/healed/wal && test ! -e /var/lib/kubetier/previous")
	expectEvent(tier, tier.AwaitHealing(func() { tier.Shell(nodes[1], etcdtier.Hang) }), healing.Hung, nodes[1])
}

func returnToNodes(tier *etcdtier.Tier) {
	t, events := tier.T, tier.Healings()
	status := tier.TryKubetier("status")
	t.Logf("kubetier status:\n%s%s", status.Stdout, status.Stderr)
	if status.ExitCode == 0 || !strings.Contains(status.Stdout, "pulumi up") || !strings.Contains(status.Stdout, events[0].String()) {
		t.Errorf("status exits with %d, or lacks the healing or the next step", status.ExitCode)
	}
	result := tier.Heal("return to nodes")
	for _, event := range events {
		if !result.Said("healed: " + event.String()) {
			t.Errorf("up does not say %q: %v", event, result.Messages)
		}
	}
	expect.NoChanges(t, tier.Change("nothing is left to do", tier.Config))
	tier.Eventually("the spare to stand by, so that nothing needs a person", func(context.Context) error {
		if status := tier.TryKubetier("status"); status.ExitCode != 0 {
			return errors.New(status.Stdout + status.Stderr)
		}
		return nil
	})
}

// isolateMinority cuts one voter and both spares off from the other voters, which go on taking writes for longer than any
// healing waits.
func isolateMinority(tier *etcdtier.Tier) {
	before := tier.Members(tier.Client).Members
	b, c := tier.Machine(harness.Etcd, "b"), tier.Machine(harness.Etcd, "c")
	tier.Lab.Partition([]string{b.ID, c.ID}, slices.DeleteFunc(tier.MachineIDs(), func(id string) bool { return id == b.ID || id == c.ID }))
	for _, key := range []string{"a", "s", "t"} {
		tier.AwaitAgentLog(tier.Machine(harness.Etcd, key), "healing: waiting for a quorum")
	}
	writer := tier.StartWriter()
	writer.AwaitSpan(healingAfter + 15*time.Second)
	writer.Stop()
	tier.Lab.Heal()
	// The old connections resume at TCP's next retransmission, 51 s or 102 s after the partition began. On a slow host it
	// is the later one, and the majority would rightly replace a member that is down for so long. A new etcd connects at once.
	tier.Shell(tier.Machine(harness.Etcd, "a"), "systemctl kill -s KILL etcd")
	tier.AwaitFullStrength()
	if after, events := tier.Members(tier.Client).Members, tier.Healings(); fmt.Sprint(after) != fmt.Sprint(before) || len(events) > 0 {
		tier.T.Fatalf("a minority changed the members from %v to %v: %v", before, after, events)
	}
}

// cutOff has two spares see the same death.
func cutOff(tier *etcdtier.Tier) {
	b := tier.Machine(harness.Etcd, "b")
	event := awaitSpare(tier, "a member was cut off", func() { tier.Lab.Partition([]string{b.ID}, nil) })
	expectEvent(tier, event, healing.Dead, tier.Machine(harness.Etcd, "t"), b)
	tier.Lab.Heal()
	tier.Eventually("b and s to stand by", func(context.Context) error {
		if status := tier.TryKubetier("status", "--json"); strings.Count(status.Stdout, `"standingBy": true`) != 2 {
			return fmt.Errorf("the status is %s", status.Stdout)
		}
		return nil
	})
	tier.AwaitAgentLog(b, "healing: set aside the old data")
	tier.T.Log(tier.AgentLog(b))
	if voters, learners := tier.Voters(); len(voters) != 3 || learners > 0 || len(tier.Healings()) != 1 {
		tier.T.Fatalf("the voters are %q, with %d learners, after %v", voters, learners, tier.Healings())
	}
}

// replaceWhatStaysDead loses the spare that stands in, so that b has to step in as a spare. To EC2 that machine still runs.
func replaceWhatStaysDead(tier *etcdtier.Tier) {
	dead := tier.Machine(harness.Etcd, "t")
	event := awaitSpare(tier, "a member lost its power", func() { tier.Lab.PowerOff(dead.ID) })
	expectEvent(tier, event, healing.Dead, tier.Machine(harness.Etcd, "b"), dead)
	result := tier.Change("replace a machine that is still dead", tier.Config)
	for _, step := range result.Of(harness.InstanceType) {
		if !strings.HasSuffix(step.Name(), ".t") {
			tier.T.Errorf("up touched another machine: %s", step)
		}
	}
	if tier.Machine(harness.Etcd, "t").ID == dead.ID || !result.Said(etcdtier.Name(dead)+" was voted out") {
		tier.T.Errorf("up kept the dead machine, or did not say why it went: %v", result.Messages)
	}
	expect.NoChanges(tier.T, tier.Preview())
}

// changePlaces makes a node a spare, and the spare in its zone a node.
func changePlaces(tier *etcdtier.Tier) {
	result := tier.Change("a and s change places", etcdtier.WithSpares(etcdtier.WithMembers(tier.Config, "b", "c", "s"), "a", "t"))
	if touched := result.Of(harness.InstanceType); len(touched) > 0 {
		tier.T.Errorf("up touched machines: %v", touched)
	}
	expect.Announcement(tier.T, result, "EtcdTier", "info", "swap s in for spare a", "goes on serving")
}

func expectEvent(tier *etcdtier.Tier, event healing.Event, cause healing.Cause, by labtest.Machine, removed ...labtest.Machine) {
	tier.T.Helper()
	var names []string
	for _, m := range removed {
		names = append(names, etcdtier.Name(m))
	}
	if tier.T.Log(event); event.Cause != cause || event.Machine != etcdtier.Name(by) || !slices.Equal(event.Removed, names) || !tier.Votes(by) {
		tier.T.Fatalf("got %+v; want a healing of %q by %s that removes %q", event, cause, etcdtier.Name(by), names)
	}
}
