//go:build linux

package agent_test

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/etcdlog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/live"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

func (m *member) live() live.Member {
	return live.Member{Address: m.address, TLS: func() (*tls.Config, error) { return nil, nil }}
}

func (m *member) snapshot() string {
	path := filepath.Join(folder(m.t), "snapshot.db")
	must(m.live().SaveSnapshot(m.t.Context(), path))(m.t)
	return path
}

func TestRestoresRaiseTheTrueRevision(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		m := newMember(t, programs, "a", nil).start()
		seen, floor := m.put("key/", 3), time.Now().Unix()*100_000
		// The first restore follows the clock, the second what a client has seen, and the third its source.
		for _, above := range []int64{0, 2 * floor, 0} {
			restored, staged := restore(t, programs, m.snapshot(), above)
			if staged.Revision != seen || staged.Size == 0 {
				t.Errorf("staged %+v; want the revision %d and a size", staged, seen)
			}
			want := max(seen, above) + 1e9
			seen = must(restored.Get(t.Context(), "key/0"))(t).Header.Revision
			if byClock := want < floor; byClock && (seen < floor || seen > time.Now().Unix()*100_000) || !byClock && seen != want {
				t.Errorf("the new cluster starts at %d; want the higher of %d and about %d", seen, want, floor)
			}
			if _, err := restored.Get(t.Context(), "key/0", clientv3.WithRev(seen-1)); !errors.Is(err, rpctypes.ErrCompacted) {
				t.Errorf("a read of the past gives %v; want %v", err, rpctypes.ErrCompacted)
			}
			restored.wantKeys("key/", 3)
			m.kill()
			m = restored
		}
	})
}

func TestATrialStartHasADeadline(t *testing.T) {
	t.Parallel()
	m := newMember(t, newest(t), "a", nil).start()
	workshop, target := m.workshop(), newMember(t, m.programs, "b", nil).data
	workshop.Programs, workshop.Patience = folder(t), 300*time.Millisecond
	check(t, os.Symlink(filepath.Join(m.programs, "etcdutl"), filepath.Join(workshop.Programs, "etcdutl")))
	const hangs = "#!/bin/sh\necho '{\"level\":\"error\",\"msg\":\"the disk hangs\"}' >&2\nexec sleep 600\n"
	check(t, os.WriteFile(filepath.Join(workshop.Programs, "etcd"), []byte(hangs), 0o755))
	_, err := workshop.Stage(t.Context(), m.snapshot(), agentapi.Stage{Token: "token"}, target)
	wantError(t, err, "did not finish within")
	if target.HasData() {
		t.Error("data that etcd did not start on is staged")
	}
}

func TestFlagsThatClashAreNamed(t *testing.T) {
	onEachVersion(t, func(t *testing.T, programs string) {
		const want = "failed to verify flags: cipher suites cannot be configured when only TLS1.3 is enabled"
		clashing := newMember(t, programs, "a", map[string]string{"tls-min-version": "TLS1.3", "cipher-suites": "TLS_AES_128_GCM_SHA256"})
		output, _ := clashing.command().CombinedOutput()
		if got := etcdlog.Complaint(string(output)); got != want {
			t.Errorf("the complaint is %q; want %q", got, want)
		}
		_, err := clashing.workshop().Stage(t.Context(), newMember(t, programs, "b", nil).start().snapshot(), agentapi.Stage{Token: "token"}, clashing.data)
		wantError(t, err, want)
	})
}
