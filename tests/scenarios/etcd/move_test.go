package etcd_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

// TestEtcdMoves takes one cluster from stacked etcd to a tier, gives Events a second tier, and takes it all back.
func TestEtcdMoves(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		linked := etcdtier.Config(t, "a")
		if harness.Thorough {
			linked = etcdtier.Config(t, "a", "b", "c").SetYAML("controlPlane.nodes", "{a: {zone: eu-west-1a}, b: {zone: eu-west-1b}, c: {zone: eu-west-1c}}")
		}
		stacked, in, out := linked.Delete("etcd"), linked.Set("etcd.move", "in"), linked.Set("etcd.move", "out")
		s := harness.Example(t, l, stacked)
		s.Up()
		s.Create("secret", "generic", "kept", "--from-literal=word=marmalade")
		kubeconfig, size := s.Text("kubeconfig"), len(s.Machines(harness.ControlPlane))
		wantSameCluster := func(t *testing.T, s *harness.Stack) {
			expect.ControlPlane(t, s, "m7i.large", size, 0)
			if word := s.Kubectl("get", "secret", "kept", "-o", "go-template={{.data.word|base64decode}}"); word != "marmalade" || s.Text("kubeconfig") != kubeconfig {
				t.Errorf("the Secret holds %q, or the kubeconfig changed", word)
			}
		}

		moved := t.Run("to the tier", func(t *testing.T) {
			s := s.With(t)
			expect.Refusal(t, s, linked, "empty etcd")
			move(t, s, in, "to finish its requests and stop", "Take move out of the EtcdTier", func() {
				expect.Refusal(t, s, linked, "has not finished moving")
				expect.Refusal(t, s, stacked, "empty etcd")
			})
			wantSameCluster(t, s)
		}) && t.Run("a tier for Events", func(t *testing.T) {
			s := s.With(t)
			s.Apply(linked.SetYAML("events", "{version: 3.6.14, backups: {disabled: true}, nodes: {e: {zone: eu-west-1a}}}"))
			wantOnlyTheTier(t, s, size)
			wantEventsApart(t, s)
			expect.Refusal(t, s, stacked, "empty etcd")
		})
		if !moved {
			return
		}
		harness.Step(t, s, "back to the control plane", func(t *testing.T, s *harness.Stack) {
			tier := &etcdtier.Tier{Stack: s, T: t, Client: s.Etcd()}
			tier.ClusterID = s.Members(tier.Client).Header.ClusterId
			before, midway := tier.AwaitStream().Last, int64(0)
			move(t, s, out, "added the learner", "Remove the EtcdTier", func() {
				expect.Refusal(t, s, stacked, "has not finished moving")
				midway = tier.Revision()
			})
			if ranges := tier.Catalog().Ranges(); !slices.ContainsFunc(ranges.Usable(), func(r catalog.Range) bool { return r.First <= before && midway < r.Last }) {
				t.Errorf("the deltas do not lead from revision %d past %d, which fell into the move: %v", before, midway, ranges)
			}
			expect.StackedMembers(t, s)
			expect.PromptJoins(t, s)
			s.Apply(stacked)
			if left := s.Machines(harness.Etcd); len(left) > 0 {
				t.Errorf("%d etcd machines are left", len(left))
			}
			wantSameCluster(t, s)
		})
	})
}

// move applies a config under load. It kills the update when that says something, calls meanwhile, and runs it again.
func move(t *testing.T, s *harness.Stack, config harness.Config, killAt, next string, meanwhile func()) {
	harness.UnderAPILoad(t, s, func() {
		s.Configure(config).Interrupt(killAt)
		meanwhile()
		if result := s.Apply(config); !result.Said(next) {
			t.Errorf("the update does not say what comes next: %v", result.Messages)
		}
	})
}

// wantOnlyTheTier checks that the move has left no member, port or trust behind.
func wantOnlyTheTier(t *testing.T, s *harness.Stack, size int) {
	list := s.Members(s.Etcd())
	if len(list.Members) != size || s.Text("etcdClusterId") != fmt.Sprintf("%x", list.Header.ClusterId) {
		t.Errorf("the members are %v, and the output cluster ID is %q", list.Members, s.Text("etcdClusterId"))
	}
	member, server := s.Machine(harness.Etcd, "a"), s.Machine(harness.ControlPlane, "a")
	expect.Paths(t, s, []expect.Path{
		{Name: "control plane to etcd's peer port", From: server.ID, Address: member.PrivateIP + ":2380", Open: false},
		{Name: "etcd to the control plane's peer port", From: member.ID, Address: server.PrivateIP + ":2380", Open: false},
	})
	if _, err := s.Lab.Exec(member.ID, "cmp", "/etc/kubetier/pki/peer-ca.pem", "/etc/kubetier/pki/peer-trust.pem"); err != nil {
		t.Errorf("the tier still trusts stacked etcd's CA: %v", err)
	}
}

func wantEventsApart(t *testing.T, s *harness.Stack) {
	keys := func(client *clientv3.Client) (names []string) {
		for _, kv := range harness.Must(client.Get(t.Context(), "/registry/", clientv3.WithPrefix(), clientv3.WithKeysOnly()))(t).Kvs {
			names = append(names, string(kv.Key))
		}
		return names
	}
	s.Eventually("Events of both APIs", func(context.Context) error {
		_, err := s.TryKubectl("apply", "-f", "testdata/events.yaml")
		return err
	})
	main, events := keys(s.Etcd()), keys(s.Etcd(s.List("eventsEndpoints")...))
	for _, key := range []string{"/registry/events/default/core", "/registry/events/default/grouped"} {
		if !slices.Contains(events, key) || slices.Contains(main, key) {
			t.Errorf("%s is not in the tier for Events alone, which holds %q", key, events)
		}
	}
	if i := slices.IndexFunc(events, func(key string) bool { return !strings.HasPrefix(key, "/registry/events/") }); i >= 0 {
		t.Errorf("the tier for Events holds %s", events[i])
	}
}
