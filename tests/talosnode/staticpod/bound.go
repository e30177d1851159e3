package staticpod

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// RunBound runs a pod from the API server as it would a static one, until ctx ends. Its volumes must be host paths.
func (h Host) RunBound(ctx context.Context, pod *corev1.Pod) {
	(&worker{host: h, pod: pod, publish: func(*corev1.Pod) {}}).run(ctx)
}
