package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestEtcdBackupsAndUpkeep(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a").Delete("controlPlane").
			SetYAML("etcd.backups", "{interval: 10s, keepRecent: 1, keepHourly: 0, keepDaily: 0}").
			SetYAML("etcd.alarms", "{actions: ['arn:aws:sns:eu-west-1:123456789012:pager']}").
			Set("etcd.quotaMib", 70).Set("etcd.defragmentMib", 2))
		tier.Put("precious", "yes")
		tier.AwaitSnapshot()

		// From here on, what is saved is damaged before it is checked.
		a := tier.Machine(harness.Etcd, "a")
		tier.Shell(a, `cd /opt/etcd; cp etcdctl real; printf '#!/bin/sh\n/opt/etcd/real "$@" && truncate -s -100 /var/lib/kubetier/snapshot.db\n' >new; chmod +x new; mv new etcdctl`)
		failures := func(want int) {
			tier.Eventually("failed snapshots", func(context.Context) error {
				if n := strings.Count(l.Logs(a.ID), "the snapshot is corrupt"); n < want {
					return fmt.Errorf("%d so far", n)
				}
				return nil
			})
		}
		failures(1)
		good := tier.Snapshots()
		failures(3)
		if now := tier.Snapshots(); len(good) != 1 || !slices.Equal(now, good) {
			t.Errorf("three failures turned the snapshots %q into %q; want the one good one", good, now)
		}
		if result := tier.Refresh(); !result.Said("the last snapshot failed on a-" + a.ID) {
			t.Errorf("refresh does not show the failure: %v", result.Messages)
		}
		damaged := tier.CallAWS("s3", "GET", tier.BackupFolder()+good[0], nil)
		tier.Shell(a, "mv /opt/etcd/real /opt/etcd/etcdctl")

		damaged[len(damaged)/2] ^= 1
		tier.CallAWS("s3", "PUT", tier.BackupFolder()+"damaged.db", damaged)
		tier.Put("since", "yes")
		tier.Config = tier.Config.Set("etcd.backups.interval", "24h")
		for name, complaint := range map[string]string{"damaged.db": "corrupt", "absent.db": "404"} {
			tier.ExpectRefusal(tier.Config.Set("etcd.restoreFrom", name).Set("etcd.deadline", "10s"), []string{complaint, "No data was touched"})
		}
		tier.CheckValue("since", "yes")

		// The snapshot before this change is large enough to go up in parts.
		fill(tier)
		tier.Change("raise the quota", tier.Config.Set("etcd.quotaMib", 200))
		if !slices.ContainsFunc(tier.Snapshots(), func(name string) bool { return strings.HasSuffix(name, "-before-change.db") }) {
			t.Errorf("there is no snapshot from before the roll among %q", tier.Snapshots())
		}
		tier.Put("room", "again")
		deleteBulk(tier)
		awaitDefragmentation(tier)

		tier.Change("speed the snapshots up", tier.Config.Set("etcd.backups.interval", "10s"))
		tier.AwaitSnapshot()
		tier.Eventually("the leader's metrics", func(context.Context) error {
			if calls := fmt.Sprint(l.Calls()); !strings.Contains(calls, "PutMetricData") {
				return errors.New(calls)
			}
			return nil
		})
		expect.NothingDenied(t, l)

		location := tier.Text("etcdBackupLocation")
		if result := tier.Destroy(); !result.Said("the backups are kept in " + location) {
			t.Errorf("destroy does not say where the backups are: %v", result.Messages)
		}
		tier.Restore(tier.Config.Set("etcd.restoreFrom", location+"latest"))
		tier.CheckValue("precious", "yes")
		tier.CheckValue("room", "again")
	})
}

// fill writes until the database is full.
func fill(tier *etcdtier.Tier) {
	tier.Eventually("a full database", func(ctx context.Context) error {
		for i := 0; ; i++ {
			if _, err := tier.Client.Put(ctx, fmt.Sprint("bulk/", i), strings.Repeat("x", 256<<10)); errors.Is(err, rpctypes.ErrNoSpace) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}
