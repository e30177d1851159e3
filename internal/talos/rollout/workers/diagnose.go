package workers

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
)

const diagnosisTimeout = 20 * time.Second

// Diagnosis asks a worker's Talos API why the machine has not joined.
type Diagnosis struct {
	PrivateIP string
	// Access holds the URL of the cluster endpoint, and a certificate that may read the Talos API.
	Access kube.Access
	// SecretPatches means that the machine's events and logs could contain a secret, so they are not quoted.
	SecretPatches bool
	// TalosconfigAdvice, if set, is a sentence that tells the user where to find the talosconfig.
	TalosconfigAdvice string
}

// Explain returns what the machine reports, if it answers, and where to look next.
func (d Diagnosis) Explain(ctx context.Context) string {
	more := fmt.Sprintf("`talosctl --nodes %s dmesg`, `services` and `logs kubelet`", d.PrivateIP)
	if d.TalosconfigAdvice != "" {
		more += ". " + d.TalosconfigAdvice
	}
	if d.Access.Cert == "" {
		// The control plane's stack was last deployed by a release that did not put this certificate in its ref.
		return "See " + more
	}
	failing, err := d.failingServices(ctx)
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
func (d Diagnosis) failingServices(ctx context.Context) ([]string, error) {
	server, err := url.Parse(d.Access.Server)
	if err != nil {
		return nil, err
	}
	config, err := d.Access.TLS()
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
	return client.FailingServices(talosapi.OnNode(ctx, d.PrivateIP), !d.SecretPatches)
}
