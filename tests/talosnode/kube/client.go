// Package kube is the stand-in's Kubernetes client: JSON over HTTP, with paths spelled out.
// client-go would double the lab's build time for these few calls.
package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Object is a Kubernetes object, or a patch, without a Go type.
type Object = map[string]any

// Client calls one API endpoint under one identity. Refusals are *apierrors.StatusError.
type Client struct {
	endpoint, token string
	http            *http.Client
}

// New returns a client. The token may be empty.
func New(endpoint string, config *tls.Config, token string) *Client {
	return &Client{endpoint: endpoint, token: token, http: &http.Client{Transport: &http.Transport{
		TLSClientConfig: config, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: time.Minute,
		DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		// Pings find a connection whose far end has lost power.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 10 * time.Second},
	}}}
}

// Admin returns the client that Talos itself uses on a control-plane machine.
func Admin(m spec.Machine, endpoint string) (*Client, error) {
	pair, err := pki.Issue(m.Cluster().IssuingCA(), pki.Request{
		CommonName: constants.KubernetesTalosAdminCertCommonName, Organization: constants.KubernetesAdminCertOrganization, Client: true,
	})
	if err != nil {
		return nil, err
	}
	config, err := pki.TLS(pair, pki.KubernetesCAs(m))
	if err != nil {
		return nil, err
	}
	return New(endpoint, config, ""), nil
}

// Get reads path into out, which may be nil.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	return c.Do(ctx, http.MethodGet, path, nil, out)
}

// Do sends in and reads the answer into out; either may be nil. A PATCH is a strategic merge.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	body, err := c.open(ctx, method, path, in)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if out == nil {
		_, err = io.Copy(io.Discard, body)
		return err
	}
	return json.NewDecoder(body).Decode(out)
}

// Changes signals whenever the list at path, which must have a query, may have changed.
func (c *Client) Changes(ctx context.Context, path string) <-chan struct{} {
	changes := make(chan struct{}, 1)
	go func() {
		for live := true; live; live = loop.Sleep(ctx, 2*time.Second) {
			body, err := c.open(ctx, http.MethodGet, path+"&watch=true&resourceVersion=0", nil)
			if err != nil {
				continue
			}
			for events := json.NewDecoder(body); events.Decode(&struct{}{}) == nil; {
				select {
				case changes <- struct{}{}:
				default:
				}
			}
			_ = body.Close()
		}
	}()
	return changes
}

func (c *Client) open(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	var encoded bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&encoded).Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.endpoint+path, &encoded)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "talos")
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	status := metav1.Status{Code: int32(response.StatusCode), Message: fmt.Sprintf("%s %s: %s", method, path, response.Status)}
	_ = json.NewDecoder(response.Body).Decode(&status) // Not every refusal has a Status for its body.
	return nil, &apierrors.StatusError{ErrStatus: status}
}
