package staticpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
)

// The kubelet restarts a container at once, then after 10 s, doubling up to five minutes. The lab stops doubling early.
var restartDelays = []time.Duration{time.Second, 10 * time.Second, 10 * time.Second, 20 * time.Second}

// worker runs one version of one pod.
type worker struct {
	host    Host
	pod     *corev1.Pod
	publish func(*corev1.Pod)
	volumes map[string]string
	mu      sync.Mutex
}

func (w *worker) run(ctx context.Context) {
	now := metav1.Now().Rfc3339Copy()
	w.pod.Status = corev1.PodStatus{StartTime: &now, HostIP: w.host.NodeIP, PodIP: w.host.NodeIP}
	w.pod.Status.InitContainerStatuses = waiting(w.pod.Spec.InitContainers)
	w.pod.Status.ContainerStatuses = waiting(w.pod.Spec.Containers)
	w.change(func() {})
	var running sync.WaitGroup
	defer func() {
		running.Wait()
		<-ctx.Done()
		if err := w.host.Disk.RemoveAll(podDir(w.pod)); err != nil {
			log.Printf("pod %s: %v", w.pod.Name, err)
		}
	}()
	if !loop.Retry(ctx, "pod "+w.pod.Name, 5*time.Second, func() (err error) {
		if !w.pod.Spec.HostNetwork {
			return errors.New("the lab has no pod network: only hostNetwork pods start")
		}
		w.volumes, err = w.host.prepareVolumes(w.pod)
		return err
	}) {
		return
	}
	policy := cmp.Or(w.pod.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	for i, c := range w.pod.Spec.InitContainers {
		status := &w.pod.Status.InitContainerStatuses[i]
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			running.Go(func() { w.keep(ctx, c, status, true, true) })
		} else if !w.keep(ctx, c, status, false, policy != corev1.RestartPolicyNever) {
			return
		}
	}
	for i, c := range w.pod.Spec.Containers {
		running.Go(func() {
			w.keep(ctx, c, &w.pod.Status.ContainerStatuses[i], policy == corev1.RestartPolicyAlways, policy != corev1.RestartPolicyNever)
		})
	}
}

// keep runs a container, again after a success or a failure as told, and reports whether it ended in success.
func (w *worker) keep(ctx context.Context, c corev1.Container, status *corev1.ContainerStatus, afterSuccess, afterFailure bool) bool {
	console := loop.Complainer{Name: "pod " + w.pod.Name + ", container " + c.Name}
	for failures := 0; ; failures++ {
		started := time.Now()
		err := w.runOnce(ctx, c, status)
		if ctx.Err() != nil {
			return false
		}
		console.Report(err)
		if err == nil && !afterSuccess || err != nil && !afterFailure {
			ended := &corev1.ContainerStateTerminated{Reason: "Completed"}
			if err != nil {
				ended = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}
			}
			w.change(func() { status.State, status.Ready = corev1.ContainerState{Terminated: ended}, err == nil })
			return err == nil
		}
		w.change(func() {
			status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: fmt.Sprint(err)}}
			status.Ready = false
			status.RestartCount++
		})
		if time.Since(started) > 10*time.Minute {
			failures = 0
		}
		if !loop.Sleep(ctx, restartDelays[min(failures, len(restartDelays)-1)]) {
			return false
		}
	}
}

func (w *worker) runOnce(ctx context.Context, c corev1.Container, status *corev1.ContainerStatus) error {
	spec, err := w.host.containerSpec(w.pod, c, w.volumes)
	if err != nil {
		return err
	}
	if w.host.Hold != nil {
		w.host.Hold(ctx, w.pod)
	}
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	log.Printf("pod %s: starting %s", w.pod.Name, c.Name)
	w.change(func() {
		status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now().Rfc3339Copy()}}
	})
	probes := loop.Go(ctx, func(ctx context.Context) {
		prober{w.host.NodeIP, c, spec}.run(ctx, func(ready bool) {
			if ready != status.Ready {
				w.change(func() { status.Ready = ready })
			}
		}, kill)
	})
	defer probes.Stop()
	grace := time.Duration(corev1.DefaultTerminationGracePeriodSeconds) * time.Second
	if seconds := w.pod.Spec.TerminationGracePeriodSeconds; seconds != nil {
		grace = time.Duration(*seconds) * time.Second
	}
	return errors.Join(container.Run(ctx, spec, grace), context.Cause(ctx))
}

// change edits the status, works out the phase and the conditions, and publishes the pod.
func (w *worker) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit()
	status := &w.pod.Status
	status.Phase = corev1.PodRunning
	if slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil && c.RestartCount == 0 }) {
		status.Phase = corev1.PodPending
	}
	ready := corev1.ConditionTrue
	if slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready }) {
		ready = corev1.ConditionFalse
	}
	if len(status.Conditions) == 0 || status.Conditions[0].Status != ready {
		now := metav1.Now().Rfc3339Copy()
		status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
			{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: now},
		}
	}
	w.publish(w.pod.DeepCopy())
}

func waiting(containers []corev1.Container) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, c := range containers {
		statuses = append(statuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}},
		})
	}
	return statuses
}
