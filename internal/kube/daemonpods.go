package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const deletionsAtOnce = 16

// ErrPodsNotCached passes by itself, once the API server has filled its cache of pods.
var ErrPodsNotCached = errors.New("the API server does not list pods yet")

// DeleteFinishedDaemonPods deletes the pods of DaemonSets that have stopped for good, so that they are made again. It tries
// all of them, and returns the first error.
//
// The DaemonSet controller does so itself, but only for a pod that finishes while its Node exists. When a Node of that name
// registers later, the controller of Kubernetes 1.34 counts the finished pod as present, and makes no other.
func (c *Client) DeleteFinishedDaemonPods(ctx context.Context) error {
	var list struct{ Items []Pod }
	// The selectors keep the pods of finished Jobs, of which there may be thousands, out of the answer.
	err := c.read(ctx, c.request(http.MethodGet).AbsPath("/api/v1/pods").
		Param("labelSelector", appsv1.DefaultDaemonSetUniqueLabelKey).Param("fieldSelector", "status.phase!="+string(corev1.PodRunning)), &list)
	if HasStatus(err, http.StatusTooManyRequests) {
		return fmt.Errorf("%w: %w", ErrPodsNotCached, err)
	} else if err != nil {
		return err
	}
	// Webhooks that hang can use up the caller's time. They seldom cover kube-system, whose pods they need in order to answer.
	var system, others []Pod
	for _, pod := range list.Items {
		switch {
		case !pod.ofDaemonSet() || !PodFinished(corev1.Pod(pod)):
		case pod.Namespace == metav1.NamespaceSystem:
			system = append(system, pod)
		default:
			others = append(others, pod)
		}
	}
	var group errgroup.Group
	group.SetLimit(deletionsAtOnce)
	for _, pod := range append(system, others...) {
		group.Go(func() error { return c.deletePod(ctx, pod) })
	}
	return group.Wait()
}

func (c *Client) deletePod(ctx context.Context, pod Pod) error {
	request := c.podRequest(http.MethodDelete, pod.Namespace, pod.Name)
	if err := ignoreNotFound(c.write(ctx, request, runtime.ContentTypeJSON, metav1.NewPreconditionDeleteOptions(string(pod.UID)))); err != nil {
		return fmt.Errorf("%s: %w", pod, err)
	}
	return nil
}

func (p Pod) ofDaemonSet() bool {
	owner := metav1.GetControllerOf(&p)
	return owner != nil && owner.Kind == "DaemonSet"
}
