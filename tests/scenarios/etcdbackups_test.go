package scenarios_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

func TestEtcdRestores(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, tierConfig(t, "a", "b", "c").Set("etcd.backups.interval", "10s"))
		e.Create("secret", "generic", "kept", "--from-literal=word=marmalade")
		e.awaitSnapshot()
		e.apply("slow the snapshots", e.config.Set("etcd.backups.interval", "24h"))
		for _, m := range e.Machines(harness.Etcd) {
			e.Eventually("the new interval", func(context.Context) error {
				_, err := l.Exec(m.ID, "grep", "-q", "86400", "/etc/kubetier/pki/settings.json")
				return err
			})
		}
		e.awaitQuietBackups()
		e.Create("configmap", "too-late")
		seen := e.revision()

		for _, m := range e.Machines(harness.Etcd) {
			l.Terminate(m.ID)
		}
		e.refused(e.config.Set("etcd.deadline", "10s"), []string{"quorum is lost", "restoreFrom"}, optup.Refresh())
		e.restore(e.config.Set("etcd.restoreFrom", "latest"))

		if now := e.revision(); now <= seen {
			t.Errorf("the revision went from %d to %d", seen, now)
		}
		if event := <-e.client.Watch(t.Context(), "/", clientv3.WithPrefix(), clientv3.WithRev(seen)); !errors.Is(event.Err(), rpctypes.ErrCompacted) {
			t.Errorf("a watch from before gives %v, want a compaction error", event.Err())
		}
		// The API server has run throughout. A list at version 0 comes from its cache.
		e.Eventually("the API server to drop its cache", func(context.Context) error {
			cached, err := e.TryKubectl("get", "--raw", "/api/v1/namespaces/default/configmaps?resourceVersion=0")
			if err == nil && strings.Contains(cached, "too-late") {
				err = errors.New("it still lists what the snapshot lacks")
			}
			return err
		})
		e.awaitSecret()

		// Leaving the input in place restores nothing, even through a change that runs every step again.
		e.startLoad(6)
		e.apply("replace a member", e.config.Set("etcd.nodes.a.instanceType", "m7i.xlarge"))
		e.stopLoad()

		// With one follower gone, every write that is acknowledged has reached the other. The leader dies while
		// writes go on, and the survivor loses power too, so it has only its disk.
		l.Terminate(e.pick(false).ID)
		leader := e.pick(true)
		survivor := slices.DeleteFunc(e.Machines(harness.Etcd), func(m labtest.Machine) bool { return m.ID == leader.ID })[0]
		acknowledged := e.writeUntil(harness.Endpoint(leader), func() { l.PowerOff(leader.ID) })
		l.Terminate(leader.ID)
		l.Reboot(survivor.ID)
		e.config = e.config.Set("etcd.restoreFrom", "survivor")
		e.Configure(e.config).Interrupt("restoring on", optup.Refresh())
		e.restore(e.config)
		if got := e.get("counter").Kvs; len(got) != 1 || got[0].Version < acknowledged {
			t.Errorf("the counter is %v after %d acknowledged writes", got, acknowledged)
		}
		e.Eventually("the API to take writes", func(context.Context) error {
			_, err := e.TryKubectl("annotate", "secret", "kept", "--overwrite", "after=survivor")
			return err
		})

		if thorough {
			e.defragmentInTurn()
			e.restoreIntoANewStack()
			e.awaitSecret()
		}
	})
}

func (e *liveTier) awaitSecret() {
	e.Eventually("the Secret to decrypt", func(context.Context) error {
		word, err := e.TryKubectl("get", "secret", "kept", "-o", "go-template={{.data.word|base64decode}}")
		if err == nil && word != "marmalade" {
			err = fmt.Errorf("it holds %q", word)
		}
		return err
	})
}

