package controlplane

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/resources"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Renderer keeps the control plane's files and resources in step with the config.
type Renderer struct {
	Disk      *disk.Disk
	Resources *resources.Store

	issued, secrets, configs counter
}

// counter counts the changes of a value.
type counter struct {
	digest string
	count  int
}

func (c *counter) observe(digest string) string {
	if digest != c.digest {
		c.digest = digest
		c.count++
	}
	return strconv.Itoa(c.count)
}

// Render writes the files and returns the pods. Their annotations carry the versions of their inputs,
// so that a change of one restarts the pods that it restarts on Talos.
func (r *Renderer) Render(m spec.Machine) ([]*corev1.Pod, error) {
	versions := r.publish(m)
	if input := spec.Digest(secretsInput(m), m.Cluster().Etcd().CA(), m.Hostnames()); input != r.issued.digest {
		secrets, err := Secrets(m)
		if err != nil {
			return nil, err
		}
		if err := secrets.Write(r.Disk); err != nil {
			return nil, err
		}
		r.issued.observe(input)
	}
	configs, configsErr := Configs(m)
	pods, podsErr := Pods(m)
	if err := errors.Join(configsErr, podsErr, configs.Write(r.Disk)); err != nil {
		return nil, err
	}
	for name, pod := range pods {
		pod.Annotations[constants.AnnotationStaticPodSecretsVersion] = r.secrets.observe(secretsInput(m))
		pod.Annotations[constants.AnnotationStaticPodConfigVersion] = versions[name]
	}
	// Talos's version of the files takes in the API server's image and all of the scheduler's config.
	pods[k8s.APIServerID].Annotations[constants.AnnotationStaticPodConfigFileVersion] = r.configs.observe(spec.Digest(configs, versions[k8s.SchedulerID]))
	return slices.Collect(maps.Values(pods)), nil
}

// publish fills the resources of control_plane.go, and returns their versions by pod.
func (r *Renderer) publish(m spec.Machine) map[string]string {
	c := m.Cluster()
	var cloud string
	if c.ExternalCloudProvider().Enabled() {
		cloud = "external"
	}
	admission := k8s.NewAdmissionControlConfig()
	for _, plugin := range c.APIServer().AdmissionControl() {
		admission.TypedSpec().Config = append(admission.TypedSpec().Config, k8s.AdmissionPluginSpec{Name: plugin.Name(), Configuration: plugin.Configuration()})
	}
	r.Resources.Put(admission)
	api, manager, scheduler := k8s.NewAPIServerConfig(), k8s.NewControllerManagerConfig(), k8s.NewSchedulerConfig()
	*api.TypedSpec() = k8s.APIServerConfigSpec{
		Image: c.APIServer().Image(), CloudProvider: cloud, ControlPlaneEndpoint: c.Endpoint().String(), EtcdServers: []string{localEtcd},
		LocalPort: c.LocalAPIServerPort(), ServiceCIDRs: c.Network().ServiceCIDRs(), AdvertisedAddress: "$(POD_IP)",
		ExtraArgs: c.APIServer().ExtraArgs(), ExtraVolumes: volumes(c.APIServer()),
		EnvironmentVariables: c.APIServer().Env(), Resources: limits(c.APIServer().Resources()),
	}
	*manager.TypedSpec() = k8s.ControllerManagerConfigSpec{
		Enabled: !m.Machine().Controlplane().ControllerManager().Disabled(), Image: c.ControllerManager().Image(), CloudProvider: cloud,
		PodCIDRs: c.Network().PodCIDRs(), ServiceCIDRs: c.Network().ServiceCIDRs(),
		ExtraArgs: c.ControllerManager().ExtraArgs(), ExtraVolumes: volumes(c.ControllerManager()),
		EnvironmentVariables: c.ControllerManager().Env(), Resources: limits(c.ControllerManager().Resources()),
	}
	*scheduler.TypedSpec() = k8s.SchedulerConfigSpec{
		Enabled: !m.Machine().Controlplane().Scheduler().Disabled(), Image: c.Scheduler().Image(), Config: c.Scheduler().Config(),
		ExtraArgs: c.Scheduler().ExtraArgs(), ExtraVolumes: volumes(c.Scheduler()),
		EnvironmentVariables: c.Scheduler().Env(), Resources: limits(c.Scheduler().Resources()),
	}
	return map[string]string{
		k8s.APIServerID: r.Resources.Put(api), k8s.ControllerManagerID: r.Resources.Put(manager), k8s.SchedulerID: r.Resources.Put(scheduler),
	}
}

func volumes(c component) []k8s.ExtraVolume {
	var all []k8s.ExtraVolume
	for _, v := range c.ExtraVolumes() {
		all = append(all, k8s.ExtraVolume{Name: v.Name(), HostPath: v.HostPath(), MountPath: v.MountPath(), ReadOnly: v.ReadOnly()})
	}
	return all
}

func limits(r config.Resources) k8s.Resources {
	return k8s.Resources{
		Requests: map[string]string{"cpu": r.CPURequests(), "memory": r.MemoryRequests()},
		Limits:   map[string]string{"cpu": r.CPULimits(), "memory": r.MemoryLimits()},
	}
}
