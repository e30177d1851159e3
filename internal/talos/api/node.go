package api

import (
	"context"

	"github.com/cosi-project/runtime/pkg/safe"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
)

// podBridge is the bridge that Flannel has the bridge plugin make for a machine's first pod. It lasts until the next boot.
const podBridge = "cni0"

// NodeIdentity is what a machine takes its Node to be.
type NodeIdentity struct {
	Name string
	// PodRange is the IPv4 range of the machine's pod bridge, or "" if it has none.
	PodRange string
}

// NodeIdentity reads the machine's own state, so it needs no Node.
func (c *Client) NodeIdentity(ctx context.Context) (NodeIdentity, error) {
	name, err := safe.StateGetByID[*k8s.Nodename](ctx, c.resources(), k8s.NodenameID)
	if err != nil {
		return NodeIdentity{}, err
	}
	addresses, err := safe.StateListAll[*network.AddressStatus](ctx, c.resources())
	if err != nil {
		return NodeIdentity{}, err
	}
	identity := NodeIdentity{Name: name.TypedSpec().Nodename}
	for address := range addresses.All() {
		if spec := address.TypedSpec(); spec.LinkName == podBridge && spec.Address.Addr().Is4() {
			identity.PodRange = spec.Address.Masked().String()
		}
	}
	return identity, nil
}

// Reboot starts a reboot, in which pods get their time to stop. It does not drain the machine.
func (c *Client) Reboot(ctx context.Context) error {
	_, err := c.machine.Reboot(ctx, &machineapi.RebootRequest{})
	return err
}
