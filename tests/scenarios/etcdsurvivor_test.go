package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// TestEtcdRestoresTheNewestSurvivor brings the quorum back while a survivor is being copied, so that the copy is out of date.
func TestEtcdRestoresTheNewestSurvivor(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, tierConfig(t, "a", "b", "c").Delete("controlPlane").Set("etcd.backups.disabled", true))
		machines := e.Machines(harness.Etcd)
		for _, m := range machines {
			e.shell(m, holdTheCopy)
		}
		e.Configure(e.config.Set("etcd.restoreFrom", "survivor"))

		// The quorum stays, and the restore is called off. Later, the machine with the copy loses its data.
		copied, err := e.whileCopying(func() { e.put("quorum", "stayed") })
		e.checkError(err, "regained its quorum")
		e.shell(copied, damages["wiped"])

		// The other two have the data. This time their quorum goes again.
		machines = slices.DeleteFunc(machines, func(m labtest.Machine) bool { return m.ID == copied.ID })
		_, err = e.whileCopying(func() {
			e.put("for a moment", "yes")
			e.stopEtcd(machines)
		})
		if err != nil {
			t.Fatal(err)
		}
		e.adopt()
		e.checkValue("quorum", "stayed")
		e.checkValue("for a moment", "yes")
	})
}

// TestEtcdRestoresPastSetbacks loses the quorum beside a learner, kills the restore, and then stops every machine.
func TestEtcdRestoresPastSetbacks(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, tierConfig(t, "a", "b", "c").Delete("controlPlane").Set("etcd.backups.disabled", true))
		e.put("precious", "yes")
		e.demote(e.Machine(harness.Etcd, "a"))
		e.stopEtcd(e.Machines(harness.Etcd))

		config := e.config.Set("etcd.restoreFrom", "survivor")
		killed := e.Configure(config).KillUp(func(sofar kubetiertest.Result) bool { return sofar.Said("added the learner") })
		if e.Recover(); !killed.Said("it was a learner") {
			t.Errorf("the learner was not tried first: %v", killed.Messages)
		}
		// No state records the cluster that now runs, but it must not be taken for lost.
		e.refused(config.Set("etcd.restoreFrom", "survivor #2").Set("etcd.deadline", "10s"), []string{"the tier has a quorum"})
		if e.Configure(config).Preview().Said("restoreFrom is new") {
			t.Error("the killed restore's value does not count as used")
		}
		e.restore(config)
		e.checkValue("precious", "yes")

		machines := e.Machines(harness.Etcd)
		for _, m := range machines {
			l.Stop(m.ID)
		}
		config = config.Set("etcd.restoreFrom", "survivor #2").Set("etcd.deadline", "10s")
		result := e.refused(config, []string{"nothing was changed", "machines that are stopped", machines[0].ID}, optup.Refresh())
		if steps := result.Of(harness.InstanceType); len(steps) > 0 {
			t.Errorf("stopped machines were touched: %v", steps)
		}
	})
}

// demote makes a voter a learner that has caught up, as one is in the middle of a swap.
func (e *liveTier) demote(m labtest.Machine) {
	peer := "https://" + m.PrivateIP + ":2380"
	var cluster []string
	for _, member := range e.Members(e.client).Members {
		cluster = append(cluster, member.Name+"="+member.PeerURLs[0])
		if member.PeerURLs[0] == peer {
			e.Eventually("the voter to leave", func(ctx context.Context) error {
				_, err := e.client.MemberRemove(ctx, member.ID)
				return unless(rpctypes.ErrMemberNotFound, err)
			})
		}
	}
	e.stopEtcd([]labtest.Machine{m})
	e.addLearner(peer)
	e.shell(m, fmt.Sprintf(`rm -rf /var/lib/etcd/*; echo '{"initial-cluster": "%s"}' >/run/kubetier/order.json; systemctl start etcd`, strings.Join(cluster, ",")))
	e.Eventually("the learner to catch up", func(ctx context.Context) error {
		leader, errLeader := e.client.Status(ctx, harness.Endpoint(e.pick(true)))
		learner, err := e.client.Status(ctx, harness.Endpoint(m))
		if err = errors.Join(err, errLeader); err == nil && (learner.RaftAppliedIndex < leader.RaftIndex || !learner.IsLearner) {
			err = fmt.Errorf("it is at %d of %d", learner.RaftAppliedIndex, leader.RaftIndex)
		}
		return err
	})
}

// holdTheCopy makes the check of a survivor's copy wait for as long as /run/hold exists.
const holdTheCopy = `cd /opt/etcd; mv etcdutl real
printf '#!/bin/sh\nwhile [ -e /run/hold ]; do touch /run/held; sleep 0.1; done\nexec /opt/etcd/real "$@"\n' >etcdutl; chmod +x etcdutl`

// whileCopying stops etcd and runs an update. Once that has copied a survivor, etcd starts again and meanwhile is called.
// It returns the survivor's machine and the update's error.
func (e *liveTier) whileCopying(meanwhile func()) (copied labtest.Machine, err error) {
	machines := e.Machines(harness.Etcd)
	onAll := func(script string) {
		for _, m := range machines {
			e.shell(m, script)
		}
	}
	e.stopEtcd(machines)
	onAll("rm -f /run/held; touch /run/hold")
	ended := make(chan error, 1)
	go func() {
		_, err := e.TryUp(optup.Refresh())
		ended <- err
	}()
	e.Eventually("a survivor to be copied", func(context.Context) error {
		if len(ended) > 0 {
			e.t.Fatalf("the update ended, with the error %v, and copied no survivor", <-ended)
		}
		for _, copied = range machines {
			if _, err := e.Lab.Exec(copied.ID, "test", "-e", "/run/held"); err == nil {
				return nil
			}
		}
		return errors.New("none has been")
	})
	onAll("[ ! -d /var/lib/etcd/member ] || systemctl start etcd")
	meanwhile()
	onAll("rm /run/hold")
	return copied, <-ended
}

func (e *liveTier) stopEtcd(machines []labtest.Machine) {
	// One that stopped first would miss the election that follows, and have the shortest log.
	for _, m := range machines {
		e.shell(m, "systemctl kill -s STOP etcd || true")
	}
	for _, m := range machines {
		e.shell(m, "systemctl kill -s KILL etcd || true; systemctl stop etcd")
	}
}
