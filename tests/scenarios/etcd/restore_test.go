package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestEtcdRestores(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		tier := etcdtier.Start(t, l, etcdtier.Config(t, "a", "b", "c").Set("etcd.backups.interval", "10s"))
		tier.Create("secret", "generic", "kept", "--from-literal=word=marmalade")
		tier.AwaitSnapshot()
		tier.Change("slow the snapshots", tier.Config.Set("etcd.backups.interval", "24h"))
		for _, m := range tier.Machines(harness.Etcd) {
			tier.Eventually("the new interval", func(context.Context) error {
				_, err := l.Exec(m.ID, "grep", "-q", "86400", "/etc/kubetier/pki/settings.json")
				return err
			})
			// A snapshot that was found due under the old interval may not have begun yet, and would hold the next write.
			tier.Shell(m, "systemctl restart kubetier-agent")
		}
		early := tier.Revision()
		tier.Create("configmap", "too-late")
		seen := tier.Revision()
		tier.AwaitDelta(seen)

		for _, m := range tier.Machines(harness.Etcd) {
			l.Terminate(m.ID)
		}
		if newest, _ := catalog.ParseSnapshot(slices.Max(tier.Snapshots())); newest.Revision > early {
			t.Fatalf("%s was taken after revision %d, although the interval is a day", newest, early)
		}
		tier.ExpectRefusal(tier.Config, []string{"quorum is lost", "restoreFrom to last-write"}, optup.Refresh())
		if result := tier.Restore(tier.Config.Set("etcd.restoreFrom", "latest")); !result.Said("that the folder holds in deltas") {
			t.Errorf("up does not warn that the deltas hold more than the snapshot: %v", result.Messages)
		}

		if now := tier.Revision(); now <= seen {
			t.Errorf("the revision went from %d to %d", seen, now)
		}
		if event := <-tier.Client.Watch(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithRev(seen)); !errors.Is(event.Err(), rpctypes.ErrCompacted) {
			t.Errorf("a watch from before gives %v, want a compaction error", event.Err())
		}
		// The API server has run throughout. A list at version 0 comes from its cache.
		tier.Eventually("the API server to drop its cache", func(context.Context) error {
			cached, err := tier.TryKubectl("get", "--raw", "/api/v1/namespaces/default/configmaps?resourceVersion=0")
			if err == nil && strings.Contains(cached, "too-late") {
				err = errors.New("it still lists what the snapshot lacks")
			}
			return err
		})
		awaitSecret(tier)

		// Leaving the input in place restores nothing, even through a change that runs every step again.
		tier.StartLoad(6)
		tier.Change("replace a member", tier.Config.Set("etcd.nodes.a.instanceType", "m7i.xlarge"))
		tier.StopLoad()

		// With one follower gone, every write that is acknowledged has reached the other. The leader dies while
		// writes go on, and the survivor loses power too, so it has only its disk.
		l.Terminate(tier.Pick(false).ID)
		leader := tier.Pick(true)
		survivor := slices.DeleteFunc(tier.Machines(harness.Etcd), func(m labtest.Machine) bool { return m.ID == leader.ID })[0]
		acknowledged := writeUntil(tier, harness.Endpoint(leader), func() { l.PowerOff(leader.ID) })
		l.Terminate(leader.ID)
		l.Reboot(survivor.ID)
		tier.Config = tier.Config.Set("etcd.restoreFrom", "last-write")
		tier.Configure(tier.Config).Interrupt("restoring on", optup.Refresh())
		tier.Restore(tier.Config)
		if got := tier.Get("counter").Kvs; len(got) != 1 || got[0].Version < acknowledged {
			t.Errorf("the counter is %v after %d acknowledged writes", got, acknowledged)
		}
		tier.Eventually("the API to take writes", func(context.Context) error {
			_, err := tier.TryKubectl("annotate", "secret", "kept", "--overwrite", "after=survivor")
			return err
		})

		if harness.Thorough {
			defragmentInTurn(tier)
			restoreIntoANewStack(tier)
			awaitSecret(tier)
		}
	})
}

func awaitSecret(tier *etcdtier.Tier) {
	tier.Eventually("the Secret to decrypt", func(context.Context) error {
		word, err := tier.TryKubectl("get", "secret", "kept", "-o", "go-template={{.data.word|base64decode}}")
		if err == nil && word != "marmalade" {
			err = fmt.Errorf("it holds %q", word)
		}
		return err
	})
}

// restoreIntoANewStack keeps only what the docs say to keep. The new tier backs up into a bucket of the user's.
func restoreIntoANewStack(tier *etcdtier.Tier) {
	tier.Change("speed the snapshots up", tier.Config.Set("etcd.backups.interval", "10s"))
	tier.AwaitSnapshot()
	secrets, location := tier.Text("secrets"), tier.Text("etcdBackupLocation")
	tier.Destroy()
	tier.CallAWS("s3", "PUT", "/my-backups", []byte("<CreateBucketConfiguration><LocationConstraint>eu-west-1</LocationConstraint></CreateBucketConfiguration>"))
	tier.Restore(etcdtier.WithMembers(tier.Config, "a").Set("etcd.restoreFrom", location+"latest").Set("etcd.backups.bucket", "my-backups").Set("controlPlane.secrets", secrets))
	if tier.AwaitSnapshot(); !strings.HasPrefix(tier.BackupFolder(), "/my-backups/") {
		tier.T.Errorf("the backups go to %s", tier.BackupFolder())
	}
	expect.NothingDenied(tier.T, tier.Lab)
}

// writeUntil writes one key as fast as it can, runs a fault in the middle of that, and counts the acknowledged writes.
func writeUntil(tier *etcdtier.Tier, endpoint string, fault func()) int64 {
	client := tier.Etcd(endpoint)
	ctx, stop := context.WithCancel(tier.T.Context())
	var acknowledged atomic.Int64
	var writer sync.WaitGroup
	writer.Go(func() {
		for ctx.Err() == nil {
			if _, err := client.Put(ctx, "counter", ""); err == nil {
				acknowledged.Add(1)
			}
		}
	})
	tier.Eventually("writes", func(context.Context) error {
		if n := acknowledged.Load(); n < 50 {
			return fmt.Errorf("%d so far", n)
		}
		return nil
	})
	fault()
	stop()
	writer.Wait()
	return acknowledged.Load()
}