// restoreIntoANewStack keeps only what the docs say to keep. The new tier backs up into a bucket of the user's.
func (e *liveTier) restoreIntoANewStack() {
	e.apply("speed the snapshots up", e.config.Set("etcd.backups.interval", "10s"))
	e.awaitSnapshot()
	secrets, location := e.Text("secrets"), e.Text("etcdBackupLocation")
	e.Destroy()
	e.callAWS("s3", "PUT", "/my-backups", []byte("<CreateBucketConfiguration><LocationConstraint>eu-west-1</LocationConstraint></CreateBucketConfiguration>"))
	e.restore(withMembers(e.config, "a").Set("etcd.restoreFrom", location+"latest").Set("etcd.backups.bucket", "my-backups").Set("controlPlane.secrets", secrets))
	if e.awaitSnapshot(); !strings.HasPrefix(e.folder(), "/my-backups/") {
		e.t.Errorf("the backups go to %s", e.folder())
	}
	checkNothingDenied(e.t, e.Lab)
}

// defragmentInTurn holds the members' lock, as one that defragments does, and sees the others queue for it.
func (e *liveTier) defragmentInTurn() {
	const lock = "/kubetier/defragment"
	session := must(concurrency.NewSession(e.client))(e.t)
	if err := concurrency.NewMutex(session, lock).Lock(e.t.Context()); err != nil {
		e.t.Fatal(err)
	}
	e.apply("defragment early", e.config.Set("etcd.defragmentMib", 2))
	for i := range 40 {
		e.put(fmt.Sprint("bulk/", i), strings.Repeat("x", 256<<10))
	}
	e.deleteBulk()
	e.whileWriting("all members to wait for the lock", func(ctx context.Context) error {
		queue, err := e.client.Get(ctx, lock, clientv3.WithPrefix())
		if err == nil && queue.Count != 4 {
			err = fmt.Errorf("%d hold it or wait", queue.Count)
		}
		return err
	})
	for _, m := range e.Machines(harness.Etcd) {
		if size := must(e.client.Status(e.t.Context(), harness.Endpoint(m)))(e.t).DbSize; size < 10<<20 {
			e.t.Errorf("%s went down to %d bytes while another held the lock", m.ID, size)
		}
	}
	if err := session.Close(); err != nil {
		e.t.Fatal(err)
	}
	e.awaitDefragmentation()
}

