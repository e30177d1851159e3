package rollout

import (
	"strconv"
	"strings"
	"testing"

	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

func TestNoConfigIsSentWithTheNameOfAMachineThatRuns(t *testing.T) {
	box1 := stackedConfig(t, "machine: {network: {hostname: box1}}")
	old := &plan.Status{Phase: plan.Configured, Config: box1}
	fresh := &plan.Status{Machine: plan.Machine{Key: "a"}, Wanted: true, Phase: plan.Maintenance}
	renamed := assignRoles([]*plan.Status{{Machine: plan.Machine{PrivateIP: "10.0.0.1"}, Phase: plan.Configured, Config: stackedConfig(t)}},
		[]*talosapi.EtcdMember{{Hostname: "box1", PeerUrls: []string{"https://10.0.0.1:2380"}}})[0]
	r := &Rollout{observer: observer{spec: Spec{Configs: map[string]*talosconfig.Config{"a": box1}, QuoteHostname: strconv.Quote}}}
	for _, holder := range []*plan.Status{old, renamed} {
		if err := r.join(t.Context(), plan.View{Machines: []*plan.Status{fresh, holder}}, fresh); err == nil || !strings.Contains(err.Error(), `"box1"`) {
			t.Errorf("got %v", err)
		}
	}
	if err := r.checkHostnames(t.Context(), plan.View{Machines: []*plan.Status{fresh, old}}, old, box1); err != nil {
		t.Errorf("a machine cannot keep its own name: %v", err)
	}
}
