// Package staticpod is the half of the kubelet that runs static pods, on real programs.
package staticpod

import (
	"context"
	"log"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Host is the machine that pods run on.
type Host struct {
	Disk             *disk.Disk
	Tools            string
	Nodename, NodeIP string
	// KubeletMounts are the paths of machine.kubelet.extraMounts.
	KubeletMounts []string
	// Hold, if set, is called before each start of a container, and may delay it.
	Hold func(context.Context, *corev1.Pod)
}

// Pods maps "namespace/name" to a pod with its status. Neither changes once published.
type Pods map[string]*corev1.Pod

// Runner keeps a set of static pods running.
type Runner struct {
	// Running holds the pods that have been started and have not yet ended.
	Running loop.Value[Pods]

	slots map[string]*slot
	all   sync.WaitGroup
}

// slot is the newest worker of a name. Each waits for the one before it, as the kubelet's do.
type slot struct {
	uid   types.UID
	stop  context.CancelFunc
	ended chan struct{}
}

// Sync starts, replaces and stops pods, which end when ctx does. One invalid pod makes the
// kubelet ignore the whole list (pkg/kubelet/config/http.go), the control plane's pods included.
func (r *Runner) Sync(ctx context.Context, host Host, manifests []*corev1.Pod) error {
	wanted := Pods{}
	for _, manifest := range manifests {
		if err := Validate(manifest); err != nil {
			return err
		}
		pod := manifest.DeepCopy()
		pod.Name += "-" + host.Nodename
		pod.Spec.NodeName = host.Nodename
		pod.UID = types.UID(spec.Digest(pod))
		wanted[pod.Namespace+"/"+pod.Name] = pod
	}
	if r.slots == nil {
		r.slots = map[string]*slot{}
	}
	for key, old := range r.slots {
		if pod := wanted[key]; old.uid != "" && (pod == nil || pod.UID != old.uid) {
			log.Printf("pod %s: stopping", key)
			old.uid = ""
			old.stop()
		}
	}
	for key, pod := range wanted {
		if old := r.slots[key]; old == nil || old.uid == "" {
			r.slots[key] = r.start(ctx, host, key, pod, old)
		}
	}
	return nil
}

func (r *Runner) start(ctx context.Context, host Host, key string, pod *corev1.Pod, old *slot) *slot {
	ctx, stop := context.WithCancel(ctx)
	next := &slot{uid: pod.UID, stop: stop, ended: make(chan struct{})}
	publish := func(pod *corev1.Pod) {
		r.Running.Update(func(before Pods) Pods {
			after := Pods{}
			maps.Copy(after, before)
			if after[key] = pod; pod == nil {
				delete(after, key)
			}
			return after
		})
	}
	r.all.Go(func() {
		defer close(next.ended)
		if old != nil {
			<-old.ended
		}
		(&worker{host: host, pod: pod, publish: publish}).run(ctx)
		publish(nil)
	})
	return next
}

// Wait returns when every pod has ended.
func (r *Runner) Wait() { r.all.Wait() }
