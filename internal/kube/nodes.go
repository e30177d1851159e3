package kube

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// InstanceAnnotation holds the EC2 instance of a Node that we manage. No Node without it is ever changed or deleted,
// except to claim it for the machine that has its address, or to retire a worker that joined after a failed deployment.
const InstanceAnnotation = "kubetier/instance-id"

// Metadata is the part of an object's metadata that we read.
type Metadata struct {
	Name, Namespace, UID string
	Labels, Annotations  map[string]string
	CreationTimestamp    time.Time
	DeletionTimestamp    string
	OwnerReferences      []struct {
		Kind       string
		Controller bool
	}
}

// Node is the part of a Node that we read.
type Node struct {
	Metadata Metadata
	Spec     struct {
		Unschedulable bool
		Taints        []struct{ Key string }
	}
	Status struct {
		Addresses    []struct{ Type, Address string }
		Conditions   []struct{ Type, Status, Message string }
		NodeInfo     struct{ KubeletVersion string }
		VolumesInUse []string
	}
}

// InstanceID returns the instance that the Node was claimed for, or "".
func (n *Node) InstanceID() string { return n.Metadata.Annotations[InstanceAnnotation] }

// InternalIP returns the Node's first private address, or "".
func (n *Node) InternalIP() string {
	for _, address := range n.Status.Addresses {
		if address.Type == "InternalIP" {
			return address.Address
		}
	}
	return ""
}

// Readiness returns the status (True, False or Unknown) and the message of the Ready condition.
func (n *Node) Readiness() (status, message string) {
	for _, condition := range n.Status.Conditions {
		if condition.Type == "Ready" {
			return condition.Status, condition.Message
		}
	}
	return "Unknown", "the kubelet has not reported yet"
}

// Silent reports whether the kubelet has stopped reporting.
func (n *Node) Silent() bool {
	status, _ := n.Readiness()
	return status == "Unknown"
}

// AwaitsCloudController reports whether the Node takes no pods until a cloud controller has initialised it.
func (n *Node) AwaitsCloudController() bool {
	return slices.Contains(n.Spec.Taints, struct{ Key string }{"node.cloudprovider.kubernetes.io/uninitialized"})
}

// Nodes is a list of Nodes.
type Nodes []*Node

// At returns the Node whose kubelet reports from a private address, or nil. A dead machine's Node may have it too.
func (nodes Nodes) At(ip string) *Node {
	return nodes.find(func(n *Node) bool { return n.InternalIP() == ip && !n.Silent() })
}

// Of returns the Node that was claimed for an instance, or nil.
func (nodes Nodes) Of(instanceID string) *Node {
	return nodes.find(func(n *Node) bool { return instanceID != "" && n.InstanceID() == instanceID })
}

func (nodes Nodes) find(match func(*Node) bool) *Node {
	if i := slices.IndexFunc(nodes, match); i >= 0 {
		return nodes[i]
	}
	return nil
}

// Nodes lists the Nodes that match a label selector; "" matches all.
func (c *Client) Nodes(ctx context.Context, selector string) (Nodes, error) {
	var list struct{ Items Nodes }
	err := c.get(ctx, "/api/v1/nodes?labelSelector="+url.QueryEscape(selector), &list)
	return list.Items, err
}

// Node returns a Node by name, or nil if there is none.
func (c *Client) Node(ctx context.Context, name string) (*Node, error) {
	var node *Node
	err := c.get(ctx, nodePath(name), &node)
	return node, ignoreMissing(err)
}

// Mark sets annotations and labels on a Node. An empty annotation or a nil label is removed.
func (c *Client) Mark(ctx context.Context, name string, annotations map[string]string, labels map[string]*string) error {
	notes := object{}
	for key, value := range annotations {
		if notes[key] = value; value == "" {
			notes[key] = nil
		}
	}
	metadata := object{"annotations": notes}
	if len(labels) > 0 {
		metadata["labels"] = labels
	}
	_, err := c.do(ctx, http.MethodPatch, nodePath(name), mergePatch, object{"metadata": metadata})
	return err
}

// leavingAnnotation tells our cordon from an operator's, which is left alone.
const leavingAnnotation = "kubetier/leaving"

// Leaving reports whether Cordon has cordoned the Node.
func (n *Node) Leaving() bool { return n.Metadata.Annotations[leavingAnnotation] != "" }

// Cordon keeps new pods off a Node, or lets them on again.
func (c *Client) Cordon(ctx context.Context, name string, cordoned bool) error {
	mark := object{leavingAnnotation: nil}
	if cordoned {
		mark[leavingAnnotation] = "true"
	}
	patch := object{"metadata": object{"annotations": mark}, "spec": object{"unschedulable": cordoned}}
	_, err := c.do(ctx, http.MethodPatch, nodePath(name), mergePatch, patch)
	return ignoreMissing(err)
}

// DeleteNode deletes that very Node, and not a later one with its name.
func (c *Client) DeleteNode(ctx context.Context, node *Node) error {
	_, err := c.do(ctx, http.MethodDelete, nodePath(node.Metadata.Name), plainJSON, object{"preconditions": object{"uid": node.Metadata.UID}})
	if HasStatus(err, http.StatusConflict) {
		return nil
	}
	return ignoreMissing(err)
}

func nodePath(name string) string { return "/api/v1/nodes/" + url.PathEscape(name) }
