// Package kubeprism is the node-local balancer in front of the Kubernetes API.
package kubeprism

import (
	"cmp"
	"context"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Upstreams follows controllers/k8s/kubeprism_endpoints.go in Talos, nearest first. Talos would add the
// members that discovery finds; the lab has no discovery service, so a worker has the cluster endpoint alone.
func Upstreams(m spec.Machine) []string {
	endpoint := m.Cluster().Endpoint()
	remote := net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), "443"))
	if m.IsControlPlane() {
		return []string{net.JoinHostPort("127.0.0.1", strconv.Itoa(m.Cluster().LocalAPIServerPort())), remote}
	}
	return []string{remote}
}

// Serve passes each connection to the first upstream that accepts it, until ctx ends.
func Serve(ctx context.Context, port int, upstreams []string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		client, err := listener.Accept()
		if err != nil {
			_ = listener.Close()
			return err
		}
		go relay(ctx, client, upstreams)
	}
}

func relay(ctx context.Context, client net.Conn, upstreams []string) {
	defer func() { _ = client.Close() }()
	dialer := net.Dialer{Timeout: 3 * time.Second}
	for _, upstream := range upstreams {
		server, err := dialer.DialContext(ctx, "tcp", upstream)
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}
