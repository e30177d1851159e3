package rollout

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

func (f fakeKubernetes) NodeAdminGranted(ctx context.Context) (bool, error) {
	return f.granted, f.Ready(ctx)
}

func (f fakeKubernetes) Heartbeats(ctx context.Context) (map[string]time.Time, error) {
	times := map[string]time.Time{}
	for _, node := range f.nodes {
		if f.workers[node.InternalIP()] != "" || f.find(func(m *fakeMachine) bool { return m.InstanceID == node.Name && !m.off }) != nil {
			times[node.Name] = time.Now().Truncate(10 * time.Second)
		}
	}
	return times, f.Ready(ctx)
}

func (f fakeKubernetes) DeleteFinishedDaemonPods(context.Context) error { return f.podsRefused }

// target returns the machine that a call is for, which is a worker if the call is to be forwarded.
func (f fakeTalos) target(ctx context.Context) (_ *fakeMachine, worker bool) {
	if forward, _ := metadata.FromOutgoingContext(ctx); len(forward["node"]) > 0 {
		address := forward["node"][0]
		return &fakeMachine{Machine: plan.Machine{InstanceID: f.workers[address], PrivateIP: address}}, true
	}
	return f.m, false
}

func (f fakeTalos) NodeIdentity(ctx context.Context) (talosapi.NodeIdentity, error) {
	m, _ := f.target(ctx)
	if m.InstanceID == "" {
		return talosapi.NodeIdentity{}, errNoAnswer
	}
	return talosapi.NodeIdentity{Name: m.InstanceID}, nil
}

func (f fakeTalos) Reboot(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, worker := f.target(ctx)
	if f.addNode(m); worker {
		f.node(m.InstanceID).Labels = map[string]string{talosconfig.GroupLabel: "g"}
	}
	f.record("reboot", m)
	return nil
}

// setWorker replaces the workers with one that has joined.
func (s *stack) setWorker(name, address string) {
	s.nodes = slices.DeleteFunc(s.nodes, func(node *kube.Node) bool { return s.workers[node.InternalIP()] != "" })
	s.workers = map[string]string{address: name}
	s.addNode(&fakeMachine{Machine: plan.Machine{InstanceID: name, PrivateIP: address}})
	s.node(name).Labels = map[string]string{talosconfig.GroupLabel: "g"}
}

// upOnTier is up for a control plane whose tier has a cluster ID. change may edit the Spec.
func (s *stack) upOnTier(ids string, config *talosconfig.Config, clusterID string, change func(*Spec)) error {
	spec := s.spec(ids, config)
	spec.EtcdClusterID, spec.Deadline, spec.Workers = clusterID, time.Minute, map[string]string{}
	for address, name := range s.workers {
		spec.Workers[name] = address
	}
	spec.WorkerInstances = maps.Clone(spec.Workers)
	change(&spec)
	r := s.rollout(spec)
	err := r.Run(s.t.Context())
	s.state = r.State()
	return err
}

func (s *stack) mustUpOnTier(ids string, config *talosconfig.Config, clusterID string, restored bool) {
	s.t.Helper()
	if err := s.upOnTier(ids, config, clusterID, func(spec *Spec) { spec.Restored = restored }); err != nil {
		s.t.Fatalf("after %q: %v", s.changes, err)
	}
}

// restoreOlderData leaves the machines a1, b2 and new, and the Nodes of a1, b1 and old.
func (s *stack) restoreOlderData(config *talosconfig.Config) {
	s.mustUpOnTier("a1 b1", config, "c1", false)
	s.setWorker("old", "10.0.1.1")
	snapshot := slices.Clone(s.nodes)
	s.setWorker("new", "10.0.1.2")
	s.mustUpOnTier("a1 b2", config, "c1", false)
	s.nodes = snapshot
}

