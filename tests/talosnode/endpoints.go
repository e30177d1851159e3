package talosnode

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// endpoints is where a machine looks for etcd and trustd. Talos's third source, the discovery service, is not in the lab.
type endpoints struct {
	// servers are the API servers' own addresses (pkg/controllers/k8s/endpoint.go).
	servers []netip.Addr
	// front is what the cluster endpoint resolves to, and its name (pkg/controllers/k8s/static_endpoint.go).
	front []string
}

func (e endpoints) all() []string { return slices.Concat(pki.Strings(e.servers), e.front) }

func (n *node) findEndpoints(ctx context.Context) {
	key := func(m spec.Machine) string { return spec.Digest(m.Cluster().Endpoint(), pki.KubernetesCAs(m)) }
	loop.Follow(ctx, &n.machine, key, func(ctx context.Context, m spec.Machine) {
		go loop.Retry(ctx, "cluster endpoint", 2*time.Second, func() error {
			host := m.Cluster().Endpoint().Hostname()
			addrs, err := net.DefaultResolver.LookupHost(ctx, host)
			if err == nil {
				n.endpoints.Update(func(e endpoints) endpoints { return endpoints{e.servers, slices.Compact(append(addrs, host))} })
			}
			return err
		})
		var client *kube.Client
		if m.IsControlPlane() {
			// Talos goes through the cluster endpoint here, not through KubePrism.
			client, _ = kube.Admin(m, m.Cluster().Endpoint().String()) // Rendering the control plane reports a bad CA.
		} else {
			client = await(ctx, &n.kubeletClient)
		}
		if client != nil {
			n.watchServers(ctx, client)
		}
	})
}

func (n *node) watchServers(ctx context.Context, client *kube.Client) {
	const path = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
	changes := client.Changes(ctx, path+"?fieldSelector=metadata.name%3Dkubernetes")
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		}
		var slice struct {
			Endpoints []struct{ Addresses []netip.Addr }
		}
		if !loop.Retry(ctx, "control plane endpoints", 2*time.Second, func() error { return client.Get(ctx, path+"/kubernetes", &slice) }) {
			return
		}
		found := k8s.NewEndpoint(k8s.ControlPlaneNamespaceName, k8s.ControlPlaneAPIServerEndpointsID)
		for _, endpoint := range slice.Endpoints {
			found.TypedSpec().Addresses = append(found.TypedSpec().Addresses, endpoint.Addresses...)
		}
		n.resources.Put(found)
		n.endpoints.Update(func(e endpoints) endpoints { return endpoints{found.TypedSpec().Addresses, e.front} })
	}
}
