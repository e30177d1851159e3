package harness

import (
	"encoding/json"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// KubectlJSON runs kubectl with `-o json`, and decodes what it printed.
func KubectlJSON[T any](t *testing.T, s *Stack, args ...string) (object T) {
	t.Helper()
	if err := json.Unmarshal([]byte(s.Kubectl(append(args, "-o", "json")...)), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

// NodesByAddress returns the cluster's nodes, as kubectl sees them, by private address.
func NodesByAddress(t *testing.T, s *Stack) map[string]corev1.Node {
	t.Helper()
	nodes := map[string]corev1.Node{}
	for _, node := range KubectlJSON[corev1.NodeList](t, s, "get", "nodes").Items {
		for _, address := range node.Status.Addresses {
			if address.Type == corev1.NodeInternalIP {
				nodes[address.Address] = node
			}
		}
	}
	return nodes
}

// IsReady reports whether a Node's Ready condition is true.
func IsReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
