package talosnode

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/apid"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/controlplane"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/etcd"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kubelet"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kubeprism"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// await returns the first value of v that is not nil, or nil if ctx ends.
func await[T any](ctx context.Context, v *loop.Value[*T]) *T {
	for {
		value, changed := v.Watch()
		if value != nil {
			return value
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// listen serves a port once the machine has its certificate.
func (n *node) listen(ctx context.Context, name string, port int, serve func(net.Listener) error) {
	if await(ctx, &n.identity) == nil {
		return
	}
	loop.Retry(ctx, name, time.Second, func() error {
		listener, err := net.Listen("tcp", fmt.Sprint(":", port))
		if err != nil {
			return err
		}
		log.Printf("%s: listening", name)
		return serve(listener)
	})
}

func (n *node) serveAPI(ctx context.Context) {
	n.listen(ctx, "apid", constants.ApidPort, func(l net.Listener) error { return apid.Serve(ctx, l, &n.identity, n.register) })
}

func (n *node) serveTrustd(ctx context.Context) {
	n.listen(ctx, "trustd", constants.TrustdPort, func(l net.Listener) error { return apid.ServeTrustd(ctx, l, &n.identity, &n.machine) })
}

func (n *node) keepIdentity(ctx context.Context) {
	key := func(m spec.Machine) string { return spec.Digest(pki.TalosNames(m), pki.MachineCAs(m)) }
	loop.Follow(ctx, &n.machine, key, func(ctx context.Context, m spec.Machine) {
		for live := true; live; live = loop.Sleep(ctx, apid.Lifetime/2) {
			loop.Retry(ctx, "apid certificate", 2*time.Second, func() error {
				return n.renewIdentity(ctx, m)
			})
		}
	})
}

// renewIdentity gives up when the endpoints change, so that a worker does not go on asking addresses where no trustd
// answers (generateWorker in pkg/controllers/secrets/api.go).
func (n *node) renewIdentity(ctx context.Context, m spec.Machine) error {
	known, changed := n.endpoints.Watch()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	identity, err := apid.NewIdentity(ctx, m, known.all())
	if err == nil {
		n.identity.Set(identity)
	}
	return err
}

func (n *node) runKubePrism(ctx context.Context) {
	key := func(m spec.Machine) string { return spec.Digest(m.LocalEndpoint(), kubeprism.Upstreams(m)) }
	loop.Follow(ctx, &n.machine, key, func(ctx context.Context, m spec.Machine) {
		if prism := m.Machine().Features().KubePrism(); prism.Enabled() {
			loop.Retry(ctx, "KubePrism", time.Second, func() error { return kubeprism.Serve(ctx, prism.Port(), kubeprism.Upstreams(m)) })
		}
	})
}

func (n *node) runKubelet(ctx context.Context) {
	key := func(m spec.Machine) string {
		settings, err := kubelet.NewSettings(m, n.Arch)
		return spec.Digest(settings, fmt.Sprint(err))
	}
	loop.Follow(ctx, &n.machine, key, func(ctx context.Context, m spec.Machine) {
		settings, err := kubelet.NewSettings(m, n.Arch)
		if n.kubeletUp.Set(err == nil); err != nil {
			log.Printf("kubelet: %v", err)
			return
		}
		(&kubelet.Kubelet{
			Settings: settings, Disk: n.disk, TalosVersion: n.Version, Tools: n.Tools, Static: &n.pods.Running, Client: &n.kubeletClient, Node: &n.kubeNode,
		}).Run(ctx)
	})
}

// markNode acts at boot and when the config changes. Like Talos, it does not put back a label that someone removes.
func (n *node) markNode(ctx context.Context) {
	key := func(m spec.Machine) string { return spec.Digest(m.Nodename(), kubelet.NewMarks(m)) }
	loop.Follow(ctx, &n.machine, key, func(ctx context.Context, m spec.Machine) {
		if await(ctx, &n.kubeNode) != nil {
			loop.Retry(ctx, "node labels and taints", 2*time.Second, func() error { return n.mark(ctx, m, false) })
		}
	})
}

// mark works as an admin on a control-plane machine, but as the node on a worker, where NodeRestriction
// refuses taints and some labels (getK8sClient in pkg/controllers/k8s/node_apply.go).
func (n *node) mark(ctx context.Context, m spec.Machine, cordoned bool) error {
	client := n.kubeletClient.Get()
	if m.IsControlPlane() {
		var err error
		if client, err = kube.Admin(m, m.LocalEndpoint()); err != nil {
			return err
		}
	}
	marks := kubelet.NewMarks(m)
	marks.Cordoned = cordoned
	return marks.Apply(ctx, client, m.Nodename())
}

// applyManifests takes Talos's lock in the local etcd, so even a placeholder sees a few writes (pkg/controllers/k8s/manifest_apply.go).
func (n *node) applyManifests(ctx context.Context) {
	key := func(m spec.Machine) string {
		objects, _ := controlplane.Manifests(m)
		return spec.Digest(objects, m.LocalEndpoint(), pki.KubernetesCAs(m))
	}
	loop.Follow(ctx, &n.machine, key, func(ctx context.Context, m spec.Machine) {
		objects, unread := controlplane.Manifests(m)
		if unread != nil {
			log.Printf("manifests: %v", unread)
		}
		client := n.awaitKubernetes(ctx)
		loop.Retry(ctx, "manifests", 3*time.Second, func() error {
			if client == nil || !n.etcd.Status.Get().Healthy {
				return errors.New("waiting for etcd to be healthy")
			}
			return n.etcd.Local(ctx, 5*time.Minute, func(ctx context.Context, store *etcd.Client) error {
				session, err := concurrency.NewSession(store)
				if err != nil {
					return err
				}
				defer func() { _ = session.Close() }() // This releases the lock.
				if err := concurrency.NewMutex(session, constants.EtcdTalosManifestApplyMutex).Lock(ctx); err != nil {
					return err
				}
				return controlplane.Apply(ctx, client, objects)
			})
		})
	})
}

// awaitKubernetes returns an admin's client once an API server is ready at the local endpoint, or nil if ctx ends.
func (n *node) awaitKubernetes(ctx context.Context) *kube.Client {
	var client *kube.Client
	var madeFor spec.Machine
	for live := true; live; live = loop.Sleep(ctx, time.Second) {
		if m := n.machine.Get(); m.Provider != madeFor.Provider {
			client, _ = kube.Admin(m, m.LocalEndpoint()) // Rendering the control plane reports a bad CA.
			madeFor = m
		}
		if client != nil && client.Get(ctx, "/readyz", nil) == nil {
			return client
		}
	}
	return nil
}
