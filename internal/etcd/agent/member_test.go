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

func TestOrderedRestartsAreNoCrashLoop(t *testing.T) {
	a := newTestAgent(t)
	a.runMember(1)
	for range crashLoopStarts {
		check(t, errors.Join(a.Stop(t.Context()), a.Restart(t.Context())))
		_, err := a.disk.launch()
		check(t, err)
	}
	a.want(summary{state: agentapi.Running, cluster: 1})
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
