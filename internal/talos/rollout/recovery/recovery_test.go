package recovery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/recovery/plan"
)

const bootTime = 40 * time.Second

// cluster is a fake of restored data and of running machines. One word is a machine's name, address and instance ID.
type cluster struct {
	mu    sync.Mutex
	nodes map[string]*kube.Node
	// bridges holds the pod range of each machine that runs, and booting the time at which a reboot ends.
	bridges map[string]string
	booting map[string]time.Time
	// From outageStart to outageEnd the API does not answer, and kubelets need 5 s more to find it again.
	outageStart, outageEnd time.Time
	reboots                map[string]int
	// finished holds the machines whose DaemonSet pods have ended in a reboot, and that have no others yet.
	finished map[string]bool
	// podsCached is when the API begins to list pods.
	podsCached time.Time
}

func newCluster() *cluster {
	c := &cluster{
		nodes: map[string]*kube.Node{}, booting: map[string]time.Time{}, reboots: map[string]int{}, finished: map[string]bool{},
		bridges: map[string]string{"kept": "first", "newer": "second", "heir": "", "restored-twice": "second", "unlisted": ""},
	}
	for _, name := range []string{"kept", "heir", "restored-twice", "unlisted", "dead", "by-hand"} {
		c.register(name, "first")
	}
	c.nodes["kept"].Annotations = map[string]string{"kubetier/leaving": "true"}
	c.nodes["heir"].Spec.ProviderID = "aws:///eu-west-1a/i-dead"
	c.nodes["by-hand"].Labels = nil
	return c
}

func (c *cluster) register(name, podRange string) {
	node := &kube.Node{}
	node.Name, node.Labels, node.Spec.PodCIDRs = name, map[string]string{talosconfig.GroupLabel: "g"}, []string{podRange}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: name}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	c.nodes[name] = node
}

func (c *cluster) Nodes(context.Context, string) (kube.Nodes, error) {
	if now := time.Now(); now.After(c.outageStart) && now.Before(c.outageEnd) {
		return nil, errors.New("connection refused")
	}
	for name, end := range c.booting {
		if time.Now().After(end) {
			delete(c.booting, name)
			c.finished[name] = true
			if c.bridges[name] = ""; c.nodes[name] == nil {
				c.register(name, "third")
			}
		}
	}
	return slices.Collect(maps.Values(c.nodes)), nil
}

func (c *cluster) Heartbeats(context.Context) (map[string]time.Time, error) {
	times := map[string]time.Time{}
	for name := range c.nodes {
		times[name] = time.Time{}
		if _, runs := c.bridges[name]; runs && c.booting[name].IsZero() && time.Since(c.outageEnd) > 5*time.Second {
			times[name] = time.Now().Truncate(10 * time.Second)
		}
	}
	return times, nil
}

func (c *cluster) Reinstate(_ context.Context, node *kube.Node) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[node.Name].Annotations = nil
	return nil
}

func (c *cluster) DeleteNode(_ context.Context, node *kube.Node) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.nodes, node.Name)
	return nil
}

func (c *cluster) DeleteFinishedDaemonPods(context.Context) error {
	if time.Now().Before(c.podsCached) {
		return kube.ErrPodsNotCached
	}
	clear(c.finished)
	return nil
}

func (c *cluster) NodeIdentity(_ context.Context, name string) (talosapi.NodeIdentity, error) {
	// A machine answers for the first half of its reboot.
	if end, booting := c.booting[name]; booting && time.Until(end) < bootTime/2 {
		return talosapi.NodeIdentity{}, errors.New("connection refused")
	}
	return talosapi.NodeIdentity{Name: name, PodRange: c.bridges[name]}, nil
}

func (c *cluster) Reboot(_ context.Context, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.booting[name] = time.Now().Add(bootTime)
	c.reboots[name]++
	return nil
}

func (c *cluster) recover(t *testing.T, deadline time.Duration) error {
	r := &Recovery{API: c, Talos: c, NeedsReady: true, Instances: map[string]string{}}
	for _, name := range []string{"kept", "newer", "heir", "restored-twice"} {
		r.Machines, r.Instances[name] = append(r.Machines, plan.Machine{InstanceID: name, PrivateIP: name, Worker: true}), name
	}
	return retry.Policy{Deadline: deadline, Spread: 2 * time.Second}.Until(t.Context(), func() error { return r.Try(t.Context()) })
}

func (c *cluster) check(t *testing.T, err error, mostReboots int) {
	t.Helper()
	if got, want := slices.Sorted(maps.Keys(c.nodes)), []string{"by-hand", "heir", "kept", "newer", "restored-twice", "unlisted"}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v and the Nodes %q, want %q", err, got, want)
	}
	if got := slices.Sorted(maps.Keys(c.reboots)); !slices.Equal(got, []string{"heir", "newer", "restored-twice"}) || slices.Max(slices.Collect(maps.Values(c.reboots))) > mostReboots {
		t.Errorf("got the reboots %v", c.reboots)
	}
	if len(c.finished) > 0 {
		t.Errorf("%v are left with finished pods", c.finished)
	}
	if len(c.booting) > 0 || c.nodes["kept"].Leaving() || c.nodes["heir"].Spec.ProviderID != "" {
		t.Errorf("%v still boot, or the Nodes are wrong: %v, %v", c.booting, c.nodes["kept"].Annotations, c.nodes["heir"].Spec)
	}
}

func TestARecoveryRebootsOnlyTheMachinesThatNeedANewNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.check(t, c.recover(t, time.Hour), 1)
	})
}

func TestARecoveryCanBeKilledAtAnyTime(t *testing.T) {
	for killedAfter := time.Duration(0); killedAfter < grace+bootTime; killedAfter += time.Second {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster()
			if err := c.recover(t, killedAfter); !errors.Is(err, retry.ErrDeadline) && err != nil {
				t.Fatal(err)
			}
			c.check(t, c.recover(t, time.Hour), 2)
		})
	}
}

func TestARecoveryWaitsUntilTheAPIListsPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.podsCached = time.Now().Add(5 * time.Minute)
		c.check(t, c.recover(t, time.Hour), 1)
	})
}

func TestSilenceWhileTheAPIIsDownShowsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.outageStart, c.outageEnd = time.Now(), time.Now().Add(time.Minute)
		c.check(t, c.recover(t, time.Hour), 1)
	})
}
