package etcd

import (
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
)

func TestMoveGoesAlone(t *testing.T) {
	live := &PreflightInputs{Specs: map[string]string{"a": "1"}, RestoreFrom: "latest"}
	for _, test := range []struct {
		was  *PreflightInputs
		is   PreflightInputs
		want string
	}{
		{nil, PreflightInputs{Move: reconcile.In}, ""},
		{nil, PreflightInputs{Move: reconcile.In, RestoreFrom: "latest"}, "during a move"},
		{live, PreflightInputs{Move: reconcile.Out, Specs: live.Specs, RestoreFrom: "latest"}, ""},
		{live, PreflightInputs{Move: reconcile.In, Specs: live.Specs, RestoreFrom: "latest #2"}, "during a move"},
		{live, PreflightInputs{Move: reconcile.Out, Specs: map[string]string{"a": "2"}}, "of its own"},
	} {
		err := checkMove(&preflightCall{OldIn: test.was, In: test.is})
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want %q", test.is, err, test.want)
		}
	}
}

func TestPreflightRefusesWhatMembersCouldNotFollow(t *testing.T) {
	was := PreflightInputs{VpcID: "vpc-1", Credentials: client.Credentials{Peer: client.Authority{Key: "old"}}}
	moved, rekeyed := was, was
	moved.VpcID, rekeyed.Credentials.Peer.Key = "vpc-2", "new"
	private := was
	private.Access = "private"
	if err := checkChange(t.Context(), &preflightCall{In: PreflightInputs{RunningIDs: []string{"i-00000001"}}}); err == nil {
		t.Error("a preflight was replaced while its machines run")
	}
	for want, is := range map[string]PreflightInputs{"cannot move to another VPC": moved, "CAs has changed": rekeyed, `access: "private"`: private} {
		if err := checkChange(t.Context(), &preflightCall{In: is, OldIn: &was, Old: &PreflightOutputs{}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
