//go:build linux

package agent_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/drill"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

// drilled is a member with a backup folder in memory, which a test fills step by step.
type drilled struct {
	*member
	drill drill.Drill
	// stored is the last revision in the folder.
	stored int64
	// beforeRead is called with the name of each object that is downloaded, and with "" for a short listing.
	beforeRead func(ctx context.Context, name string)

	mu      sync.Mutex
	objects map[string][]byte
}

// newDrilled begins the folder with a snapshot.
func newDrilled(m *member) *drilled {
	d := &drilled{member: m, objects: map[string][]byte{}, beforeRead: func(context.Context, string) {}}
	d.drill = drill.Drill{Folder: d, Member: m.live(), Data: m.data, Workshop: m.workshop(), Scratch: filepath.Join(folder(m.t), "drill")}
	d.drill.Workshop.Flags["quota-backend-bytes"] = fmt.Sprint(64 << 20)
	d.storeSnapshot()
	return d
}

func (d *drilled) store(name string, content []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.objects[name] = content
}

func (d *drilled) load(name string) ([]byte, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	content, ok := d.objects[name]
	return content, ok
}

func (d *drilled) Catalog(context.Context) (*catalog.Catalog, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var content catalog.Catalog
	for name := range d.objects {
		content.Add(name)
	}
	return &content, nil
}

// RecentCatalog leaves out the deltas before the newest snapshot, as that of a backup.Store does.
func (d *drilled) RecentCatalog(ctx context.Context, history catalog.History) (*catalog.Catalog, error) {
	d.beforeRead(ctx, "")
	content, err := d.Catalog(ctx)
	for _, base := range content.UsableBases(history) {
		content.Deltas = content.UsableDeltas(history, base.Revision)
	}
	return content, err
}

func (d *drilled) Size(_ context.Context, name string) (int64, error) {
	content, _ := d.load(name)
	return int64(len(content)), nil
}

func (d *drilled) Get(ctx context.Context, name, path string) error {
	d.beforeRead(ctx, name)
	if content, ok := d.load(name); ok {
		return os.WriteFile(path, content, 0o600)
	}
	return fs.ErrPermission
}

func (d *drilled) GetDelta(ctx context.Context, wanted catalog.Delta, path string) error {
	return d.Get(ctx, wanted.Name(), path)
}

func (d *drilled) HoldsDelta(_ context.Context, wanted catalog.Delta) (bool, error) {
	_, ok := d.load(wanted.Name())
	return ok, nil
}

func (d *drilled) MarkDamaged(_ context.Context, damaged catalog.Delta) error {
	d.store(damaged.Name()+catalog.DamagedSuffix, nil)
	return nil
}

func (d *drilled) position() (catalog.History, int64) {
	header := must(d.Client.Get(d.t.Context(), "any"))(d.t).Header
	return catalog.History(header.ClusterId), header.Revision
}

func (d *drilled) storeSnapshot() string {
	history, revision := d.position()
	now := time.Now()
	name := catalog.SnapshotName{Time: now, Revision: revision, Reason: "repair"}.String()
	d.store(name, must(os.ReadFile(d.snapshot()))(d.t))
	d.store(catalog.Base{History: history, Snapshot: name, Time: catalog.InstantOf(now)}.Name(), nil)
	d.stored = revision
	return name
}

// storeDelta stores all writes that the folder lacks, each as some functions have changed it. It gives no lease a TTL.
func (d *drilled) storeDelta(changes ...func(*mvccpb.KeyValue)) string {
	ctx, cancel := context.WithCancel(d.t.Context())
	defer cancel()
	history, last := d.position()
	var content bytes.Buffer
	writer, watch := delta.NewWriter(), d.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(d.stored+1))
	writer.Begin(&content, history, d.stored+1)
	for d.stored < last {
		answer := <-watch
		check(d.t, answer.Err())
		for _, event := range answer.Events {
			if event.Kv.ModRevision > d.stored {
				d.stored = event.Kv.ModRevision
				check(d.t, writer.Write(delta.Record{Kind: delta.Revision, Revision: d.stored, Written: delta.Interval{By: catalog.InstantOf(time.Now())}}))
			}
			for _, change := range changes {
				change(event.Kv)
			}
			kind := delta.Put
			if event.Type == mvccpb.DELETE {
				kind = delta.Delete
			}
			check(d.t, writer.Write(delta.Record{Kind: kind, KV: event.Kv}))
		}
	}
	name := must(writer.End())(d.t).Name()
	d.store(name, content.Bytes())
	return name
}

