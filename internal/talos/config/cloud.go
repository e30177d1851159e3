package config

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// useCloudController has the AWS cloud controller initialise each Node, and Talos then sets the flags that this needs.
// The controller finds a machine by its Node's name, so that name must be the machine's full private DNS name.
func useCloudController(cfg *v1alpha1.Config) {
	cfg.ClusterConfig.ExternalCloudProviderConfig = &v1alpha1.ExternalCloudProviderConfig{ExternalEnabled: new(true)}
	cfg.MachineConfig.MachineKubelet.KubeletRegisterWithFQDN = new(true)
}

// cloudControllerFields lists the fields that the AWS controllers rely on.
var cloudControllerFields = []string{
	"cluster.externalCloudProvider.enabled",
	"cluster.apiServer.extraArgs.cloud-provider",
	"cluster.controllerManager.extraArgs.cloud-provider",
	"machine.features.kubePrism",
	"machine.kubelet.registerWithFQDN",
	"machine.kubelet.extraArgs.cloud-provider",
	"machine.kubelet.extraArgs.hostname-override",
	"machine.kubelet.extraArgs.provider-id",
	"machine.kubelet.extraConfig.providerID",
}

// keepsCloudController refuses a config whose Node the controller would never initialise. Unlike a rule, it also takes
// the whole config, because the host name can be set outside the main document.
func keepsCloudController(before, after tree, cfg config.Provider) error {
	if at(before, "cluster.externalCloudProvider.enabled") != true {
		return nil
	}
	for _, path := range cloudControllerFields {
		if !reflect.DeepEqual(at(before, path), at(after, path)) {
			return fmt.Errorf("changes %s, which aws.cloudController relies on; remove that part of the patch", path)
		}
	}
	if host := cfg.NetworkHostnameConfig(); host != nil && host.Hostname() != "" {
		return errors.New("sets a host name, and aws.cloudController finds a machine by the one that EC2 gave it; remove it")
	}
	return nil
}
