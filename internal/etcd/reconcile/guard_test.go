package reconcile

import (
	"errors"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

func TestTerminationNeedsProof(t *testing.T) {
	other := func(healthy bool, list ...*pb.Member) *probe {
		return &probe{etcd: &client.Member{Healthy: healthy, List: list, Status: &pb.StatusResponse{Header: &pb.ResponseHeader{ClusterId: 1}}}}
	}
	silent := &probe{target: target{address: "192.0.2.1"}, agentErr: errors.New("no answer")}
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
		o := &observation{probes: []*probe{test.probe}}
		o.buildView()
		got := "allow"
		if err := o.mayTerminate("a-i-00000001"); errors.As(err, new(retry.NotYet)) {
			got = "wait"
		} else if err != nil {
			got = "refuse"
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
