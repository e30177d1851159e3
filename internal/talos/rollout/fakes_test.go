package rollout

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

const (
	fakeBalancer = "balancer"
	// brokenFlag is an argument with which a fake API server never becomes ready.
	brokenFlag = "no-such-flag"
)

var errNoAnswer = errors.New("connection refused")

// fakeCluster implements Clients and Console with machines that react at once.
// It fails the test when it is asked to do something that would harm a real cluster.
type fakeCluster struct {
	t *testing.T
	// mu guards what changes during an observation, which is the only time that a rollout makes calls concurrently.
	mu       sync.Mutex
	machines []*fakeMachine
	members  []*talosapi.EtcdMember
	leader   uint64
	nodes    kube.Nodes
	uid      string
	// granted means that the data has the role of worker groups.
	granted bool
	// podsRefused is the answer to a deletion of finished pods.
	podsRefused error
	// pods holds those with a token by Node, and lacksCA is how many more times they lack a CA.
	pods    map[string][]kube.Pod
	lacksCA int
	// webhookStarts is how many more times each machine's pod identity webhook is not Ready. It is nil if the cluster has none.
	webhookStarts map[string]int
	// formerToken and formerCA say that the data has the bootstrap token and the client CA from before a rotation.
	formerToken, formerCA bool
	// workers holds the names of the running workers, by private address.
	workers map[string]string
	// connections counts those that went through the load balancer, which takes the machines in turn.
	connections int
	// balancerDelay is how long the load balancer goes on using a machine that fails its check.
	balancerDelay time.Duration
	// stoppedInUse lists the machines whose API servers were stopped while the load balancer used them.
	stoppedInUse []string
	// readyzLevel says that the priority level for /readyz exists, and noFlowControl that it cannot.
	readyzLevel, noFlowControl bool

	// changes lists the calls that changed a machine, etcd or a Node's existence. afterChange is called after each.
	changes []string
	// afterDiversion is called when an API server begins to fail the load balancer's check.
	afterDiversion func()
	afterChange    func()
	warnings       []string
}

type fakeMachine struct {
	plan.Machine
	memberID uint64
	// config is nil in maintenance mode.
	config *talosconfig.Config
	off    bool
	// offAt is when a machine that is shutting down stops answering, or zero.
	offAt time.Time
	// misses is how many connections the machine refuses before it answers again.
	misses int
	// failingSince is when its API server was made to fail the load balancer's check, or zero.
	failingSince time.Time
}

func (c *fakeCluster) record(verb string, m *fakeMachine) {
	c.changes = append(c.changes, verb+" "+m.InstanceID)
	if c.afterChange != nil {
		c.afterChange()
	}
}

func (c *fakeCluster) find(match func(*fakeMachine) bool) *fakeMachine {
	if i := slices.IndexFunc(c.machines, match); i >= 0 {
		return c.machines[i]
	}
	return nil
}

// at returns the machine that answers at an address, or nil.
func (c *fakeCluster) at(address string) *fakeMachine {
	if address != fakeBalancer {
		return c.find(func(m *fakeMachine) bool {
			return m.Address == address && (!m.off || time.Now().Before(m.offAt))
		})
	}
	serving := c.balanced()
	if len(serving) == 0 {
		return nil
	}
	c.connections++
	return serving[c.connections%len(serving)]
}

func (c *fakeCluster) serving() []*fakeMachine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *fakeMachine) bool { return c.ready(m) != nil })
}

func (c *fakeCluster) ready(m *fakeMachine) error {
	if m == nil || m.off || m.config == nil || m.config.IsWithdrawn() || strings.Contains(m.config.Text, brokenFlag) {
		return errNoAnswer
	}
	if !m.config.IsLinked() && (!c.votes(m) || !c.hasQuorum()) {
		return &kube.StatusError{Code: http.StatusInternalServerError, Message: "failing checks: etcd"}
	}
	return nil
}

func (c *fakeCluster) member(m *fakeMachine) *talosapi.EtcdMember {
	if i := slices.IndexFunc(c.members, func(member *talosapi.EtcdMember) bool { return member.Id == m.memberID }); i >= 0 {
		return c.members[i]
	}
	return nil
}

func (c *fakeCluster) votes(m *fakeMachine) bool { return c.member(m) != nil && !c.member(m).IsLearner }

