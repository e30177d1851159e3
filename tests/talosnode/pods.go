package talosnode

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/controlplane"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kubelet"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/staticpod"
)

// pollDelay stands for the kubelet's poll of Talos's pod list, every 20 s: the old pods outlive a change of the config.
const pollDelay = 5 * time.Second

// runStaticPods starts and changes the control plane's pods only while the local etcd is healthy, and removes
// them when it is not running (pkg/controllers/k8s/control_plane_static_pod.go).
func (n *node) runStaticPods(ctx context.Context) {
	defer n.pods.Wait()
	renderer := controlplane.Renderer{Disk: n.disk, Resources: n.resources}
	renderErrors, podErrors := loop.Complainer{Name: "control plane"}, loop.Complainer{Name: "static pods"}
	var controlPlane []*corev1.Pod
	for {
		m, configChanged := n.machine.Watch()
		etcd, etcdChanged := n.etcd.Status.Watch()
		if m.IsControlPlane() {
			rendered, err := renderer.Render(m)
			if renderErrors.Report(err); etcd.State != "Running" {
				controlPlane = nil
			} else if etcd.Healthy && err == nil {
				controlPlane = rendered
			}
		}
		podErrors.Report(n.syncPods(ctx, m, controlPlane))
		select {
		case <-ctx.Done():
			return
		case <-configChanged:
		case <-etcdChanged:
			if controlPlane == nil {
				continue
			}
		}
		if !loop.Sleep(ctx, pollDelay) {
			return
		}
	}
}

func (n *node) syncPods(ctx context.Context, m spec.Machine, controlPlane []*corev1.Pod) error {
	settings, err := kubelet.NewSettings(m, n.Arch)
	if err != nil {
		return errors.New("waiting for the kubelet")
	}
	manifests, err := n.manifestFiles(m)
	if err != nil {
		return err
	}
	pods := slices.Clone(controlPlane)
	for _, manifest := range slices.Concat(m.Machine().Pods(), manifests) {
		pod, err := staticpod.Decode(manifest)
		if err != nil {
			return err
		}
		pods = append(pods, pod)
	}
	return n.pods.Sync(ctx, staticpod.Host{
		Disk: n.disk, Tools: n.Tools, Nodename: settings.Nodename, NodeIP: settings.NodeIP, KubeletMounts: settings.Mounts,
		Hold: func(ctx context.Context, pod *corev1.Pod) {
			// These two would crash until an API server answers. Waiting has the same end, and costs less.
			if app := pod.Labels["k8s-app"]; app == k8s.ControllerManagerID || app == k8s.SchedulerID {
				n.awaitKubernetes(ctx)
			}
		},
	}, pods)
}

// manifestFiles reads the pods that machine.files put in the kubelet's directory.
func (n *node) manifestFiles(m spec.Machine) ([]map[string]any, error) {
	if m.Machine().Kubelet().DisableManifestsDirectory() {
		return nil, nil
	}
	entries, _ := os.ReadDir(n.disk.Path(constants.ManifestsDirectory))
	manifests := make([]map[string]any, len(entries))
	for i, entry := range entries {
		data, err := n.disk.Read(path.Join(constants.ManifestsDirectory, entry.Name()))
		if err = errors.Join(err, yaml.Unmarshal(data, &manifests[i])); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}