func (d *drilled) flipByte(name string) {
	content, _ := d.load(name)
	content[len(content)/2] ^= 1
}

// want runs a drill, and checks its verdict, a part of its cause and the deltas that it names.
func (d *drilled) want(verdict drill.Verdict, cause string, damaged ...string) drill.Outcome {
	d.t.Helper()
	got := d.drill.Run(d.t.Context())
	if got.Verdict != verdict || (got.Cause == nil) != (cause == "") || !strings.Contains(fmt.Sprint(got.Cause), cause) || !slices.Equal(got.Damaged, damaged) {
		d.t.Fatalf("the outcome is %+v; want the verdict %d, the cause %q and the damaged deltas %q", got, verdict, cause, damaged)
	}
	d.wantNoFiles()
	return got
}

func (d *drilled) wantNoFiles() {
	d.t.Helper()
	if left := must(os.ReadDir(filepath.Dir(d.drill.Scratch)))(d.t); len(left) > 0 {
		d.t.Errorf("the drill has left %v", left)
	}
}

func TestADrillPassesOnASoundFolder(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		d, ctx := newDrilled(newMember(t, programs, "a", nil).start()), t.Context()
		d.want(drill.Passed, "")

		d.put("key/", 5)
		middle := d.put("key/", 3)
		d.put("key/", 1)
		// The replay warns that it has guessed this lease's TTL, which is no damage.
		must(d.Put(ctx, "leased", "value", clientv3.WithLease(must(d.Grant(ctx, 600))(t).ID)))(t)
		d.storeDelta()
		must(d.Compact(ctx, middle, clientv3.WithCompactPhysical()))(t)
		d.want(drill.Passed, "")

		// The member now has a cached hash for its newest revision, which is a deletion and is compacted.
		last := must(d.Delete(ctx, "key/1", clientv3.WithRange("key/3")))(t).Header.Revision
		d.storeDelta()
		must(d.Compact(ctx, last, clientv3.WithCompactPhysical()))(t)
		got := d.want(drill.Passed, "")
		if _, now := d.position(); got.Revision != last || now != last {
			t.Errorf("the drill rebuilt revision %d, and the member is at %d; want both at %d", got.Revision, now, last)
		}

		restored, _ := restore(t, programs, d.snapshot(), 0)
		d = newDrilled(restored)
		d.put("key/", 2)
		d.storeDelta()
		d.want(drill.Passed, "")
	})
}

func TestADrillFindsDamage(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		d := newDrilled(newMember(t, programs, "a", nil).start())
		d.put("key/", 3)
		old := d.storeDelta()
		d.storeSnapshot()
		d.flipByte(old)
		d.want(drill.Unsound, old+" is corrupt", old)

		d.put("key/", 3)
		recent := d.storeDelta()
		d.flipByte(recent)
		d.want(drill.Unsound, recent+" is corrupt", old, recent)
		d.storeSnapshot()
		d.want(drill.Passed, "", old, recent)

		d.put("key/", 3)
		d.storeDelta(func(kv *mvccpb.KeyValue) { kv.Value[0] ^= 1 })
		d.want(drill.Unsound, "the backups differ from the member's data", old, recent)
	})
}

// drilledWithADelta is for what does not depend on etcd's version.
func drilledWithADelta(t *testing.T) (*drilled, string) {
	t.Parallel()
	d := newDrilled(newMember(t, newest(t), "a", nil).start())
	d.put("key/", 3)
	return d, d.storeDelta()
}

func TestADrillFailsOnASnapshotThatWasPassedOver(t *testing.T) {
	d, _ := drilledWithADelta(t)
	snapshot := d.storeSnapshot()
	d.flipByte(snapshot)
	d.want(drill.Unsound, snapshot)
}

