//go:build linux

package agent

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

func TestRestoreFoundsOnlyOnWhatWasStagedForIt(t *testing.T) {
	a := newTestAgent(t)
	a.runMember(1)
	a.stageMember("r", 2)
	wantError(t, a.Restore(t.Context(), "r"), "already holds a member")
	for range 2 {
		check(t, a.Reset(t.Context(), agentapi.Reset{Founds: "r"}))
		a.want(summary{state: agentapi.Empty, staged: "r"})
	}
	wantError(t, a.Restore(t.Context(), "other"), "has not been prepared")
	wantError(t, a.Restore(t.Context(), ""), "has not been prepared")
	_, err := a.Stage(t.Context(), agentapi.Stage{ID: "other"})
	wantError(t, err, "holds no member")
	for range 2 {
		check(t, a.Restore(t.Context(), "r"))
		a.want(summary{state: agentapi.Running, cluster: 2, restored: "r"})
	}

	a.stageMember("next", 3)
	check(t, a.Reset(t.Context(), agentapi.Reset{Founds: "other"}))
	a.want(summary{state: agentapi.Empty})
	wantError(t, a.Restore(t.Context(), "next"), "has not been prepared")
}

// The steps are those of Reset and Restore, in their order.
func TestAPowerCutDuringARestoreClaimsNothingFalse(t *testing.T) {
	rename := func(from, to string) func(disk) error {
		return func(d disk) error { return os.Rename(d.path(from), d.path(to)) }
	}
	steps := []struct {
		do   func(disk) error
		want summary
	}{
		{rename(stagedFile, founderFile), summary{state: agentapi.Stopped, cluster: 1, restored: "old"}},
		{rename(dataFolder+"/member", previousFolder), summary{state: agentapi.Empty, staged: "r"}},
		{func(d disk) error { return d.write(restoredFile, restoreID{"r"}) }, summary{state: agentapi.Empty, staged: "r"}},
		{rename(stagedFolder+"/member", dataFolder+"/member"), summary{state: agentapi.Stopped, cluster: 2, restored: "r"}},
	}
	for cut, last := range steps {
		a := newTestAgent(t)
		a.writeMember(a.disk.data(), 1)
		a.stageMember("r", 2)
		check(t, a.disk.write(restoredFile, restoreID{"old"}))
		for _, step := range steps[:cut+1] {
			check(t, step.do(a.disk))
		}
		check(t, a.prepare())
		a.want(last.want)
		if cut < 2 {
			check(t, a.Reset(t.Context(), agentapi.Reset{Founds: "r", End: &logEnd}))
		}
		check(t, a.Restore(t.Context(), "r"))
		a.want(summary{state: agentapi.Running, cluster: 2, restored: "r"})
		if got := a.previous(); got != 1 {
			t.Errorf("after a cut at step %d, the data of cluster %d is set aside; want that of 1", cut, got)
		}
	}
}

func TestASalvageIsKeptWhileTheLogIsUnchanged(t *testing.T) {
	a := newTestAgent(t)
	a.runMember(1)
	a.stageMember("r", 2)
	// The member has no database, so each new salvage fails.
	for kept, reused := range map[salvaged]bool{{1, logEnd, 7}: true, {3, logEnd, 7}: false, {1, agentapi.Position{}, 7}: false} {
		a.salvaged = kept
		check(t, a.disk.writeText(salvagedFile, "snapshot"))
		if revision, err := a.salvage(t.Context()); (err == nil && revision == 7) != reused || a.disk.exists(salvagedFile) != reused {
			t.Errorf("with %+v kept, the salvage gives %d, %v", kept, revision, err)
		}
		a.want(summary{state: agentapi.Running, cluster: 1})
	}
	check(t, a.disk.writeText(salvagedFile, "snapshot"))
	check(t, a.Reset(t.Context(), agentapi.Reset{Founds: "r"}))
	a.want(summary{state: agentapi.Empty, staged: "r"})
	if a.disk.exists(salvagedFile) {
		t.Error("the salvaged snapshot outlives a reset")
	}
}

func TestLackOfRoomIsReportedBeforeEtcdIsStopped(t *testing.T) {
	a := newTestAgent(t)
	a.runMember(1)
	a.service.onKill = func() { t.Error("etcd was stopped") }
	database := a.disk.data().Database()
	check(t, errors.Join(os.MkdirAll(a.disk.data().Member()+"/snap", 0o700), os.WriteFile(database, nil, 0o600), os.Truncate(database, 8<<40)))
	_, err := a.Stage(t.Context(), agentapi.Stage{ID: "r"})
	wantError(t, err, "too little room: this needs 16777376 MiB")
}

func TestAMachineWithoutAMemberLooksForAPointInTheFolder(t *testing.T) {
	empty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<ListBucketResult/>") }))
	defer empty.Close()
	a := newTestAgent(t)
	a.aws = aws.Config{Region: "us-east-1", BaseEndpoint: &empty.URL, Credentials: aws.AnonymousCredentials{}}
	_, err := a.Stage(t.Context(), agentapi.Stage{ID: "r", Folder: agentapi.Folder{Bucket: "in.path"}, Point: &catalog.Point{History: 1, Revision: 7}})
	wantError(t, err, "revision 7 is not covered by the backups")
}
