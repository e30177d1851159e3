package kube

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// Evict makes one pass of a drain: it evicts the pods of a cordoned Node, as far as disruption budgets allow.
// It returns nil once they have gone and their volumes are unmounted, and otherwise an error that names what is left.
func (c *Client) Evict(ctx context.Context, name string) error {
	node, err := c.Node(ctx, name)
	if err != nil || node == nil {
		return err
	}
	pods, err := c.podsOn(ctx, name)
	if err != nil {
		return err
	}
	var left []string
	for _, pod := range pods {
		terminating := pod.DeletionTimestamp != nil
		// Only a kubelet finishes a deletion, so on a dead machine there is nothing more to wait for.
		if !needsEviction(pod) || terminating && node.Silent() {
			continue
		}
		reason := "it is stopping"
		if !terminating {
			if err := c.evictPod(ctx, pod); err != nil {
				reason = err.Error()
			}
		}
		left = append(left, fmt.Sprintf("%s: %s", pod, reason))
	}
	if len(left) > 0 {
		return fmt.Errorf("pods left: %s", strings.Join(left, "; "))
	}
	// The kubelet reports an unmount some seconds after the pod has gone. If the Node is deleted before that, Kubernetes
	// waits six minutes to detach the volume. A DaemonSet's pod never unmounts its volume, so then waiting is pointless.
	if inUse := node.Status.VolumesInUse; len(inUse) > 0 && !node.Silent() && !slices.ContainsFunc(pods, mountsPersistentVolume) {
		names := make([]string, len(inUse))
		for i, volume := range inUse {
			names[i] = string(volume)
		}
		return fmt.Errorf("volumes still mounted: %s", strings.Join(names, ", "))
	}
	return nil
}

func (c *Client) podsOn(ctx context.Context, node string) ([]Pod, error) {
	return c.pods(ctx, "/api/v1/pods", "spec.nodeName="+node)
}

func (c *Client) evictPod(ctx context.Context, pod Pod) error {
	eviction := policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet's pod may already be back, under the same name, on another node.
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	request := c.podRequest(http.MethodPost, pod.Namespace, pod.Name).SubResource("eviction")
	return ignoreNotFound(c.write(ctx, request, runtime.ContentTypeJSON, eviction))
}

func (c *Client) podRequest(method, namespace, name string) *rest.Request {
	return c.request(method).AbsPath("/api/v1").Namespace(namespace).Resource("pods").Name(name)
}

// needsEviction is false for a pod that could not move to another node: a DaemonSet's, a static one, or a finished one.
func needsEviction(pod Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return !pod.ofDaemonSet() && !static && !PodFinished(corev1.Pod(pod))
}

func mountsPersistentVolume(pod Pod) bool {
	return !PodFinished(corev1.Pod(pod)) && slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
	})
}
