package etcd_test

import (
	"context"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
)

// lock is a released name: the agents of 0.1.0 use it.
const lock = "/kubetier/defragment"

// holdLock takes the members' lock, as one that defragments does.
func holdLock(tier *etcdtier.Tier) (release func()) {
	session := harness.Must(concurrency.NewSession(tier.Client))(tier.T)
	if err := concurrency.NewMutex(session, lock).Lock(tier.T.Context()); err != nil {
		tier.T.Fatal(err)
	}
	return func() {
		if err := session.Close(); err != nil {
			tier.T.Fatal(err)
		}
	}
}

// changeDuringDefragmentation begins a change, and sees it wait for the lock before it adds a member.
func changeDuringDefragmentation(tier *etcdtier.Tier, config harness.Config) {
	defer holdLock(tier)()
	tier.Configure(config).Interrupt("a member to finish defragmenting")
	if voters, learners := tier.Voters(); len(voters) != len(tier.Keys) || learners > 0 {
		tier.T.Errorf("during a defragmentation, the members became %q and %d learners", voters, learners)
	}
}

// defragmentInTurn holds the lock, and sees the members queue for it.
func defragmentInTurn(tier *etcdtier.Tier) {
	release := holdLock(tier)
	tier.Change("defragment early", tier.Config.Set("etcd.defragmentMib", 2))
	for i := range 40 {
		tier.Put(fmt.Sprint("bulk/", i), strings.Repeat("x", 256<<10))
	}
	deleteBulk(tier)
	whileWriting(tier, "all members to wait for the lock", func(ctx context.Context) error {
		queue, err := tier.Client.Get(ctx, lock, clientv3.WithPrefix())
		if err == nil && queue.Count != 4 {
			err = fmt.Errorf("%d hold it or wait", queue.Count)
		}
		return err
	})
	for _, m := range tier.Machines(harness.Etcd) {
		if size := harness.Must(tier.Client.Status(tier.T.Context(), harness.Endpoint(m)))(tier.T).DbSize; size < 10<<20 {
			tier.T.Errorf("%s went down to %d bytes while another held the lock", m.ID, size)
		}
	}
	release()
	awaitDefragmentation(tier)
}

func deleteBulk(tier *etcdtier.Tier) {
	deleted, err := tier.Client.Delete(tier.T.Context(), "bulk/", clientv3.WithPrefix())
	if err == nil {
		tier.Put("after", "deletion")
		_, err = tier.Client.Compact(tier.T.Context(), deleted.Header.Revision+1, clientv3.WithCompactPhysical())
	}
	if err != nil {
		tier.T.Fatal(err)
	}
}

// whileWriting waits on a tier that is in use. etcd counts the space that a compaction freed only some commits later.
func whileWriting(tier *etcdtier.Tier, what string, check func(context.Context) error) {
	tier.T.Helper()
	tier.Eventually(what, func(ctx context.Context) error {
		if _, err := tier.Client.Put(ctx, "after", "compaction"); err != nil {
			return err
		}
		return check(ctx)
	})
}

func awaitDefragmentation(tier *etcdtier.Tier) {
	for _, m := range tier.Machines(harness.Etcd) {
		whileWriting(tier, "the database file to shrink", func(ctx context.Context) error {
			status, err := tier.Client.Status(ctx, harness.Endpoint(m))
			if err == nil && status.DbSize > 3<<20 {
				err = fmt.Errorf("it has %d bytes, with %d in use", status.DbSize, status.DbSizeInUse)
			}
			return err
		})
	}
}
