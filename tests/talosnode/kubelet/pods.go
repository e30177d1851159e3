package kubelet

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/controlplane"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/staticpod"
)

// cniDir is where Talos's /etc/cni lasts over a reboot.
const cniDir = "/var/system/overlays/etc-cni-diff/net.d"

func podsOn(nodename string) string  { return "/api/v1/pods?fieldSelector=spec.nodeName%3D" + nodename }
func podsIn(namespace string) string { return "/api/v1/namespaces/" + namespace + "/pods" }
func podPath(pod *corev1.Pod) string { return podsIn(pod.Namespace) + "/" + pod.Name }

func (k *Kubelet) reportPods(ctx context.Context) {
	console := loop.Complainer{Name: "kubelet pods"}
	changes := k.client.Changes(ctx, podsOn(k.Nodename))
	for live := true; live; live = loop.Sleep(ctx, 500*time.Millisecond) {
		static, staticChanged := k.Static.Watch()
		_, network := k.network.Watch()
		var retry <-chan time.Time
		err := k.syncPods(ctx, static)
		if err != nil {
			retry = time.After(3 * time.Second)
		}
		console.Report(err)
		select {
		case <-ctx.Done():
		case <-changes:
		case <-staticChanged:
		case <-network:
		case <-retry:
		}
	}
}

func (k *Kubelet) syncPods(ctx context.Context, static staticpod.Pods) error {
	var list corev1.PodList
	if err := k.client.Get(ctx, podsOn(k.Nodename), &list); err != nil {
		return err
	}
	k.noteCloudController(list.Items)
	unmirrored := maps.Clone(static)
	var problems error
	for i := range list.Items {
		pod := &list.Items[i]
		key := pod.Namespace + "/" + pod.Name
		hash, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		delete(unmirrored, key)
		var err error
		switch {
		case pod.DeletionTimestamp != nil, isMirror && (static[key] == nil || string(static[key].UID) != hash):
			err = k.client.Do(ctx, http.MethodDelete, podPath(pod), kube.Object{"gracePeriodSeconds": 0, "preconditions": kube.Object{"uid": pod.UID}}, nil)
		case isMirror:
			err = k.setStatus(ctx, pod, static[key].Status)
		default:
			err = k.pretendToRun(ctx, pod, list.Items)
		}
		if !apierrors.IsNotFound(err) {
			problems = errors.Join(problems, err)
		}
	}
	for _, pod := range unmirrored {
		problems = errors.Join(problems, k.client.Do(ctx, http.MethodPost, podsIn(pod.Namespace), k.mirror(pod), nil))
	}
	return problems
}

// mirror follows pkg/kubelet/pod/mirror_client.go in Kubernetes. Admission may refuse it; the static pod runs anyway.
func (k *Kubelet) mirror(static *corev1.Pod) *corev1.Pod {
	owner := k.owner()
	owner.Controller = new(true)
	annotations := map[string]string{
		corev1.MirrorPodAnnotationKey: string(static.UID), "kubernetes.io/config.hash": string(static.UID), "kubernetes.io/config.source": "http",
	}
	maps.Copy(annotations, static.Annotations)
	pod := &corev1.Pod{Spec: *static.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Name: static.Name, Namespace: static.Namespace, Labels: static.Labels, Annotations: annotations, OwnerReferences: []metav1.OwnerReference{owner},
	}}
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
	return pod
}

func (k *Kubelet) pretendToRun(ctx context.Context, pod *corev1.Pod, neighbours []corev1.Pod) error {
	if pod.Namespace == metav1.NamespaceSystem && pod.Labels["k8s-app"] == controlplane.FlannelApp && !k.network.Get() {
		if err := k.Disk.Write(cniDir+"/10-flannel.conflist", nil, 0o644, 0); err != nil {
			return err
		}
		k.network.Set(true)
	}
	isReady := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if isReady || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || !pod.Spec.HostNetwork && !k.network.Get() {
		return nil
	}
	now := metav1.Now()
	status := corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now, HostIP: k.NodeIP, PodIP: pod.Status.PodIP}
	if pod.Spec.HostNetwork {
		status.PodIP = k.NodeIP
	} else if status.PodIP == "" {
		status.PodIP = freeAddress(k.Node.Get().Spec.PodCIDR, neighbours)
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return k.setStatus(ctx, pod, status)
}

func freeAddress(cidr string, pods []corev1.Pod) string {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil {
		return ""
	}
	for addr := prefix.Addr().Next().Next(); prefix.Contains(addr); addr = addr.Next() {
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.PodIP == addr.String() }) {
			return addr.String()
		}
	}
	return ""
}

func (k *Kubelet) setStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	status.QOSClass = pod.Status.QOSClass
	if status.Phase == pod.Status.Phase && equality.Semantic.DeepEqual(status.ContainerStatuses, pod.Status.ContainerStatuses) &&
		equality.Semantic.DeepEqual(status.Conditions, pod.Status.Conditions) {
		return nil
	}
	pod.Status = status
	return k.client.Do(ctx, http.MethodPut, podPath(pod)+"/status", pod, nil)
}

// Drain evicts the node's pods, but for mirror, DaemonSet and unowned ones. Talos waits out disruption
// budgets for five minutes and then goes on regardless (Drain in pkg/kubernetes/kubernetes.go).
func Drain(ctx context.Context, client *kube.Client, nodename string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	loop.Retry(ctx, "drain", 2*time.Second, func() error {
		var list corev1.PodList
		problems := client.Get(ctx, podsOn(nodename), &list)
		for _, pod := range list.Items {
			if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind != "DaemonSet" && owner.Kind != "Node" {
				eviction := kube.Object{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": kube.Object{"name": pod.Name}}
				problems = errors.Join(problems, errors.New("waiting for "+pod.Name), client.Do(ctx, http.MethodPost, podPath(&pod)+"/eviction", eviction, nil))
			}
		}
		return problems
	})
}
