// Package kubelet is the half of the kubelet that talks to Kubernetes, and Talos's controller for the Node.
// It joins and reports as the real one does, but of the pods bound to it, only the cloud controller runs.
package kubelet

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/staticpod"
)

// Kubelet is one run of the kubelet, with fixed settings.
type Kubelet struct {
	Settings
	Disk         *disk.Disk
	TalosVersion string
	Tools        string
	Static       *loop.Value[staticpod.Pods]
	// Client is set once the kubelet has its certificate, and Node whenever it reads its Node.
	Client *loop.Value[*kube.Client]
	Node   *loop.Value[*corev1.Node]

	bootstrap, client *kube.Client
	// network is set when the pod network's plugin has been installed.
	network loop.Value[bool]
	// cloudController is that pod, if it is bound here.
	cloudController loop.Value[corev1.Pod]
}

// Run joins the cluster and reports until ctx ends.
func (k *Kubelet) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { loop.Retry(ctx, "kubelet server", 5*time.Second, func() error { return k.serve(ctx) }) })
	if k.Standalone || !loop.Retry(ctx, "kubelet", 2*time.Second, func() (err error) {
		k.client, err = k.connect(ctx)
		return err
	}) {
		return
	}
	k.Client.Set(k.client)
	k.network.Set(!k.Disk.IsEmpty(cniDir))
	// As with the real kubelet, a Node that is deleted after this stays deleted until a restart.
	if !loop.Retry(ctx, "kubelet registration", 2*time.Second, func() error { return k.register(ctx) }) {
		return
	}
	log.Printf("kubelet: registered node %s", k.Nodename)
	loops.Go(func() { k.renewLease(ctx) })
	loops.Go(func() { k.reportNode(ctx) })
	loops.Go(func() { k.runCloudController(ctx) })
	k.reportPods(ctx)
}

// serve answers on the kubelet's port, under a certificate of its own making, with nothing but its health.
func (k *Kubelet) serve(ctx context.Context) error {
	ca, err := x509.NewSelfSignedCertificateAuthority(x509.ECDSA(true), x509.Organization(k.Nodename))
	if err != nil {
		return err
	}
	pair, err := pki.Issue(x509.NewCertificateAndKeyFromCertificateAuthority(ca), pki.Request{CommonName: k.Nodename, Names: []string{k.Nodename}, Server: true})
	if err != nil {
		return err
	}
	config, err := pki.TLS(pair, k.CAs)
	if err != nil {
		return err
	}
	config.ClientAuth = tls.VerifyClientCertIfGiven
	server := &http.Server{
		Addr: fmt.Sprint(":", constants.KubeletPort), TLSConfig: config, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case len(r.TLS.VerifiedChains) == 0:
				http.Error(w, "Unauthorized", http.StatusUnauthorized)
			case r.URL.Path == "/healthz":
				_, _ = io.WriteString(w, "ok")
			default:
				http.Error(w, "the lab's kubelet serves only /healthz", http.StatusNotImplemented)
			}
		}),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.ListenAndServeTLS("", "")
}
