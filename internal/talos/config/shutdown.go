package config

import (
	"maps"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// shutdownPeriods give the API server its pod's whole grace period of 30 s during a reboot. By default Talos gives
// critical pods 10 s, which kills the API server while the load balancer still sends to it. Other pods keep Talos's
// default of 20 s.
var shutdownPeriods = tree{"shutdownGracePeriod": "50s", "shutdownGracePeriodCriticalPods": "30s"}

// withShutdownPeriods adds shutdownPeriods to a config that already has the user's patches. If those set any shutdown
// period, it adds none, because a kubelet refuses to start with periods that contradict each other.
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