func TestARestoreBringsTheNodesAndKubeProxyUpToDate(t *testing.T) {
	config := linkedConfig(t)
	withStack(t, func(s *stack) {
		s.restoreOlderData(config)
		s.mustUpOnTier("a1 b2", config, "c2", true)
		slices.Sort(s.changes)
		s.expect("delete the Node of b1, delete the Node of old, reboot b2, reboot new")
		if s.state.Recovering || s.state.RecoveredOn != "c2" || s.node("b2").InstanceID() != "b2" || len(s.warnings) > 0 {
			s.t.Errorf("got the state %+v, the Node %+v and the warnings %q", s.state, s.node("b2").ObjectMeta, s.warnings)
		}
		s.mustUpOnTier("a1 b2", config, "c2", false)
		s.expect("")
	})
}

func TestARecoveryThatFailsGoesOnInTheNextRollout(t *testing.T) {
	config := linkedConfig(t)
	withStack(t, func(s *stack) {
		s.restoreOlderData(config)
		err := s.upOnTier("a1 b2", config, "c2", func(spec *Spec) { spec.Restored, spec.Workers["frozen"] = true, "10.0.1.3" })
		s.expectError(err, "the Talos API of frozen (10.0.1.3)")
		if !s.state.Recovering || s.state.RecoveredOn != "" {
			s.t.Errorf("got the state %+v", s.state)
		}
		s.workers["10.0.1.3"] = "frozen"
		s.mustUpOnTier("a1 b2", config, "c2", false)
		s.expect("reboot frozen")
	})
}

func TestABrokenWorkerHoldsUpOnlyOneRollout(t *testing.T) {
	config := linkedConfig(t)
	withStack(t, func(s *stack) {
		s.restoreOlderData(config)
		err := s.upOnTier("a1 b2", config, "c2", func(spec *Spec) { spec.Restored, spec.Workers["frozen"] = true, "10.0.1.3" })
		s.expectError(err, "the workers have not all rejoined")
		err = s.upOnTier("a1 b2", config, "c2", func(spec *Spec) { spec.Workers["frozen"] = "10.0.1.3" })
		if err != nil || s.state.Recovering || !strings.Contains(strings.Join(s.warnings, " "), "any longer for the Talos API of frozen") {
			s.t.Errorf("got the error %v, the state %+v and the warnings %q", err, s.state, s.warnings)
		}
	})
}

func TestPodsThatCannotBeDeletedHoldUpNoRecovery(t *testing.T) {
	config := linkedConfig(t)
	withStack(t, func(s *stack) {
		s.restoreOlderData(config)
		s.podsRefused = errors.New("x/agent: a webhook denied it")
		s.mustUpOnTier("a1 b2", config, "c2", true)
		if s.state.Recovering || len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "x/agent: a webhook denied it") {
			s.t.Errorf("got the state %+v and the warnings %q", s.state, s.warnings)
		}
	})
}

func TestANewControlPlaneNoticesRestoredData(t *testing.T) {
	config := linkedConfig(t)
	withStack(t, func(s *stack) {
		s.mustUpOnTier("a1", config, "c1", false)
		s.expect("configure a1")
		s.setWorker("old", "10.0.1.1")

		s.machine("a1").off, s.workers, s.state = true, nil, State{}
		s.mustUpOnTier("a2", config, "c2", false)
		s.expect("configure a2, delete the Node of a1, delete the Node of old")
	})
}

func TestARestoreThatAnEarlierReleaseMadeStartsNoRecovery(t *testing.T) {
	config := linkedConfig(t)
	withStack(t, func(s *stack) {
		s.mustUpOnTier("a1", config, "c1", false)
		s.workers = map[string]string{"10.0.1.1": "without-node"}
		s.mustUpOnTier("a1", config, "c2", false)
		s.expect("")
	})
}

func TestAMachineOfTheUsersIsNamedAndNotRebooted(t *testing.T) {
	config := linkedConfig(t)
	withStack(t, func(s *stack) {
		s.mustUpOnTier("a1", config, "c1", false)
		s.workers = map[string]string{"10.0.1.1": "by-hand"}
		if err := s.upOnTier("a1", config, "c2", func(spec *Spec) { spec.Restored, spec.Workers = true, nil }); err != nil {
			s.t.Fatal(err)
		}
		s.expect("")
		if len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "by-hand (10.0.1.1)") {
			s.t.Errorf("got the warnings %q", s.warnings)
		}
	})
}
