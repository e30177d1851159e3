package spec

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
)

type cloudMode struct{}

func (cloudMode) String() string        { return "cloud" }
func (cloudMode) RequiresInstall() bool { return false }
func (cloudMode) InContainer() bool     { return false }

// Load parses a machine config and checks it with Talos's own validators, in cloud mode.
func Load(ctx context.Context, data []byte, resources state.State) (config.Provider, []string, error) {
	cfg, err := configloader.NewFromBytes(data)
	if err != nil {
		return nil, nil, err
	}
	if cfg.RawV1Alpha1() == nil {
		return nil, nil, errors.New("the applied machine configuration doesn't contain v1alpha1 config")
	}
	warnings, err := cfg.Validate(cloudMode{})
	if err != nil {
		return nil, nil, err
	}
	more, err := cfg.RuntimeValidate(ctx, resources, cloudMode{})
	return cfg, append(warnings, more...), err
}

// What may change without a reboot, besides .debug, .cluster and every other document
// (CanApplyImmediate in runtime/v1alpha1/v1alpha1_runtime.go).
var (
	liveMachineKeys = []string{
		"ca", "acceptedCAs", "time", "certSANs", "install", "network", "sysfs", "sysctls", "logging", "controlPlane",
		"kubelet", "kernel", "registries", "pods", "seccompProfiles", "nodeAnnotations", "nodeLabels", "nodeTaints",
	}
	liveFeatureKeys = []string{"kubernetesTalosAPIAccess", "kubePrism", "hostDNS", "imageCache", "nodeAddressSortAlgorithm"}
)

// NeedsReboot returns an error that names the changes which only a reboot applies, or nil if there are none.
func NeedsReboot(current, next config.Provider) error {
	a, b := current.RawV1Alpha1(), next.RawV1Alpha1()
	changed := changedKeys("", *a, *b, []string{"debug", "cluster", "machine"})
	live := liveMachineKeys
	if before, after := a.MachineConfig.MachineFeatures, b.MachineConfig.MachineFeatures; before != nil && after != nil {
		live = append([]string{"features"}, live...)
		changed = append(changed, changedKeys("machine.features.", *before, *after, liveFeatureKeys)...)
	}
	changed = append(changed, changedKeys("machine.", *a.MachineConfig, *b.MachineConfig, live)...)
	if len(changed) == 0 {
		return nil
	}
	return fmt.Errorf("this config change can't be applied in immediate mode\ndiff:\n%s", strings.Join(changed, "\n"))
}

func changedKeys[T any](prefix string, a, b T, except []string) []string {
	var changed []string
	before, after := reflect.ValueOf(a), reflect.ValueOf(b)
	for i := range before.NumField() {
		key, _, _ := strings.Cut(before.Type().Field(i).Tag.Get("yaml"), ",")
		if !slices.Contains(except, key) && !reflect.DeepEqual(before.Field(i).Interface(), after.Field(i).Interface()) {
			changed = append(changed, prefix+key)
		}
	}
	return changed
}
