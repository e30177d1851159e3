package etcdtier

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

func TestAGuardLetsGoOnlyOnProof(t *testing.T) {
	other := func(healthy bool, list ...*pb.Member) *probe {
		return &probe{etcd: &etcdclient.Member{Healthy: healthy, List: list, Status: &pb.StatusResponse{Header: &pb.ResponseHeader{ClusterId: 1}}}}
	}
	silent := &probe{host: host{address: "192.0.2.1"}, silence: errors.New("no answer")}
	voter, learner := &pb.Member{Name: "a-i-00000001"}, &pb.Member{Name: "a-i-00000001", IsLearner: true}
	for name, test := range map[string]struct {
		probe *probe
		want  string
	}{
		"it votes":                    {other(true, voter), "refuse"},
		"it only learns":              {other(true, learner), "allow"},
		"it has left":                 {other(true), "allow"},
		"the list may be out of date": {other(false), "wait"},
		"nobody answers":              {silent, "wait"},
	} {
		l := &look{probes: []*probe{test.probe}}
		l.interpret()
		got := "allow"
		if err := l.mayTerminate("a-i-00000001"); errors.As(err, new(retry.NotYet)) {
			got = "wait"
		} else if err != nil {
			got = "refuse"
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestPlanRefusesWhatMembersCouldNotFollow(t *testing.T) {
	was := PlanInputs{VpcID: "vpc-1", Credentials: etcdclient.Credentials{Peer: etcdclient.Authority{Key: "old"}}}
	moved, rekeyed := was, was
	moved.VpcID, rekeyed.Credentials.Peer.Key = "vpc-2", "new"
	private := was
	private.Access = "private"
	if err := checkPlan(t.Context(), &planCall{In: PlanInputs{RunningIDs: []string{"i-00000001"}}}); err == nil {
		t.Error("a plan was replaced while its machines run")
	}
	for want, is := range map[string]PlanInputs{"cannot move to another VPC": moved, "CAs has changed": rekeyed, `access: "private"`: private} {
		if err := checkPlan(t.Context(), &planCall{In: is, OldIn: &was, Old: &PlanOutputs{}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOneMissedProbeCostsNoMember(t *testing.T) {
	r := &run{in: MembershipInputs{RunningIDs: []string{"i-00000001"}}, policy: retry.Policy{Deadline: time.Hour}}
	remove := func(name string) error {
		return r.doubt(membership.Step{Action: membership.Remove, Member: membership.Member{ID: 1, Machine: name}})
	}
	if remove("a-i-00000001") == nil {
		t.Error("a member whose machine runs was removed at once")
	}
	if r.suspected = r.suspected.Add(-patience); remove("a-i-00000001") != nil || remove("a-i-00000002") != nil {
		t.Error("a member that stayed down, or whose machine is gone, was kept")
	}
}

func TestTroubleCountsOnlyIfItLasts(t *testing.T) {
	for name, test := range map[string]struct {
		lasts, survey time.Duration
		want          bool
	}{
		"an election":     {2 * time.Second, 0, false},
		"one slow answer": {probeTimeout, probeTimeout, false},
		"an outage":       {time.Hour, probeTimeout, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, troubled := time.Now(), map[*look]bool{}
			got := confirm(t.Context(), func() *look {
				l := &look{}
				troubled[l] = time.Since(start) < test.lasts
				time.Sleep(test.survey) // On synctest's clock.
				return l
			}, func(l *look) bool { return troubled[l] })
			if troubled[got] != test.want {
				t.Errorf("%s: trouble is %t after %d surveys", name, troubled[got], len(troubled))
			}
		})
	}
}

func TestARefusalKeepsItsAdviceAtTheDeadline(t *testing.T) {
	var r refusals
	err := retry.Policy{}.Until(t.Context(), func() error { return r.judge("quorum is lost. Set restoreFrom", time.Hour) })
	if !errors.Is(err, retry.ErrDeadline) || !strings.Contains(err.Error(), "Set restoreFrom") {
		t.Errorf("got %v", err)
	}
}

func TestParseSource(t *testing.T) {
	for text, want := range map[string]Source{
		"latest": {Name: Latest}, "survivor #2": {Name: Survivor}, "s3://old-1/x/y/a.db": {"old-1", "x/y/", "a.db"},
		"s3://old-1/survivor": {}, "s3://old-1/x/": {}, "newest": {},
	} {
		if got, err := ParseSource(text); got != want || (err == nil) != (want.Name != "") {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func FuzzParseSource(f *testing.F) {
	f.Add("s3://old-1/${aws:userid}/*/latest#x")
	f.Fuzz(func(t *testing.T, text string) {
		if source, _ := ParseSource(text); strings.ContainsAny(source.Bucket+source.Prefix, `*?$"\`) {
			t.Errorf("%q would widen a policy: %+v", text, source)
		}
	})
}