func TestEtcdBackupsAndUpkeep(t *testing.T) {
	inTurn(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		e := startTier(t, l, tierConfig(t, "a").Delete("controlPlane").
			SetYAML("etcd.backups", "{interval: 10s, keepRecent: 1, keepHourly: 0, keepDaily: 0}").
			SetYAML("etcd.alarms", "{actions: ['arn:aws:sns:eu-west-1:123456789012:pager']}").
			Set("etcd.quotaMib", 70).Set("etcd.defragmentMib", 2))
		e.put("precious", "yes")
		e.awaitSnapshot()

		// From here on, what is saved is damaged before it is checked.
		a := e.Machine(harness.Etcd, "a")
		e.shell(a, `cd /opt/etcd; cp etcdctl real; printf '#!/bin/sh\n/opt/etcd/real "$@" && truncate -s -100 /var/lib/kubetier/snapshot.db\n' >new; chmod +x new; mv new etcdctl`)
		failures := func(want int) {
			e.Eventually("failed snapshots", func(context.Context) error {
				if n := strings.Count(l.Logs(a.ID), "the snapshot is corrupt"); n < want {
					return fmt.Errorf("%d so far", n)
				}
				return nil
			})
		}
		failures(1)
		good := e.snapshots()
		failures(3)
		if now := e.snapshots(); len(good) != 1 || !slices.Equal(now, good) {
			t.Errorf("three failures turned the snapshots %q into %q; want the one good one", good, now)
		}
		if result := e.Refresh(); !result.Said("the last snapshot failed on a-" + a.ID) {
			t.Errorf("refresh does not show the failure: %v", result.Messages)
		}
		damaged := e.callAWS("s3", "GET", e.folder()+good[0], nil)
		e.shell(a, "mv /opt/etcd/real /opt/etcd/etcdctl")

		damaged[len(damaged)/2] ^= 1
		e.callAWS("s3", "PUT", e.folder()+"damaged.db", damaged)
		e.put("since", "yes")
		e.config = e.config.Set("etcd.backups.interval", "24h")
		for name, complaint := range map[string]string{"damaged.db": "corrupt", "absent.db": "404"} {
			e.refused(e.config.Set("etcd.restoreFrom", name).Set("etcd.deadline", "10s"), []string{complaint, "No data was touched"})
		}
		e.checkValue("since", "yes")

		// The snapshot before this change is large enough to go up in parts.
		e.fill()
		e.apply("raise the quota", e.config.Set("etcd.quotaMib", 200))
		if !slices.ContainsFunc(e.snapshots(), func(name string) bool { return strings.HasSuffix(name, "-before-change.db") }) {
			t.Errorf("there is no snapshot from before the roll among %q", e.snapshots())
		}
		e.put("room", "again")
		e.deleteBulk()
		e.awaitDefragmentation()

		e.apply("speed the snapshots up", e.config.Set("etcd.backups.interval", "10s"))
		e.awaitSnapshot()
		e.Eventually("the leader's metrics", func(context.Context) error {
			if calls := fmt.Sprint(l.Calls()); !strings.Contains(calls, "PutMetricData") {
				return errors.New(calls)
			}
			return nil
		})
		checkNothingDenied(t, l)

		location := e.Text("etcdBackupLocation")
		if result := e.Destroy(); !result.Said("the backups are kept in " + location) {
			t.Errorf("destroy does not say where the backups are: %v", result.Messages)
		}
		e.restore(e.config.Set("etcd.restoreFrom", location+"latest"))
		e.checkValue("precious", "yes")
		e.checkValue("room", "again")
	})
}

func checkNothingDenied(t *testing.T, l *labtest.Lab) {
	for _, call := range l.Calls() {
		if call.Denied {
			t.Errorf("a machine was denied a call: %+v", call)
		}
	}
}

// restore runs an update that must give a new cluster, at full strength.
func (e *liveTier) restore(config harness.Config) {
	e.t.Helper()
	before := e.id
	e.config = config
	e.t.Logf("restore: %s", e.Apply(config, optup.Refresh()).Duration)
	if e.adopt(); e.id == before {
		e.t.Error("the restored cluster has the old ID, so old members could join it")
	}
}

func (e *liveTier) put(key, value string) {
	e.t.Helper()
	e.Eventually("a write", func(ctx context.Context) error {
		_, err := e.client.Put(ctx, key, value)
		return err
	})
}

func (e *liveTier) get(key string) (got *clientv3.GetResponse) {
	e.t.Helper()
	e.Eventually("a read", func(ctx context.Context) (err error) {
		got, err = e.client.Get(ctx, key)
		return err
	})
	return got
}

func (e *liveTier) checkValue(key, want string) {
	e.t.Helper()
	if got := e.get(key).Kvs; len(got) != 1 || string(got[0].Value) != want {
		e.t.Errorf("%s holds %v, want %q", key, got, want)
	}
}

func (e *liveTier) revision() int64 { return e.get("any").Header.Revision }

