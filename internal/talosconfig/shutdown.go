package talosconfig

import (
	"maps"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// shutdownPeriods give the API server its pod's whole 30 s in a reboot. Talos allows critical pods 10 s, which ends it
// before the load balancer has let go. Other pods keep Talos's 20 s.
var shutdownPeriods = tree{"shutdownGracePeriod": "50s", "shutdownGracePeriodCriticalPods": "30s"}

// withShutdownPeriods comes after the user's patches, and yields to any period that they set, because a kubelet refuses
// to start with periods that do not fit together.
func withShutdownPeriods(cfg config.Provider) (config.Provider, error) {
	for key := range cfg.Machine().Kubelet().ExtraConfig() {
		if strings.HasPrefix(key, "shutdownGracePeriod") {
			return cfg, nil
		}
	}
	return cfg.PatchV1Alpha1(func(raw *v1alpha1.Config) error {
		settings := maps.Clone(shutdownPeriods)
		maps.Copy(settings, cfg.Machine().Kubelet().ExtraConfig())
		raw.MachineConfig.MachineKubelet.KubeletExtraConfig.Object = settings
		return nil
	})
}
