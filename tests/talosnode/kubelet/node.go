package kubelet

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
)

const (
	nodesPath = "/api/v1/nodes"
	heartbeat = 10 * time.Second
)

// register follows pkg/kubelet/kubelet_node_status.go in Kubernetes: labels and taints reach a new Node only.
func (k *Kubelet) register(ctx context.Context) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:        k.Nodename,
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
			Labels: map[string]string{
				corev1.LabelHostname: k.Nodename, corev1.LabelOSStable: "linux", corev1.LabelArchStable: k.Arch,
				"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": k.Arch,
			},
		},
		Spec: corev1.NodeSpec{ProviderID: k.ProviderID, Taints: slices.Clone(k.Taints)},
	}
	maps.Copy(node.Labels, k.Labels)
	if k.ExternalCloud {
		node.Annotations["alpha.kubernetes.io/provided-node-ip"] = k.NodeIP
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
			Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule,
		})
	}
	k.describe(&node.Status)
	err := k.client.Do(ctx, http.MethodPost, nodesPath, node, node)
	if apierrors.IsAlreadyExists(err) {
		node = &corev1.Node{}
		err = k.client.Get(ctx, nodesPath+"/"+k.Nodename, node)
	}
	if err == nil {
		k.Node.Set(node)
	}
	return err
}

// describe writes the kubelet's part of a Node's status, and reports whether that changed it.
func (k *Kubelet) describe(status *corev1.NodeStatus) bool {
	info := corev1.NodeSystemInfo{
		Architecture: k.Arch, OperatingSystem: "linux", OSImage: "Talos (" + k.TalosVersion + ")",
		KubeletVersion: k.Version, ContainerRuntimeVersion: "lab://stand-in",
	}
	changed := status.NodeInfo != info
	status.NodeInfo = info
	status.DaemonEndpoints.KubeletEndpoint.Port = 10250
	status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("20Gi"), corev1.ResourcePods: *resource.NewQuantity(k.MaxPods, resource.DecimalSI),
	}
	status.Allocatable = status.Capacity
	// With a cloud controller, the addresses are its to set.
	if !k.ExternalCloud || len(status.Addresses) == 0 {
		status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: k.NodeIP}, {Type: corev1.NodeHostName, Address: k.Nodename}}
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}
	if !k.network.Get() {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "KubeletNotReady", "container runtime network not ready: cni plugin not initialized"
	}
	for _, wanted := range []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		ready,
	} {
		wanted.LastHeartbeatTime, wanted.LastTransitionTime = metav1.Now(), metav1.Now()
		i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == wanted.Type })
		if i < 0 {
			status.Conditions, changed = append(status.Conditions, wanted), true
		} else if status.Conditions[i].Status != wanted.Status {
			status.Conditions[i], changed = wanted, true
		}
	}
	return changed
}

func (k *Kubelet) reportNode(ctx context.Context) {
	console := loop.Complainer{Name: "kubelet node status"}
	path := nodesPath + "/" + k.Nodename
	changes := k.client.Changes(ctx, nodesPath+"?fieldSelector=metadata.name%3D"+k.Nodename)
	for {
		_, network := k.network.Watch()
		node := &corev1.Node{}
		err := k.client.Get(ctx, path, node)
		if err == nil && k.describe(&node.Status) {
			err = k.client.Do(ctx, http.MethodPut, path+"/status", node, node)
		}
		pause := 2 * time.Second
		if err == nil {
			k.Node.Set(node)
			pause = time.Minute
		}
		if !apierrors.IsConflict(err) && ctx.Err() == nil {
			console.Report(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-network:
		case <-time.After(pause):
		}
	}
}

func (k *Kubelet) renewLease(ctx context.Context) {
	const path = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
	for live := true; live; live = loop.Sleep(ctx, heartbeat) {
		loop.Retry(ctx, "kubelet lease", 2*time.Second, func() error {
			lease := kube.Object{
				"metadata": metav1.ObjectMeta{Name: k.Nodename, OwnerReferences: []metav1.OwnerReference{k.owner()}},
				"spec":     kube.Object{"holderIdentity": k.Nodename, "leaseDurationSeconds": 40, "renewTime": metav1.NowMicro()},
			}
			err := k.client.Do(ctx, http.MethodPatch, path+"/"+k.Nodename, kube.Object{"spec": lease["spec"]}, nil)
			if apierrors.IsNotFound(err) {
				err = k.client.Do(ctx, http.MethodPost, path, lease, nil)
			}
			return err
		})
	}
}

func (k *Kubelet) owner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: k.Nodename, UID: k.Node.Get().UID}
}

// IsReady reports whether a Node, which may be nil, is Ready.
func IsReady(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
