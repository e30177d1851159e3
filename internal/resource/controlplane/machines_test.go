package controlplane

import (
	"reflect"
	"testing"
)

func TestEveryOutputButDriftSurvivesARollout(t *testing.T) {
	stored := &MachinesOutputs{
		Machines: []Machine{{"a", "i-1", "10.0.0.1", "192.0.2.1"}}, Founded: true, ClusterUID: "uid", EtcdClusterID: "c1",
		KubernetesVersion: "1.34.3", KubeProxyImage: "image", Moving: "in", Drift: "drift",
	}
	for field, value := range reflect.ValueOf(*stored).Fields() {
		if value.IsZero() {
			t.Errorf("this test does not set %s", field.Name)
		}
	}
	got := outputsOf(stateOf(stored))
	if stored.Drift = ""; !reflect.DeepEqual(got, stored) {
		t.Errorf("got %+v, want %+v", got, stored)
	}
}
