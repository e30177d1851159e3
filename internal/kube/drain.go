package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

type pod struct {
	Metadata Metadata
	Spec     struct{ Volumes []volume }
	Status   struct{ Phase string }
}

type volume struct{ PersistentVolumeClaim, Ephemeral *struct{} }

func (v volume) claimed() bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }

func (p pod) finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// holdsVolume reports whether a pod keeps a PersistentVolume mounted.
func (p pod) holdsVolume() bool {
	return !p.finished() && slices.ContainsFunc(p.Spec.Volumes, volume.claimed)
}

// staysWithNode reports whether a pod belongs to its node, so that evicting it would gain nothing.
func (p pod) staysWithNode() bool {
	for _, owner := range p.Metadata.OwnerReferences {
		if owner.Controller && owner.Kind == "DaemonSet" {
			return true
		}
	}
	_, mirror := p.Metadata.Annotations["kubernetes.io/config.mirror"]
	return mirror || p.finished()
}

// Evict makes one pass of a drain: it asks every pod on a cordoned Node to leave, as far as disruption budgets allow.
// It returns nil once they have gone and their volumes are unmounted, and otherwise an error that names what is left.
func (c *Client) Evict(ctx context.Context, name string) error {
	node, err := c.Node(ctx, name)
	if err != nil || node == nil {
		return err
	}
	var list struct{ Items []pod }
	if err := c.get(ctx, "/api/v1/pods?fieldSelector="+url.QueryEscape("spec.nodeName="+name), &list); err != nil {
		return err
	}
	var left []string
	for _, p := range list.Items {
		// Only a kubelet finishes a deletion, so on a dead machine there is nothing more to wait for.
		if p.staysWithNode() || p.Metadata.DeletionTimestamp != "" && node.Silent() {
			continue
		}
		reason := "it is stopping"
		if p.Metadata.DeletionTimestamp == "" {
			if err := c.evict(ctx, p.Metadata); err != nil {
				reason = err.Error()
			}
		}
		left = append(left, fmt.Sprintf("%s/%s: %s", p.Metadata.Namespace, p.Metadata.Name, reason))
	}
	if len(left) > 0 {
		return fmt.Errorf("pods left: %s", strings.Join(left, "; "))
	}
	// The kubelet reports an unmount some seconds after the pod has gone. If the Node is deleted before that, Kubernetes
	// waits six minutes to detach the volume. One that a DaemonSet's pod holds would never be reported.
	if inUse := node.Status.VolumesInUse; len(inUse) > 0 && !node.Silent() && !slices.ContainsFunc(list.Items, pod.holdsVolume) {
		return fmt.Errorf("volumes still mounted: %s", strings.Join(inUse, ", "))
	}
	return nil
}

func (c *Client) evict(ctx context.Context, pod Metadata) error {
	_, err := c.do(ctx, http.MethodPost, "/api/v1/namespaces/"+pod.Namespace+"/pods/"+pod.Name+"/eviction", plainJSON, object{
		"apiVersion": "policy/v1", "kind": "Eviction",
		"metadata": object{"name": pod.Name, "namespace": pod.Namespace},
		// A StatefulSet's pod may already be back, under the same name, on another node.
		"deleteOptions": object{"preconditions": object{"uid": pod.UID}},
	})
	return ignoreMissing(err)
}
