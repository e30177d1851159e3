package rollout

import (
	"testing"

	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

func TestMemberOfAWipedMachineIsLost(t *testing.T) {
	wiped := &plan.Status{Machine: plan.Machine{PrivateIP: "10.0.0.1"}, Wanted: true, Phase: plan.Maintenance}
	machines := assignRoles([]*plan.Status{wiped}, []*talosapi.EtcdMember{{Id: 7, PeerUrls: []string{"https://10.0.0.1:2380"}}})
	if lost := machines[len(machines)-1]; wiped.Role != plan.NotMember || lost.Wanted || lost.Role != plan.Voter || lost.MemberID != 7 || lost.Healthy {
		t.Errorf("wiped %+v, lost %+v", wiped, lost)
	}
}
