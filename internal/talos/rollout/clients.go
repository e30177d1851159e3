package rollout

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// Clients opens the connections that a rollout needs. Dialer is the implementation for real machines.
type Clients interface {
	// Certificate returns the certificate that a port presents, without verifying it.
	Certificate(ctx context.Context, host string, port int) (*x509.Certificate, error)
	// Talos connects to a machine that has a config, and Maintenance to one that has none yet.
	Talos(m plan.Machine) (Talos, error)
	Maintenance(m plan.Machine) (Talos, error)
	// Kubernetes returns a client for a machine's own API server.
	Kubernetes(m plan.Machine) Kubernetes
	// PromoteLearner asks the etcd member of via, whose Node has the given name, to make a machine's learner a voter.
	// A member that votes already is no error.
	PromoteLearner(ctx context.Context, via plan.Machine, viaNode string, learner plan.Machine) error
}

// Talos is one connection to the Talos API. talosapi.Client describes the methods.
type Talos interface {
	Hostname(ctx context.Context) (string, error)
	Config(ctx context.Context) (string, error)
	DryRun(ctx context.Context, config string) (talosapi.Mode, error)
	Apply(ctx context.Context, config string, mode talosapi.Mode) error
	RestartKubelet(ctx context.Context) error
	NodeIdentity(ctx context.Context) (talosapi.NodeIdentity, error)
	Reboot(ctx context.Context) error
	Shutdown(ctx context.Context) error

	Bootstrap(ctx context.Context) error
	EtcdStatus(ctx context.Context) (*talosapi.EtcdStatus, error)
	EtcdMembers(ctx context.Context) ([]*talosapi.EtcdMember, error)
	ForfeitLeadership(ctx context.Context) error
	RemoveEtcdMember(ctx context.Context, id uint64) error

	Close()
}

// Kubernetes is a client for one API server. kube.Client describes the methods.
type Kubernetes interface {
	Credentials
	HealthCheck

	Get(ctx context.Context, path string, into any) error
	Ready(ctx context.Context) error
	ClusterUID(ctx context.Context) (string, error)
	StaticPodRuns(ctx context.Context, node, name, variable, value string) error
	NodeAdminGranted(ctx context.Context) (bool, error)
	GrantNodeAdmin(ctx context.Context) error

	Nodes(ctx context.Context, selector string) (kube.Nodes, error)
	Node(ctx context.Context, name string) (*kube.Node, error)
	Heartbeats(ctx context.Context) (map[string]time.Time, error)
	Mark(ctx context.Context, name string, annotations map[string]string, labels map[string]*string) error
	Cordon(ctx context.Context, name string, cordoned bool) error
	Reinstate(ctx context.Context, node *kube.Node) error
	Evict(ctx context.Context, name string) error
	DeleteNode(ctx context.Context, node *kube.Node) error
	DeleteFinishedDaemonPods(ctx context.Context) error
}

// Console shows progress and warnings to the user.
type Console interface {
	Status(text string)
	Warn(format string, args ...any)
}

const (
	// probeTimeout bounds one question of an observation, and callTimeout all the calls on one connection to Talos.
	probeTimeout = 5 * time.Second
	callTimeout  = 30 * time.Second
)

// talosCall is one or more calls that are made on the same connection.
type talosCall = func(context.Context, Talos) error

// callTalos opens a connection to a machine with Clients.Talos or Clients.Maintenance, uses it and closes it.
func callTalos(ctx context.Context, connect func(plan.Machine) (Talos, error), m plan.Machine, use talosCall) error {
	client, err := connect(m)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return use(ctx, client)
}

// AnyServerAt stands for whichever of the cluster's machines has an address. All their certificates name localhost.
func AnyServerAt(address string) plan.Machine {
	return plan.Machine{Address: address, PrivateIP: "localhost"}
}

// BehindBalancer stands for whichever machine the load balancer with the given DNS name picks.
func BehindBalancer(host string) plan.Machine { return plan.Machine{Address: host, PrivateIP: host} }