func (c *fakeCluster) hasQuorum() bool {
	var voters, up int
	for _, m := range c.machines {
		if c.votes(m) {
			voters++
			if !m.off {
				up++
			}
		}
	}
	return 2*up > voters
}

func (c *fakeCluster) addMember(m *fakeMachine, learner bool) {
	c.members = append(c.members, &talosapi.EtcdMember{
		Id: m.memberID, Hostname: m.InstanceID, PeerUrls: []string{"https://" + m.PrivateIP + ":2380"}, IsLearner: learner,
	})
}

func (c *fakeCluster) removeMember(id uint64) {
	c.members = slices.DeleteFunc(c.members, func(member *talosapi.EtcdMember) bool { return member.Id == id })
}

func (c *fakeCluster) addNode(m *fakeMachine) {
	node := &kube.Node{}
	node.Name = m.InstanceID
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.PrivateIP}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	c.nodes = append(c.nodes, node)
}

func (c *fakeCluster) node(name string) *kube.Node {
	if i := slices.IndexFunc(c.nodes, func(node *kube.Node) bool { return node.Name == name }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

func (c *fakeCluster) Status(string) {}

func (c *fakeCluster) Warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (c *fakeCluster) Certificate(_ context.Context, host string, _ int) (*x509.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m := c.at(host); {
	case m == nil:
		return nil, errNoAnswer
	case m.misses > 0:
		m.misses--
		return nil, errNoAnswer
	case m.config == nil:
		return &x509.Certificate{DNSNames: []string{constants.MaintenanceServiceCommonName}}, nil
	default:
		return &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(m.Address), net.ParseIP(m.PrivateIP)}}, nil
	}
}

func (c *fakeCluster) Talos(m plan.Machine) (Talos, error)       { return c.dialTalos(m, false) }
func (c *fakeCluster) Maintenance(m plan.Machine) (Talos, error) { return c.dialTalos(m, true) }

func (c *fakeCluster) dialTalos(machine plan.Machine, maintenance bool) (Talos, error) {
	m := c.at(machine.Address)
	if m == nil || maintenance != (m.config == nil) {
		return nil, errNoAnswer
	}
	return fakeTalos{c, m}, nil
}

func (c *fakeCluster) Kubernetes(m plan.Machine) Kubernetes { return fakeKubernetes{c, m.Address} }

func (c *fakeCluster) PromoteLearner(_ context.Context, via plan.Machine, _ string, learner plan.Machine) error {
	m := c.at(learner.Address)
	if !c.votes(c.at(via.Address)) || c.member(m) == nil {
		return errors.New("it cannot be promoted")
	}
	c.member(m).IsLearner = false
	c.record("promote", m)
	return nil
}

type fakeTalos struct {
	*fakeCluster
	m *fakeMachine
}

func (f fakeTalos) Close()                                   {}
func (f fakeTalos) Hostname(context.Context) (string, error) { return f.m.InstanceID, nil }
func (f fakeTalos) Config(context.Context) (string, error)   { return f.m.config.Text, nil }

func (f fakeTalos) DryRun(context.Context, string) (talosapi.Mode, error) {
	return talosapi.NoReboot, nil
}

func (f fakeTalos) Apply(_ context.Context, text string, mode talosapi.Mode) error {
	config, err := talosconfig.Parse(text)
	if err != nil {
		return err
	}
	verb := "reconfigure"
	switch {
	case f.m.config == nil:
		verb = "configure"
		if f.addNode(f.m); !config.IsLinked() && len(f.members) > 0 {
			f.addMember(f.m, true)
		}
	case config.IsWithdrawn():
		verb = "withdraw"
	case mode == talosapi.Reboot:
		verb = "reboot"
	}
	f.stopAPIServer(f.m)
	f.m.config = config
	f.record(verb, f.m)
	return nil
}

func (f fakeTalos) RestartKubelet(context.Context) error {
	f.record("restart the kubelet of", f.m)
	return nil
}

func (f fakeTalos) Shutdown(context.Context) error {
	if f.member(f.m) != nil || f.ready(f.m) == nil {
		f.t.Errorf("%s was powered off while in service", f.m.InstanceID)
	}
	f.m.off = true
	f.record("power off", f.m)
	return nil
}

