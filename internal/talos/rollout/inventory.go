package rollout

import (
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// inventory lists the machines that a rollout deals with. Its methods return a new inventory, and leave the receiver as it is.
type inventory struct {
	wanted []plan.Machine
	// old holds the machines that are still to be retired.
	old []plan.Machine
}

// newInventory counts as old the machines that the state records and that are not wanted, and the instances that run
// although no state records them, as after a killed deployment. Those are known only by their address.
func newInventory(wanted, recorded []plan.Machine, running []string, founded bool) inventory {
	inv := inventory{wanted: wanted}
	for _, m := range recorded {
		// A machine whose private address has been given to another is gone.
		taken := slices.ContainsFunc(wanted, func(w plan.Machine) bool { return w.InstanceID == m.InstanceID || w.PrivateIP == m.PrivateIP })
		if !taken && (founded || slices.Contains(running, m.Address)) {
			inv.old = append(inv.old, m)
		}
	}
	for _, address := range running {
		if address != "" && !slices.Contains(inv.addresses(), address) {
			inv.old = append(inv.old, plan.Machine{Address: address})
		}
	}
	return inv
}

func (inv inventory) all() []plan.Machine { return slices.Concat(inv.wanted, inv.old) }

func (inv inventory) addresses() (addresses []string) {
	for _, m := range inv.all() {
		addresses = append(addresses, m.Address)
	}
	return addresses
}

// withoutRetired drops an old machine.
func (inv inventory) withoutRetired(m plan.Machine) inventory {
	inv.old = slices.DeleteFunc(slices.Clone(inv.old), func(old plan.Machine) bool {
		return old.Address == m.Address && old.InstanceID == m.InstanceID
	})
	return inv
}

// withNewAddresses recognises a known machine behind an unknown address by its private one, since stopping and starting
// an instance changes its public address. It reports whether it found any.
func (inv inventory) withNewAddresses(observed []*plan.Status) (_ inventory, changed bool) {
	inv.wanted, inv.old = slices.Clone(inv.wanted), slices.Clone(inv.old)
	for _, unknown := range observed {
		if unknown.InstanceID != "" || unknown.Phase != plan.Configured {
			continue
		}
		for _, list := range [][]plan.Machine{inv.wanted, inv.old} {
			if i := slices.IndexFunc(list, func(m plan.Machine) bool { return m.InstanceID != "" && m.PrivateIP == unknown.PrivateIP }); i >= 0 {
				list[i].Address, changed = unknown.Address, true
				inv.old = slices.DeleteFunc(inv.old, func(m plan.Machine) bool { return m == plan.Machine{Address: unknown.Address} })
				break
			}
		}
	}
	return inv, changed
}
