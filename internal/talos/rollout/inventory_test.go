package rollout

import (
	"slices"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

func TestOldMachinesComeFromTheStateAndFromEC2(t *testing.T) {
	kept := plan.Machine{Key: "a", InstanceID: "i-1", PrivateIP: "10.0.0.1", Address: "192.0.2.1"}
	replaced := plan.Machine{Key: "a", InstanceID: "i-0", PrivateIP: "10.0.0.2", Address: "192.0.2.2"}
	addressReused := plan.Machine{Key: "b", InstanceID: "i-2", PrivateIP: "10.0.0.1", Address: "192.0.2.3"}
	got := newInventory([]plan.Machine{kept}, []plan.Machine{kept, replaced, addressReused}, []string{"192.0.2.1", "192.0.2.2", "192.0.2.9"}, true).old
	if want := []plan.Machine{replaced, {Address: "192.0.2.9"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRestartedMachineIsFollowed(t *testing.T) {
	known := plan.Machine{Key: "a", InstanceID: "i-0", PrivateIP: "10.0.0.2", Address: "192.0.2.2"}
	after, changed := inventory{old: []plan.Machine{known, {Address: "192.0.2.9"}}}.withNewAddresses(
		[]*plan.Status{{Machine: known}, {Machine: plan.Machine{PrivateIP: "10.0.0.2", Address: "192.0.2.9"}, Phase: plan.Configured}})
	if known.Address = "192.0.2.9"; !changed || !slices.Equal(after.old, []plan.Machine{known}) {
		t.Errorf("got %v", after.old)
	}
}
