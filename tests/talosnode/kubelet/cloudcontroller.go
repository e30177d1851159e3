package kubelet

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/staticpod"
)

// noteCloudController picks out the one pod from the API server that really runs.
func (k *Kubelet) noteCloudController(pods []corev1.Pod) {
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
		name, _ := container.Reference(pod.Spec.Containers[0].Image)
		return name == container.CloudController && pod.DeletionTimestamp == nil && pod.Annotations[corev1.MirrorPodAnnotationKey] == ""
	})
	if i < 0 {
		k.cloudController.Set(corev1.Pod{})
	} else {
		k.cloudController.Set(*pods[i].DeepCopy())
	}
}

func (k *Kubelet) runCloudController(ctx context.Context) {
	loop.Follow(ctx, &k.cloudController, func(pod corev1.Pod) string { return string(pod.UID) }, func(ctx context.Context, bound corev1.Pod) {
		pod := bound.DeepCopy()
		if pod.UID != "" && loop.Retry(ctx, "pod "+pod.Name, 2*time.Second, func() error { return k.projectToken(ctx, pod) }) {
			staticpod.Host{Disk: k.Disk, Tools: k.Tools, Nodename: k.Nodename, NodeIP: k.NodeIP}.RunBound(ctx, pod)
		}
	})
}

// projectToken fills the volume that the ServiceAccount admission plugin adds (pkg/volume/projected in Kubernetes).
// The token is bound to the pod. It is never renewed, so it is asked for to last a week.
func (k *Kubelet) projectToken(ctx context.Context, pod *corev1.Pod) error {
	i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Projected != nil })
	if i < 0 {
		return nil
	}
	var answer struct {
		Status struct {
			Token string `json:"token"`
		} `json:"status"`
	}
	err := k.client.Do(ctx, http.MethodPost, "/api/v1/namespaces/"+pod.Namespace+"/serviceaccounts/"+pod.Spec.ServiceAccountName+"/token", kube.Object{
		"spec": kube.Object{
			"expirationSeconds": 7 * 24 * 3600,
			"boundObjectRef":    kube.Object{"apiVersion": "v1", "kind": "Pod", "name": pod.Name, "uid": pod.UID},
		},
	}, &answer)
	if err != nil {
		return err
	}
	dir := "/var/lib/kubelet/pods/" + string(pod.UID) + "/account"
	err = errors.Join(
		k.Disk.Write(dir+"/token", []byte(answer.Status.Token), 0o644, 0),
		k.Disk.Write(dir+"/ca.crt", k.CAs, 0o644, 0),
		k.Disk.Write(dir+"/namespace", []byte(pod.Namespace), 0o644, 0))
	if err == nil {
		pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}}
	}
	return err
}
