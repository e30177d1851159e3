package components

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

func readMove(move string, version inputs.Value[string]) string {
	if move != "" && version.Known() && !strings.HasPrefix(version.V, talosconfig.StackedEtcd+".") {
		version.Fail("cannot share a cluster with Talos's etcd, as move needs; use a %s release", talosconfig.StackedEtcd)
	}
	return move
}

// handOver lets the control plane carry out the move. Only it can, since the members on its machines come and go with them.
func (t *etcdBuilder) handOver() {
	if t.move == "" {
		return
	}
	t.out.Ref.Move = pulumi.String(t.move)
	t.out.Ref.Handover = t.membershipInputs().ToMapOutput().ApplyT(func(in map[string]any) (string, error) { return asJSON(in) }).(pulumi.StringOutput)
}
