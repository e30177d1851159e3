package components

import (
	"reflect"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// withEveryField sets each string input of a struct to its field's name.
func withEveryField[T any](ref *T) *T {
	for field, value := range reflect.ValueOf(ref).Elem().Fields() {
		if field.Type == reflect.TypeFor[pulumi.StringInput]() {
			value.Set(reflect.ValueOf(pulumi.String(field.Name)))
		}
	}
	return ref
}

// The conversions name each field by hand, so one that is added to a ref could be left out of them.
func TestARefSurvivesItsInternalForm(t *testing.T) {
	ref := withEveryField(&ClusterRef{Network: withEveryField(&NetworkRef{
		Subnets:   map[string]ZoneSubnets{"eu-west-1a": *withEveryField(&ZoneSubnets{})},
		EgressIps: pulumi.ToStringArray([]string{"192.0.2.1"}),
	})})
	if got := newClusterRef(ref.internal()); !reflect.DeepEqual(got, ref) {
		t.Errorf("got %+v in %+v, want %+v in %+v", got.Network, got, ref.Network, ref)
	}
}
