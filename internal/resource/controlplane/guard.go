package controlplane

import (
	"context"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// GuardToken is the type of the Guard resource.
const GuardToken = "kubetier:internal:ControlPlaneGuard"

// GuardInputs name one machine and the way to ask its cluster about it.
type GuardInputs struct {
	InstanceID string `json:"instanceId" provider:"replace"`
	Key        string `json:"key"`
	PrivateIP  string `json:"privateIp"`
	Address    string `json:"address"`
	Stacked    bool   `json:"stacked"`
	Balancer   string `json:"balancer"`
	Secrets    string `json:"secrets"`
}

// GuardOutputs is empty: a guard only matters when it is deleted.
type GuardOutputs struct{}

// Guard depends on one instance, and refuses to be deleted until that machine has been retired. After a failed
// deployment the engine could otherwise terminate a machine that still serves or votes.
var Guard = provider.Resource[GuardInputs, GuardOutputs]{
	Token: GuardToken,
	Apply: func(context.Context, *provider.Call[GuardInputs, GuardOutputs]) (*GuardOutputs, error) {
		return &GuardOutputs{}, nil
	},
	Delete: func(ctx context.Context, call *provider.Call[GuardInputs, GuardOutputs]) error {
		in := call.In
		dialer, err := rollout.NewDialer(in.Secrets)
		if err != nil {
			return err
		}
		machine := plan.Machine{Key: in.Key, InstanceID: in.InstanceID, PrivateIP: in.PrivateIP, Address: in.Address}
		return rollout.Guard{Machine: machine, Stacked: in.Stacked, Balancer: in.Balancer}.ConfirmRetired(ctx, dialer, call)
	},
}
