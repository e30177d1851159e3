package etcd

import (
	"errors"
	"slices"
	"testing"
)

func TestAGuardLearnsTheAddressesOfItsOwnTier(t *testing.T) {
	addresses := &addressBook{}
	err := errors.Join(
		newPreflight(addresses).Check(t.Context(), &preflightCall{
			In: PreflightInputs{Running: []string{"192.0.2.1"}}, OldIn: &PreflightInputs{}, Old: &PreflightOutputs{TierID: "one"},
		}),
		newMembership(addresses).Check(t.Context(), &membershipCall{
			In: MembershipInputs{TierID: "one", Machines: map[string]Machine{"a": {Address: "192.0.2.2"}}},
		}),
	)
	if err != nil {
		t.Fatal(err)
	}
	if got := addresses.of("one"); !slices.Equal(got, []string{"192.0.2.1", "192.0.2.2"}) {
		t.Errorf("the running and the wanted machine give the addresses %v", got)
	}
	if got := addresses.of("another"); len(got) > 0 {
		t.Errorf("another tier has the addresses %v", got)
	}
}
