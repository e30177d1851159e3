//go:build linux

package agent

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/etcdlog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

func TestAnOrderToFoundIsUsedOnce(t *testing.T) {
	a := newTestAgent(t)
	check(t, a.Start(t.Context(), agentapi.Start{InitialCluster: "a=$(b) c", Token: "t", Restored: "r"}))
	a.want(summary{state: agentapi.Running, restored: "r"})
	args, err := a.disk.launch()
	want := []string{
		a.disk.path("/opt/etcd/etcd"), "--advertise-client-urls=https://10.0.0.1:2379", "--initial-advertise-peer-urls=https://10.0.0.1:2380",
		"--initial-cluster=a=$(b) c", "--initial-cluster-state=new", "--initial-cluster-token=t", "--log-level=warn", "--name=a-i-1",
	}
	if err != nil || !slices.Equal(args, want) {
		t.Errorf("etcd is launched as %q, %v; want %q", args, err, want)
	}
	if _, err := a.disk.launch(); !errors.Is(err, ErrNothingToRun) {
		t.Errorf("a second launch gives %v; want %v", err, ErrNothingToRun)
	}
	a.service.printed = etcdlog.Launching + "\n" + `{"level":"warn","msg":"failed to verify flags","error":"they clash"}` + "\n"
	a.want(summary{state: agentapi.Empty})
	if detail := a.status().Detail; detail != "failed to verify flags: they clash" {
		t.Errorf("the reason is %q", detail)
	}
}

func TestStartSparesDataThatAppearsAtTheLastMoment(t *testing.T) {
	a := newTestAgent(t)
	check(t, a.Start(t.Context(), agentapi.Start{InitialCluster: "a=b"}))
	a.service.onKill = func() { a.writeMember(a.disk.data(), 1) }
	for range 2 {
		wantError(t, a.Start(t.Context(), agentapi.Start{InitialCluster: "a=b"}), "already holds a member")
		a.want(summary{state: agentapi.Running, cluster: 1})
	}
}

func TestResetKeepsTheLastDataThatThereWas(t *testing.T) {
	a := newTestAgent(t)
	for _, cluster := range []uint64{1, 2} {
		a.runMember(cluster)
		for range 2 {
			check(t, a.Reset(t.Context(), agentapi.Reset{End: &logEnd}))
			a.want(summary{state: agentapi.Empty})
			if got := a.previous(); got != cluster {
				t.Fatalf("the data of cluster %d is set aside; want that of %d", got, cluster)
			}
		}
	}
}

func TestResetIsRefusedIfTheLogHasGrown(t *testing.T) {
	a := newTestAgent(t)
	a.runMember(1)
	a.stageMember("r", 2)
	stale := agentapi.Reset{Founds: "r", End: &agentapi.Position{Term: 1, Index: 1}}
	wantError(t, a.Reset(t.Context(), stale), "the data stays")
	a.want(summary{state: agentapi.Running, cluster: 1})
	check(t, a.Stop(t.Context()))
	wantError(t, a.Reset(t.Context(), stale), "the data stays")
	a.want(summary{state: agentapi.Stopped, cluster: 1})
}

func TestResetGoesOnAfterItsSenderHasGone(t *testing.T) {
	a := newTestAgent(t)
	a.runMember(1)
	ctx, cancel := context.WithCancel(t.Context())
	a.service.onKill = cancel
	check(t, a.Reset(ctx, agentapi.Reset{End: &logEnd}))
	a.want(summary{state: agentapi.Empty})
}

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

func TestAMachineThatCannotWriteReportsItsLogAndCanBeReset(t *testing.T) {
	// The limit on writes holds for a whole process, and `go test` has this one write a file of its own.
	if os.Getenv("IN_CHILD") == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "IN_CHILD=yes")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	a := newTestAgent(t)
	a.runMember(1)
	a.stageMember("r", 2)
	for range crashLoopStarts {
		_, err := a.disk.launch()
		check(t, err)
	}
	a.service.printed = etcdlog.Launching + "\npanic: no space left on device\n"

	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
	wantError(t, a.disk.writeText(memberFile, "other"), "file too large")

	check(t, a.prepare())
	if status := a.status(); status.State != agentapi.Crashing || !strings.Contains(status.Detail, "no space") {
		t.Errorf("the status is %+v; want a crash for lack of space", status)
	}
	if log, err := a.ReadLog(t.Context()); err != nil || log.End != logEnd {
		t.Errorf("the log is %+v, %v; want one that ends at %+v", log, err, logEnd)
	}
	check(t, a.Stop(t.Context()))
	check(t, a.Reset(t.Context(), agentapi.Reset{Founds: "r", End: &logEnd}))
	a.want(summary{state: agentapi.Empty, staged: "r"})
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
