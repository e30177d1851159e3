package talosnode

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/etcd"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kubelet"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/staticpod"
)

func (n *node) publishPlatform() {
	metadata, version := runtime.NewPlatformMetadataSpec(runtime.NamespaceName, runtime.PlatformMetadataID), runtime.NewVersion()
	*metadata.TypedSpec() = runtime.PlatformMetadataSpec{
		Platform: "aws", Hostname: n.instance.Hostname, Region: n.instance.Region, Zone: n.instance.Zone,
		InstanceType: n.instance.InstanceType, InstanceID: n.instance.InstanceID, ProviderID: n.instance.ProviderID(),
	}
	version.TypedSpec().Version = n.Version
	n.resources.Put(metadata)
	n.resources.Put(version)
}

func (n *node) publishConfig(m spec.Machine) {
	kind := config.NewMachineType()
	kind.SetMachineType(m.Machine().Type())
	hostname := network.NewHostnameStatus(network.NamespaceName, network.HostnameID)
	_, fqdn := m.Hostname()
	hostname.TypedSpec().Hostname, hostname.TypedSpec().Domainname, _ = strings.Cut(fqdn, ".")
	nodename := k8s.NewNodename(k8s.NamespaceName, k8s.NodenameID)
	*nodename.TypedSpec() = k8s.NodenameSpec{
		Nodename: m.Nodename(), HostnameVersion: n.resources.Put(hostname), SkipNodeRegistration: m.Machine().Kubelet().SkipNodeRegistration(),
	}
	n.resources.Put(kind)
	n.resources.Put(nodename)
	n.resources.Put(config.NewMachineConfigWithID(m.Provider, config.ActiveID))
}

// services describes each of the machine's services as the etcd service describes itself.
func (n *node) services() map[string]etcd.Status {
	state := func(up bool) etcd.Status {
		if up {
			return etcd.Status{State: "Running", Healthy: true}
		}
		return etcd.Status{State: "Waiting"}
	}
	all := map[string]etcd.Status{"machined": state(true), "apid": state(n.identity.Get() != nil), "kubelet": state(n.kubeletUp.Get())}
	if status := n.etcd.Status.Get(); status.State != "" {
		all["etcd"], all["trustd"] = status, all["apid"]
	}
	return all
}

// publishStatus follows pkg/controllers/runtime/machine_status.go.
func (n *node) publishStatus(ctx context.Context) {
	booted := false
	for {
		stage, stageChanged := n.stage.Watch()
		pods, podsChanged := n.pods.Running.Watch()
		kubeNode, nodeChanged := n.kubeNode.Watch()
		_, etcdChanged := n.etcd.Status.Watch()
		_, identityChanged := n.identity.Watch()
		_, kubeletChanged := n.kubeletUp.Watch()
		status := runtime.NewMachineStatus()
		unmet := func(name string, reasons []string) {
			if len(reasons) > 0 {
				conditions := &status.TypedSpec().Status.UnmetConditions
				*conditions = append(*conditions, runtime.UnmetCondition{Name: name, Reason: strings.Join(reasons, ", ")})
			}
		}
		down := n.publishServices()
		unmet("services", down)
		unmet("staticPods", n.publishPods(pods))
		if !kubelet.IsReady(kubeNode) && !n.machine.Get().Machine().Kubelet().SkipNodeRegistration() {
			unmet("nodeReady", []string{"node is not ready"})
		}
		if booted = booted || len(down) == 0; booted && stage == runtime.MachineStageBooting {
			stage = runtime.MachineStageRunning
		}
		status.TypedSpec().Stage, status.TypedSpec().Status.Ready = stage, len(status.TypedSpec().Status.UnmetConditions) == 0
		n.resources.Put(status)
		select {
		case <-ctx.Done():
			return
		case <-stageChanged:
		case <-podsChanged:
		case <-nodeChanged:
		case <-etcdChanged:
		case <-identityChanged:
		case <-kubeletChanged:
		}
	}
}

func (n *node) publishServices() (problems []string) {
	var running []resource.Resource
	services := n.services()
	for _, id := range slices.Sorted(maps.Keys(services)) {
		if services[id].State == "Running" {
			service := v1alpha1.NewService(id)
			*service.TypedSpec() = v1alpha1.ServiceSpec{Running: true, Healthy: services[id].Healthy}
			running = append(running, service)
		}
		if !services[id].Healthy {
			problems = append(problems, id+" not healthy")
		}
	}
	n.resources.Replace(v1alpha1.NewService("").Metadata(), running)
	return problems
}

func (n *node) publishPods(pods staticpod.Pods) (problems []string) {
	var statuses []resource.Resource
	for _, id := range slices.Sorted(maps.Keys(pods)) {
		status := k8s.NewStaticPodStatus(k8s.NamespaceName, id)
		var err error
		status.TypedSpec().PodStatus, err = kuberuntime.DefaultUnstructuredConverter.ToUnstructured(&pods[id].Status)
		statuses = append(statuses, status)
		if err != nil || pods[id].Status.Conditions[0].Status != corev1.ConditionTrue {
			problems = append(problems, id+" not ready")
		}
	}
	n.resources.Replace(k8s.NewStaticPodStatus(k8s.NamespaceName, "").Metadata(), statuses)
	return problems
}