func TestADrillWaitsForItsRevision(t *testing.T) {
	d, _ := drilledWithADelta(t)
	d.put("key/", 2)
	d.want(drill.Unsound, "no sound delta holds revision 5")

	// The revision arrives only after the first listing, and a later snapshot hides it from the short one.
	listings := 0
	d.drill.Patience, d.beforeRead = time.Minute, func(_ context.Context, name string) {
		if name != "" {
			return
		}
		if listings++; listings == 2 {
			d.put("key/", 1)
			d.storeDelta()
			d.storeSnapshot()
		}
	}
	if got := d.want(drill.Passed, ""); got.Revision != 6 {
		t.Errorf("the drill rebuilt revision %d; want 6", got.Revision)
	}
}

func TestADrillAcceptsThatRetentionDeletesADelta(t *testing.T) {
	d, old := drilledWithADelta(t)
	d.storeSnapshot()
	d.beforeRead = func(_ context.Context, name string) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if name == old {
			delete(d.objects, name)
		}
	}
	d.want(drill.Passed, "")
}

func TestADrillWithNothingToCompareIsInconclusive(t *testing.T) {
	d, _ := drilledWithADelta(t)
	d.beforeRead = func(ctx context.Context, name string) {
		if name == "" {
			must(d.Compact(ctx, d.stored, clientv3.WithCompactPhysical()))(t)
			d.storeSnapshot()
		}
	}
	d.want(drill.Inconclusive, "a later compaction")

	d.beforeRead = func(context.Context, string) {
		clear(d.objects)
		d.put("key/", 1)
		d.storeSnapshot()
	}
	d.want(drill.Inconclusive, "began after revision 4")

	ctx, cancel := context.WithCancel(t.Context())
	d.beforeRead = func(_ context.Context, name string) {
		if name != "" {
			cancel()
		}
	}
	if got := d.drill.Run(ctx); got.Verdict != drill.Inconclusive {
		t.Errorf("the outcome of a canceled drill is %+v", got)
	}
	d.wantNoFiles()

	d.kill()
	d.want(drill.Inconclusive, "the member gives no hash")
}

func TestADrillLeavesTheMemberItsRoom(t *testing.T) {
	d, _ := drilledWithADelta(t)
	var disk syscall.Statfs_t
	check(t, syscall.Statfs(filepath.Dir(d.drill.Scratch), &disk))
	whole := int64(disk.Blocks) * int64(disk.Bsize)

	// A sparse file stands for a database that grows during a download, until a snapshot of it would not fit.
	d.drill.Data = newMember(t, d.programs, "b", nil).data
	database := d.drill.Data.Database()
	check(t, os.MkdirAll(filepath.Dir(database), 0o700))
	check(t, os.WriteFile(database, nil, 0o600))
	d.beforeRead = func(ctx context.Context, name string) {
		if strings.HasSuffix(name, ".db") {
			check(t, os.Truncate(database, whole))
			select {
			case <-ctx.Done():
			case <-time.After(time.Minute):
				t.Error("the drill did not stop the download")
			}
		}
	}
	d.want(drill.Unable, "too little room")

	d.drill.Data, d.drill.Workshop.Flags["quota-backend-bytes"] = d.data, fmt.Sprint(whole)
	d.beforeRead = func(context.Context, string) { t.Error("a drill has begun without room") }
	d.want(drill.Unable, "too little room")
}

func TestTheProgramsOfADrillYieldToTheMember(t *testing.T) {
	d, _ := drilledWithADelta(t)
	d.drill.Workshop.Programs = folder(t)
	// The score is set last, a moment after the program has started.
	const reports = "#!/bin/sh\nuntil [ $(cat /proc/$$/oom_score_adj) = 1000 ] || [ $((i+=1)) = 5000 ]; do :; done\n" +
		"echo \"Error: score $(cat /proc/$$/oom_score_adj), niceness $(nice).\" >&2\nexit 1\n"
	check(t, os.WriteFile(filepath.Join(d.drill.Workshop.Programs, "etcdutl"), []byte(reports), 0o755))
	own := 20 - must(syscall.Getpriority(syscall.PRIO_PROCESS, 0))(t)
	d.want(drill.Unsound, fmt.Sprintf("score 1000, niceness %d.", min(own+5, 19)))
}