// writeUntil writes one key as fast as it can, runs a fault in the middle of that, and counts the acknowledged writes.
func (e *liveTier) writeUntil(endpoint string, fault func()) int64 {
	client := e.Etcd(endpoint)
	ctx, stop := context.WithCancel(e.t.Context())
	var acknowledged atomic.Int64
	var writer sync.WaitGroup
	writer.Go(func() {
		for ctx.Err() == nil {
			if _, err := client.Put(ctx, "counter", ""); err == nil {
				acknowledged.Add(1)
			}
		}
	})
	e.Eventually("writes", func(context.Context) error {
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

// fill writes until the database is full.
func (e *liveTier) fill() {
	e.Eventually("a full database", func(ctx context.Context) error {
		for i := 0; ; i++ {
			if _, err := e.client.Put(ctx, fmt.Sprint("bulk/", i), strings.Repeat("x", 256<<10)); errors.Is(err, rpctypes.ErrNoSpace) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

func (e *liveTier) deleteBulk() {
	deleted, err := e.client.Delete(e.t.Context(), "bulk/", clientv3.WithPrefix())
	if err == nil {
		e.put("after", "deletion")
		_, err = e.client.Compact(e.t.Context(), deleted.Header.Revision+1, clientv3.WithCompactPhysical())
	}
	if err != nil {
		e.t.Fatal(err)
	}
}

// whileWriting waits on a tier that is in use. etcd counts the space that a compaction freed only some commits later.
func (e *liveTier) whileWriting(what string, check func(context.Context) error) {
	e.t.Helper()
	e.Eventually(what, func(ctx context.Context) error {
		if _, err := e.client.Put(ctx, "after", "compaction"); err != nil {
			return err
		}
		return check(ctx)
	})
}

func (e *liveTier) awaitDefragmentation() {
	for _, m := range e.Machines(harness.Etcd) {
		e.whileWriting("the database file to shrink", func(ctx context.Context) error {
			status, err := e.client.Status(ctx, harness.Endpoint(m))
			if err == nil && status.DbSize > 3<<20 {
				err = fmt.Errorf("it has %d bytes, with %d in use", status.DbSize, status.DbSizeInUse)
			}
			return err
		})
	}
}

func (e *liveTier) folder() string { return strings.TrimPrefix(e.Text("etcdBackupLocation"), "s3:/") }

var snapshotKey = regexp.MustCompile(`/(\w+Z-r(\d+)-[a-z-]+\.db)</Key>`)

func (e *liveTier) snapshots() (names []string) {
	bucket, prefix, _ := strings.Cut(e.folder()[1:], "/")
	for _, match := range snapshotKey.FindAllSubmatch(e.callAWS("s3", "GET", "/"+bucket+"?list-type=2&prefix="+prefix, nil), -1) {
		names = append(names, string(match[1]))
	}
	return names
}

// awaitSnapshot waits for a snapshot that holds everything written so far.
func (e *liveTier) awaitSnapshot() {
	want := e.revision()
	e.Eventually("a snapshot", func(context.Context) error {
		var revision int64
		names := e.snapshots()
		if len(names) > 0 {
			_, _ = fmt.Sscanf(names[len(names)-1][16:], "-r%d", &revision) // The pattern has matched.
		}
		if revision < want {
			return fmt.Errorf("there are %q, and none has revision %d", names, want)
		}
		return nil
	})
}

// awaitQuietBackups waits until no machine is in the middle of a snapshot.
func (e *liveTier) awaitQuietBackups() {
	for _, m := range e.Machines(harness.Etcd) {
		e.Eventually("the last snapshot to end", func(context.Context) error {
			_, err := e.Lab.Exec(m.ID, "sh", "-c", "! ls /var/lib/kubetier/snapshot.db*")
			return err
		})
	}
}

// callAWS calls the lab's AWS API as the deployer. headers are names and values in turn.
func (e *liveTier) callAWS(service, method, path string, body []byte, headers ...string) []byte {
	e.t.Helper()
	request, err := http.NewRequestWithContext(e.t.Context(), method, model.URL(model.APIIP)+path, bytes.NewReader(body))
	if err != nil {
		e.t.Fatal(err)
	}
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+model.DeployerKey+"/20200101/eu-west-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		e.t.Fatal(err)
	}
	answer, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
		e.t.Fatalf("%s %s: %v %s", method, path, err, answer)
	}
	return answer
}
