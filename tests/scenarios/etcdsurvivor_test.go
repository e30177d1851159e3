package scenarios_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// TestEtcdRestoresTheNewestSurvivor brings the quorum back while a survivor is being copied, so that the copy is out of date.
func TestEtcdRestoresTheNewestSurvivor(t *testing.T) {
	t.Parallel()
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
	for _, m := range machines {
		e.shell(m, "systemctl kill -s KILL etcd || true; systemctl stop etcd")
	}
}
