package talosconfig

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// Config is a control-plane config as a rollout sees it: one that a node runs, or one that it should.
type Config struct {
	// Text is the same for configs that differ only in layout.
	Text     string
	provider config.Provider
}

// Parse reads a control-plane config.
func Parse(text string) (*Config, error) {
	cfg, err := configloader.NewFromBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("reading a machine config: %w", err)
	}
	raw := cfg.RawV1Alpha1()
	if raw == nil || raw.MachineConfig == nil || raw.ClusterConfig == nil || raw.ClusterConfig.APIServerConfig == nil ||
		raw.ClusterConfig.ControllerManagerConfig == nil || raw.ClusterConfig.SchedulerConfig == nil {
		return nil, errors.New("the machine config is not a control-plane node's")
	}
	return wrap(cfg.Clone())
}

func wrap(cfg config.Provider) (*Config, error) {
	text, err := encode(cfg)
	return &Config{Text: text, provider: cfg}, err
}

func (c *Config) edit(change func(*v1alpha1.Config)) (*Config, error) {
	cfg, err := c.provider.PatchV1Alpha1(func(raw *v1alpha1.Config) error {
		change(raw)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return stamp(cfg, "")
}

// StampVariable holds a digest of the whole config in the environment of the control-plane pods. Talos restarts them on
// many changes that do not name them. With the stamp it does so on every change, and each pod shows which config it has.
const StampVariable = "KUBETIER_CONFIG"

func stamp(cfg config.Provider, salt string) (*Config, error) {
	with := func(value string) (*Config, error) {
		stamped, err := cfg.PatchV1Alpha1(func(raw *v1alpha1.Config) error {
			cluster := raw.ClusterConfig
			for _, env := range []*v1alpha1.Env{&cluster.APIServerConfig.EnvConfig, &cluster.ControllerManagerConfig.EnvConfig, &cluster.SchedulerConfig.EnvConfig} {
				if *env == nil {
					*env = v1alpha1.Env{}
				}
				(*env)[StampVariable] = value
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		return wrap(stamped)
	}
	blank, err := with(salt)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(blank.Text))
	return with(fmt.Sprintf("sha256-%x", digest[:8]))
}

// Stamp returns the value of StampVariable.
func (c *Config) Stamp() string { return c.provider.Cluster().APIServer().Env()[StampVariable] }

// Restamped returns the same config under another stamp. An edit by hand keeps the stamp, so undoing it takes this detour.
func (c *Config) Restamped() (*Config, error) { return stamp(c.provider, "detour") }

// Pods returns the names of the control-plane pods that the config runs.
func (c *Config) Pods() []string {
	pods, parts := []string{"kube-apiserver"}, c.provider.Machine().Controlplane()
	if !parts.ControllerManager().Disabled() {
		pods = append(pods, "kube-controller-manager")
	}
	if !parts.Scheduler().Disabled() {
		pods = append(pods, "kube-scheduler")
	}
	return pods
}

// KubernetesVersion returns the version of the API server.
func (c *Config) KubernetesVersion() string {
	return imageVersion(c.provider.Cluster().APIServer().Image())
}

// KubeProxyImage returns kube-proxy's image, or "" if the cluster runs none.
func (c *Config) KubeProxyImage() string {
	if proxy := c.provider.Cluster().Proxy(); proxy.Enabled() {
		return proxy.Image()
	}
	return ""
}

// WithClientsOf returns the config with the other's kubelet, controller manager and scheduler. KubePrism may send them to
// any API server, and none may be newer than the one it talks to.
func (c *Config) WithClientsOf(other *Config) (*Config, error) {
	return c.edit(func(raw *v1alpha1.Config) {
		raw.MachineConfig.MachineKubelet.KubeletImage = other.provider.Machine().Kubelet().Image()
		raw.ClusterConfig.ControllerManagerConfig.ContainerImage = other.provider.Cluster().ControllerManager().Image()
		raw.ClusterConfig.SchedulerConfig.ContainerImage = other.provider.Cluster().Scheduler().Image()
	})
}

// ChangesKubelet reports whether the kubelet's settings differ, for which Talos restarts it.
func (c *Config) ChangesKubelet(from *Config) bool {
	return !reflect.DeepEqual(c.provider.RawV1Alpha1().MachineConfig.MachineKubelet, from.provider.RawV1Alpha1().MachineConfig.MachineKubelet)
}

// Withdrawn returns the config of a node that stays in etcd but serves nobody. Talos cannot turn the API server off, so
// it is moved to the loopback address: the old process then stops gracefully, and the load balancer lets go of it.
func (c *Config) Withdrawn() (*Config, error) {
	return c.edit(func(raw *v1alpha1.Config) {
		server := raw.ClusterConfig.APIServerConfig
		if server.ExtraArgsConfig == nil {
			server.ExtraArgsConfig = map[string]string{}
		}
		server.ExtraArgsConfig["bind-address"] = "127.0.0.1"
		server.ExtraArgsConfig["endpoint-reconciler-type"] = "none"
		raw.MachineConfig.MachineControlPlane = &v1alpha1.MachineControlPlaneConfig{
			MachineControllerManager: &v1alpha1.MachineControllerManagerConfig{MachineControllerManagerDisabled: new(true)},
			MachineScheduler:         &v1alpha1.MachineSchedulerConfig{MachineSchedulerDisabled: new(true)},
		}
	})
}

// IsWithdrawn reports whether the config is one that Withdrawn made.
func (c *Config) IsWithdrawn() bool {
	return c.provider.Cluster().APIServer().ExtraArgs()["bind-address"] == "127.0.0.1"
}

// Names reports whether the config adds a name or an address to the Talos API's certificate.
func (c *Config) Names(san string) bool {
	return slices.Contains(c.provider.Machine().Security().CertSANs(), san)
}
