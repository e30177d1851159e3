// Package kube makes the Kubernetes API calls that adding, changing and removing nodes needs.
//
// It uses client-go's REST client and the types of k8s.io/api. It does not use client-go's typed clients, because each
// of them links every API group into the plugin, and they offer no way to turn retries off.
package kube

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// Port is the Kubernetes API's port.
const Port = 6443

const (
	// clientName is the user agent, and the field manager in server-side apply.
	clientName     = "kubetier"
	dialTimeout    = 5 * time.Second
	requestTimeout = 15 * time.Second
)

// Client talks to one address of a Kubernetes API. It keeps no connection between calls, so it needs no closing.
type Client struct {
	server *url.URL
	// serverErr is returned by every call if the server's URL does not parse.
	serverErr error
	tls       *tls.Config
	http      *http.Client
}

// New returns a client for a server URL.
func New(server string, config *tls.Config) *Client {
	// The transport that client-go would build stays in a global cache, shares connections, and ignores ALL_PROXY.
	client := &Client{tls: config, http: &http.Client{Timeout: requestTimeout, Transport: &http.Transport{
		TLSClientConfig: config,
		DialContext:     dial,
		// API servers come and go behind the load balancer, and a kept connection would stay with one that is leaving.
		DisableKeepAlives: true,
	}}}
	if client.server, client.serverErr = url.Parse(server); client.serverErr != nil {
		client.server = &url.URL{}
	}
	return client
}

// request starts a request with no client-side rate limit and no retries. Callers repeat a call under their own
// deadline and show the user why it failed, which a wait for Retry-After would hide.
func (c *Client) request(method string) *rest.Request {
	return rest.NewRequestWithClient(c.server, "", rest.ClientContentConfig{ContentType: runtime.ContentTypeJSON}, c.http).
		Verb(method).
		SetHeader("User-Agent", clientName).
		MaxRetries(0).
		Timeout(0) // The HTTP client enforces requestTimeout, so the server is not asked to.
}

// do sends a request and returns the response's body. The error is a *StatusError only if the API server answered.
func (c *Client) do(ctx context.Context, request *rest.Request) ([]byte, error) {
	if c.serverErr != nil {
		return nil, c.serverErr
	}
	// Unlike Do, DoRaw logs neither warnings nor broken responses. Pulumi shows users all that a plugin writes to stderr.
	body, err := request.DoRaw(ctx)
	// A dial error names the address already, so the URL is kept only for a timeout.
	if wrapped, ok := errors.AsType[*url.Error](err); ok && !wrapped.Timeout() {
		return nil, wrapped.Err
	}
	return body, asStatusError(err, body)
}

// read sends a request and decodes the response.
func (c *Client) read(ctx context.Context, request *rest.Request, into any) error {
	body, err := c.do(ctx, request)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// write sends a request with a JSON body, and discards the response.
func (c *Client) write(ctx context.Context, request *rest.Request, contentType string, body any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	_, err = c.do(ctx, request.SetHeader("Content-Type", contentType).Body(encoded))
	return err
}

// fields is an object in a patch. Patches are not built from API types, which cannot hold the null that removes a field.
type fields = map[string]any
