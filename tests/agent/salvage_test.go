//go:build linux

package agent_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

func stopped(work func() error) error { return work() }

func (m *member) salvage() (string, error) {
	m.kill()
	snapshot := filepath.Join(folder(m.t), "snapshot.db")
	_, err := m.workshop().Salvage(m.t.Context(), m.data, stopped, snapshot)
	return snapshot, err
}

// restore starts a new cluster from a snapshot.
func restore(t *testing.T, programs, snapshot string, above int64) (*member, agentapi.Staged) {
	m := newMember(t, programs, "restored", nil)
	staged := must(m.workshop().Stage(t.Context(), snapshot, agentapi.Stage{Token: "token", Above: above}, m.data))(t)
	return m.start(), staged
}

// salvaged kills a member and starts a new cluster from its disk.
func (m *member) salvaged() (*member, agentapi.Staged) {
	return restore(m.t, m.programs, must(m.salvage())(m.t), 0)
}

// propose starts a request that cannot be committed, and returns once it is in the member's log.
func (m *member) propose(request func(context.Context)) {
	before := must(m.data.ReadLog(m.t.Context()))(m.t).End
	go request(m.t.Context())
	eventually(m.t, "the entry to be logged", func(ctx context.Context) error {
		log, err := m.data.ReadLog(ctx)
		if err == nil && log.End == before {
			err = errors.New("the log has not grown")
		}
		return err
	})
}

func TestSalvageKeepsUncommittedWritesAndSurvivesAPendingMembershipChange(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		// The leader must outlast its follower for long enough to log the proposals.
		a := newMember(t, programs, "a", map[string]string{"election-timeout": "4000"}).start()
		b, id := a.addLearner()
		a.promote(id)
		lease := must(a.Grant(t.Context(), 60))(t).ID
		must(a.Put(t.Context(), "leased", "yes", clientv3.WithLease(lease)))(t)
		revision := a.put("committed/", 20)
		own := must(a.Status(t.Context(), a.address))(t).Header
		b.kill()
		for i := range 3 {
			a.propose(func(ctx context.Context) { _, _ = a.Put(ctx, fmt.Sprint("uncommitted/", i), "yes") })
		}
		a.propose(func(ctx context.Context) { _, _ = a.MemberRemove(ctx, own.MemberId) })
		if got := a.data.ClusterID(); got != own.ClusterId {
			t.Errorf("the log is of cluster %x; want %x", got, own.ClusterId)
		}

		restored, staged := a.salvaged()
		restored.wantKeys("committed/", 20)
		restored.wantKeys("uncommitted/", 3)
		restored.wantKeys("leased", 1)
		if staged.Revision != revision+3 {
			t.Errorf("the source has the revision %d; want %d", staged.Revision, revision+3)
		}
	})
}

func TestSalvageOfALearnerAndOfARemovedMember(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		flags := map[string]string{"snapshot-count": "10", "snapshot-catchup-entries": "1"}
		if strings.Contains(programs, "/3.5.") {
			flags = nil // Only later versions can be made to send a snapshot this early.
		}
		a := newMember(t, programs, "a", flags).start()
		a.put("early/", 30)
		learner, id := a.addLearner()
		learner.awaitRevision(a.put("late/", 5))
		restored, _ := learner.salvaged()
		restored.wantKeys("early/", 30)
		restored.wantKeys("late/", 5)
		restored.kill()

		learner.start()
		a.promote(id)
		learner.awaitRevision(a.put("last/", 5))
		own := must(a.Status(t.Context(), a.address))(t).Header.MemberId
		go func() { _, _ = a.MemberRemove(t.Context(), own) }()
		check(t, a.process.Wait())
		restored, _ = a.salvaged()
		restored.wantKeys("last/", 5)
	})
}

// lagging returns a killed member whose database has not applied the keys under logged/.
func lagging(t *testing.T, programs string, flags map[string]string, more func(*member)) *member {
	m := newMember(t, programs, "a", flags).start()
	m.put("applied/", 5)
	m.kill()
	early := must(os.ReadFile(m.data.Database()))(t)
	m.start().put("logged/", 5)
	more(m)
	m.kill()
	check(t, os.WriteFile(m.data.Database(), early, 0o600))
	return m
}

// editLog changes the log from the first place where it has some text.
func (m *member) editLog(text string, edit func(rest []byte)) {
	segment := must(filepath.Glob(m.data.WAL() + "/*.wal"))(m.t)[0]
	file := must(os.OpenFile(segment, os.O_RDWR, 0))(m.t)
	start := make([]byte, 1<<20)
	must(file.ReadAt(start, 0))(m.t)
	edit(start[bytes.Index(start, []byte(text)):])
	must(file.WriteAt(start, 0))(m.t)
	check(m.t, file.Close())
}

func TestSalvageDropsATornWriteAndRefusesAFlippedBit(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		m := lagging(t, programs, nil, func(m *member) { must(m.Put(t.Context(), "torn", strings.Repeat("torn", 2000)))(t) })
		m.editLog("torntorn", func(rest []byte) { clear(rest[3000:]) })
		restored, _ := m.salvaged()
		restored.wantKeys("applied/", 5)
		restored.wantKeys("logged/", 5)
		restored.wantKeys("torn", 0)

		m.editLog("value of logged/2", func(rest []byte) { rest[0] ^= 1 })
		snapshot, err := m.salvage()
		if !errors.Is(err, datadir.ErrDamaged) {
			t.Errorf("got the error %v; want %v", err, datadir.ErrDamaged)
		}
		for _, leftover := range []string{snapshot, m.workshop().Scratch} {
			if _, err := os.Stat(leftover); err == nil {
				t.Errorf("%s is left behind", leftover)
			}
		}
	})
}

func TestAFullDatabaseWithAHeldLockRestoresToAWritableCluster(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		var stored int64
		m := lagging(t, programs, map[string]string{"quota-backend-bytes": "1000000"}, func(m *member) {
			lease := must(m.Grant(t.Context(), 600))(t).ID
			must(m.Put(t.Context(), fmt.Sprintf("%s/%x", agentapi.Lock, lease), "", clientv3.WithLease(lease)))(t)
			for i := 0; ; i++ {
				if _, err := m.Put(t.Context(), fmt.Sprint("bulk/", i), strings.Repeat("x", 200_000)); errors.Is(err, rpctypes.ErrNoSpace) {
					break
				}
			}
			stored = must(m.Get(t.Context(), "bulk/", clientv3.WithPrefix(), clientv3.WithCountOnly()))(t).Count
		})
		restored, _ := m.salvaged()
		restored.wantKeys("bulk/", stored)
		restored.wantKeys(agentapi.Lock, 0)
		restored.put("new/", 1)
	})
}

func TestSalvageAndStagingWorkWithAccessControl(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		m := newMember(t, programs, "a", map[string]string{"bcrypt-cost": "4"}).start()
		revision := m.put("guarded/", 5)
		must(m.UserAdd(t.Context(), "root", "password"))(t)
		must(m.RoleAdd(t.Context(), "root"))(t)
		must(m.UserGrantRole(t.Context(), "root", "root"))(t)
		must(m.AuthEnable(t.Context()))(t)
		founder := newMember(t, programs, "restored", nil)
		staged := must(founder.workshop().Stage(t.Context(), must(m.salvage())(t), agentapi.Stage{Token: "token"}, founder.data))(t)
		if staged.Revision != revision {
			t.Errorf("the source has the revision %d; want %d", staged.Revision, revision)
		}
	})
}
