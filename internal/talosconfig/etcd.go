package talosconfig

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"github.com/kubetier/pulumi-kubetier/internal/link"
)

// StackedEtcd is the minor release of etcd in every supported Talos (DefaultEtcdVersion in its constants).
const StackedEtcd = "3.6"

const (
	initialCluster = "initial-cluster"
	// defaultQuotaMib is etcd's own, which Talos leaves alone.
	defaultQuotaMib = 2048
)

func (c *Config) etcdArgs() map[string]string { return c.provider.Cluster().Etcd().ExtraArgs() }

// IsLinked reports whether the machine's own etcd is a placeholder. No patch can give stacked etcd this argument.
func (c *Config) IsLinked() bool { return c.etcdArgs()["initial-cluster-state"] == "new" }

// ChangesLink reports whether the link's pod differs, which the kubelet then restarts.
func (c *Config) ChangesLink(from *Config) bool {
	pod := func(c *Config) []tree {
		return slices.DeleteFunc(slices.Clone(c.provider.Machine().Pods()), func(pod tree) bool { return at(pod, "metadata.name") != link.PodName })
	}
	return !reflect.DeepEqual(pod(c), pod(from))
}

// EtcdQuotaMib returns the size at which the machine's etcd refuses writes.
func (c *Config) EtcdQuotaMib() int {
	if bytes, err := strconv.Atoi(c.etcdArgs()["quota-backend-bytes"]); err == nil && bytes > 0 {
		return bytes >> 20
	}
	return defaultQuotaMib
}

// Joining returns the config of a machine that has been added to the given members already. Talos would look for them
// on control-plane nodes only. The stamp stays, so that taking the argument out again restarts nothing.
func (c *Config) Joining(members string) (*Config, error) {
	cfg, err := c.provider.PatchV1Alpha1(func(raw *v1alpha1.Config) error {
		args := maps.Clone(c.etcdArgs())
		args[initialCluster] = members
		raw.ClusterConfig.EtcdConfig.EtcdExtraArgs = args
		return nil
	})
	if err != nil {
		return nil, err
	}
	return wrap(cfg)
}

// ChangesEtcd reports whether etcd's settings differ. Talos takes those without a reboot, but uses them only after one.
// What Joining adds does not count, since etcd reads it only when it has no data.
func (c *Config) ChangesEtcd(from *Config) bool {
	settings := func(c *Config) v1alpha1.EtcdConfig {
		etcd := *c.provider.RawV1Alpha1().ClusterConfig.EtcdConfig
		etcd.EtcdExtraArgs = maps.Clone(c.etcdArgs())
		delete(etcd.EtcdExtraArgs, initialCluster)
		return etcd
	}
	return !reflect.DeepEqual(settings(c), settings(from))
}
