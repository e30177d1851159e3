// Package kube is a small Kubernetes client for the few calls that bringing nodes in and out needs.
// It honours the proxy variables.
package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// Port is the Kubernetes API's port.
const Port = 6443

const requestTimeout = 15 * time.Second

// Client talks to one address of a Kubernetes API.
type Client struct {
	server string
	tls    *tls.Config
	http   *http.Client
}

// New returns a client for a server URL.
func New(server string, config *tls.Config) *Client {
	return &Client{server: server, tls: config, http: &http.Client{Timeout: requestTimeout, Transport: &http.Transport{
		TLSClientConfig: config,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout/3)
			defer cancel()
			conn, err := proxy.Dial(ctx, address)
			return conn, ExplainDial(address, err)
		},
		// Servers come and go behind the load balancer, and a kept connection would stay with one that is leaving.
		DisableKeepAlives: true,
	}}}
}

// StatusError is an answer from the API server other than success.
type StatusError struct {
	Code    int
	Message string
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s (HTTP %d)", e.Message, e.Code) }

// HasStatus reports whether the API server answered with the given HTTP status.
func HasStatus(err error, code int) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Code == code
}

func ignoreMissing(err error) error {
	if HasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// object is a JSON object.
type object = map[string]any

const (
	plainJSON      = "application/json"
	mergePatch     = "application/merge-patch+json"
	strategicPatch = "application/strategic-merge-patch+json"
	applyPatch     = "application/apply-patch+yaml"
)

func (c *Client) do(ctx context.Context, method, path, contentType string, body any) ([]byte, error) {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", "kubetier")
	response, err := c.http.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok && !wrapped.Timeout() {
		return nil, wrapped.Err
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = &StatusError{response.StatusCode, explain(answer)}
	}
	return answer, err
}

// explain picks the reason out of a Status object or a health report.
func explain(answer []byte) string {
	var status struct {
		Message string
		Details struct{ Causes []struct{ Message string } }
	}
	if json.Unmarshal(answer, &status) == nil && status.Message != "" {
		for _, cause := range status.Details.Causes {
			status.Message += " " + cause.Message
		}
		return status.Message
	}
	var failed []string
	for line := range strings.Lines(string(answer)) {
		if check, ok := strings.CutPrefix(line, "[-]"); ok {
			name, _, _ := strings.Cut(check, " ")
			failed = append(failed, name)
		}
	}
	if len(failed) > 0 {
		return "failing checks: " + strings.Join(failed, ", ")
	}
	return strings.TrimSpace(string(answer[:min(len(answer), 200)]))
}

func (c *Client) get(ctx context.Context, path string, into any) error {
	answer, err := c.do(ctx, http.MethodGet, path, plainJSON, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

// Ready returns nil if the API server passes its readiness checks, which include etcd.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.do(ctx, http.MethodGet, "/readyz", plainJSON, nil)
	return err
}

// ClusterUID returns the UID of kube-system, which is made once and so identifies the data behind a server.
func (c *Client) ClusterUID(ctx context.Context) (string, error) {
	var namespace struct{ Metadata Metadata }
	err := c.get(ctx, "/api/v1/namespaces/kube-system", &namespace)
	return namespace.Metadata.UID, err
}

// SetKubeProxyImage updates kube-proxy, if the cluster has it. Talos creates its manifests but never updates them.
func (c *Client) SetKubeProxyImage(ctx context.Context, image string) error {
	_, err := c.do(ctx, http.MethodPatch, "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy", strategicPatch,
		object{"spec": object{"template": object{"spec": object{"containers": []object{{"name": "kube-proxy", "image": image}}}}}})
	return ignoreMissing(err)
}

// NodeAdminGroup is the group that may label, drain and delete Nodes, and do nothing else.
const NodeAdminGroup = "kubetier:node-admins"

// GrantNodeAdmin creates or repairs the role and the binding of NodeAdminGroup.
func (c *Client) GrantNodeAdmin(ctx context.Context) error {
	const group = "rbac.authorization.k8s.io"
	core := []string{""}
	apply := func(kind string, body object) error {
		body["apiVersion"], body["kind"], body["metadata"] = group+"/v1", kind, object{"name": NodeAdminGroup}
		_, err := c.do(ctx, http.MethodPatch,
			"/apis/"+group+"/v1/"+strings.ToLower(kind)+"s/"+NodeAdminGroup+"?fieldManager=kubetier&force=true", applyPatch, body)
		return err
	}
	return errors.Join(
		apply("ClusterRole", object{"rules": []object{
			{"apiGroups": core, "resources": []string{"nodes"}, "verbs": []string{"get", "list", "patch", "delete"}},
			{"apiGroups": core, "resources": []string{"pods"}, "verbs": []string{"list"}},
			{"apiGroups": core, "resources": []string{"pods/eviction"}, "verbs": []string{"create"}},
		}}),
		apply("ClusterRoleBinding", object{
			"roleRef":  object{"apiGroup": group, "kind": "ClusterRole", "name": NodeAdminGroup},
			"subjects": []object{{"apiGroup": group, "kind": "Group", "name": NodeAdminGroup}},
		}))
}