func (f fakeTalos) Bootstrap(context.Context) error {
	if len(f.members) > 0 {
		f.t.Errorf("a second cluster was founded on %s", f.m.InstanceID)
	}
	f.addMember(f.m, false)
	f.leader = f.m.memberID
	f.record("bootstrap", f.m)
	return nil
}

func (f fakeTalos) EtcdStatus(context.Context) (*talosapi.EtcdStatus, error) {
	if f.member(f.m) == nil {
		return nil, errNoAnswer
	}
	return &talosapi.EtcdStatus{MemberId: f.m.memberID, Leader: f.leader}, nil
}

func (f fakeTalos) EtcdMembers(context.Context) ([]*talosapi.EtcdMember, error) {
	if f.m.config.IsLinked() {
		return []*talosapi.EtcdMember{{Hostname: "default", PeerUrls: []string{"http://localhost:2380"}}}, nil
	}
	if !f.votes(f.m) || !f.hasQuorum() {
		return nil, errors.New("no leader")
	}
	return slices.Clone(f.members), nil
}

func (f fakeTalos) ForfeitLeadership(context.Context) error {
	f.leader = f.find(func(m *fakeMachine) bool { return m != f.m && f.votes(m) && !m.off }).memberID
	f.record("hand over from", f.m)
	return nil
}

func (f fakeTalos) RemoveEtcdMember(_ context.Context, id uint64) error {
	m := f.find(func(m *fakeMachine) bool { return m.memberID == id })
	if id == f.leader || f.ready(m) == nil {
		f.t.Errorf("the member of %s was removed while it led or its API server used it", m.InstanceID)
	}
	if f.removeMember(id); !f.hasQuorum() {
		f.t.Errorf("removing %s cost etcd its quorum", m.InstanceID)
	}
	f.record("remove", m)
	return nil
}

type fakeKubernetes struct {
	*fakeCluster
	address string
}

func (f fakeKubernetes) Ready(context.Context) error { return f.ready(f.at(f.address)) }

func (f fakeKubernetes) ClusterUID(ctx context.Context) (string, error) { return f.uid, f.Ready(ctx) }

func (f fakeKubernetes) GrantNodeAdmin(ctx context.Context) error {
	f.granted = true
	return f.Ready(ctx)
}

func (f fakeKubernetes) StaticPodRuns(_ context.Context, node, _, _, stamp string) error {
	if f.find(func(m *fakeMachine) bool { return m.InstanceID == node }).config.Stamp() != stamp {
		return errors.New("it runs with another config")
	}
	return nil
}

func (f fakeKubernetes) Nodes(ctx context.Context, _ string) (kube.Nodes, error) {
	if err := f.Ready(ctx); err != nil {
		return nil, err
	}
	return slices.Clone(f.nodes), nil
}

func (f fakeKubernetes) Node(ctx context.Context, name string) (*kube.Node, error) {
	return f.node(name), f.Ready(ctx)
}

func (f fakeKubernetes) Mark(_ context.Context, name string, annotations map[string]string, _ map[string]*string) error {
	node := f.node(name)
	if node.Annotations == nil {
		node.Annotations = map[string]string{}
	}
	maps.Copy(node.Annotations, annotations)
	return nil
}

func (f fakeKubernetes) Cordon(_ context.Context, name string, cordoned bool) error {
	f.node(name).Spec.Unschedulable = cordoned
	return nil
}

func (f fakeKubernetes) Reinstate(ctx context.Context, node *kube.Node) error {
	return f.Cordon(ctx, node.Name, false)
}

func (f fakeKubernetes) Evict(ctx context.Context, name string) error {
	if !f.node(name).Spec.Unschedulable {
		f.t.Errorf("Node %s was drained before it was cordoned", name)
	}
	return f.Ready(ctx)
}

func (f fakeKubernetes) DeleteNode(_ context.Context, node *kube.Node) error {
	m := f.find(func(m *fakeMachine) bool { return m.InstanceID == node.Name })
	if m == nil {
		m = &fakeMachine{Machine: plan.Machine{InstanceID: node.Name}}
	} else if !m.off {
		f.t.Errorf("Node %s was deleted while its kubelet could register it again", node.Name)
	}
	f.nodes = slices.DeleteFunc(f.nodes, func(other *kube.Node) bool { return other == node })
	f.record("delete the Node of", m)
	return nil
}
