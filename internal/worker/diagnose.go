package worker

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/controlplane"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
)

const diagnosisTimeout = 20 * time.Second

// Talos is read-only access to the workers' Talos API. The certificates and the key are PEM.
type Talos struct {
	CA   string `json:"ca"`
	Cert string `json:"cert"`
	Key  string `json:"key"`
	// SecretPatches says that the machine's own words could quote a secret.
	SecretPatches bool `json:"secretPatches"`
}

// diagnose says why a worker has not joined, in the machine's own words if its Talos API answers.
func diagnose(ctx context.Context, in Inputs) string {
	more := fmt.Sprintf("`talosctl --nodes %s dmesg`, `services` and `logs kubelet`", in.PrivateIP)
	if in.ControlPlane != "" {
		more += ". " + controlplane.AdminConfigsAdvice(in.ControlPlane)
	}
	if in.Talos.Cert == "" {
		// The control plane's stack has not been updated since it began to hand this certificate on.
		return "See " + more
	}
	failing, err := failingServices(ctx, in)
	switch {
	case err != nil:
		return fmt.Sprintf("Its Talos API does not answer either (%v), so it has not booted, has refused its config, "+
			"or has no route to the cluster endpoint; see the instance's console", err)
	case len(failing) == 0:
		return "Its Talos services are healthy; see `kubectl get pods --all-namespaces -o wide`, and " + more
	}
	return strings.Join(failing, ". ") + ". See " + more
}

// failingServices asks through the load balancer and a control-plane machine, since only those reach a worker's Talos API.
func failingServices(ctx context.Context, in Inputs) ([]string, error) {
	server, err := url.Parse(in.API.Server)
	if err != nil {
		return nil, err
	}
	config, err := kube.Access{CA: in.Talos.CA, Cert: in.Talos.Cert, Key: in.Talos.Key}.TLS()
	if err != nil {
		return nil, err
	}
	client, err := talosapi.Dial(net.JoinHostPort(server.Hostname(), strconv.Itoa(talosapi.Port)), config)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	return client.FailingServices(talosapi.OnNode(ctx, in.PrivateIP), !in.Talos.SecretPatches)
}
