// Package components builds Talos Kubernetes on AWS, with etcd on machines of its own if you want it.
//
//	Network ──► EtcdTier ──► ControlPlane ──► WorkerGroup (any number)
//
// Each component's Ref output is an input of the next one. Network and EtcdTier are optional.
//
// A constructor reports all the mistakes in its own arguments. To find the mistakes of a whole cluster before any
// component is made, call Outline.Check.
//
// A constructor waits for the arguments that it validates, so an argument must not depend on
// something that the program only creates later. Programs need the plugin pulumi-resource-kubetier.
package components

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

func newReader(ctx *pulumi.Context, kind, name string) *inputs.Reader {
	return inputs.NewReader(ctx, fmt.Sprintf("%s %q", kind, name))
}

// readRef turns a ref that was exported with its Output method back into its struct.
func readRef[T any](ctx *pulumi.Context, kind string, exported pulumi.Input) (*T, error) {
	r := inputs.NewReader(ctx, kind)
	ref := new(T)
	r.Decode(exported, ref)
	ref = inputs.Prepare(r, ref)
	return ref, r.Err()
}
