package bootstrap

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube/manifests"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// Nothing dials these. The fake machines only look them up in a map.
const (
	oldURL = "https://example.test/old.yaml"
	newURL = "https://example.test/new.yaml"
)

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}"
}

// stack is a control plane of two machines, on which oldURL has been deployed. Only machine b has downloaded it.
type stack struct {
	*machines
	t       *testing.T
	cluster Cluster
	wait    retry.Policy
}

func newStack(t *testing.T) *stack {
	fake := &machines{downloads: map[string]map[string]string{"b": {oldURL: configMap("old")}}, api: &configMaps{stored: map[string][]byte{}}}
	s := &stack{
		machines: fake, t: t, wait: retry.Policy{Deadline: time.Hour, Spread: 20 * time.Second},
		cluster: Cluster{Clients: fake, Machines: []plan.Machine{{Key: "a"}, {Key: "b"}}, UID: "uid"},
	}
	s.configure("")
	s.config = s.cluster.Configs[0]
	s.configure("", oldURL)
	s.mustUp()
	s.holds("old")
	s.cluster.FormerManifests = []string{oldURL}
	return s
}

func (s *stack) configure(inline string, urls ...string) {
	s.t.Helper()
	spec := talosconfig.ControlPlane{Cluster: talosconfig.PlaceholderCluster(""), ManifestURLs: urls}
	if inline != "" {
		spec.InlineManifests = map[string]string{"mine": inline}
	}
	text, err := spec.Render()
	if err != nil {
		s.t.Fatal(err)
	}
	config, err := talosconfig.Parse(text)
	if err != nil {
		s.t.Fatal(err)
	}
	s.cluster.Configs = []*talosconfig.Config{config, config}
}

// up gives the machines their config between Track and Apply, as a rollout does.
func (s *stack) up() (manifests.Report, error) {
	before, err := s.cluster.Track(s.t.Context())
	if err != nil {
		return manifests.Report{}, err
	}
	s.config = s.cluster.Configs[0]
	return s.cluster.Apply(s.t.Context(), before, s.wait)
}

func (s *stack) mustUp() manifests.Report {
	s.t.Helper()
	report, err := s.up()
	if err != nil {
		s.t.Fatal(err)
	}
	return report
}

func (s *stack) holds(names ...string) {
	s.t.Helper()
	if got := s.api.names(); !slices.Equal(got, names) {
		s.t.Errorf("the cluster has the ConfigMaps %q, want %q", got, names)
	}
}

func (s *stack) says(got any, part string) {
	s.t.Helper()
	if !strings.Contains(fmt.Sprint(got), part) {
		s.t.Errorf("got %v, want %q in it", got, part)
	}
}

func TestManifestURLs(t *testing.T) {
	for name, story := range map[string]func(*stack){
		"a new URL that cannot be downloaded fails, and prunes nothing": func(s *stack) {
			s.configure("", newURL)
			for range 2 {
				start := time.Now()
				_, err := s.up()
				s.says(err, newURL+": no control-plane machine can download this")
				if waited := time.Since(start); waited < downloadTimeout || waited > downloadTimeout+s.wait.Spread {
					s.t.Errorf("it waited for %s, want %s", waited, downloadTimeout)
				}
				s.holds("old")
			}
			s.downloads["a"] = map[string]string{newURL: configMap("new")}
			s.mustUp()
			s.holds("new")
		},
		"a short deadline still gives the cause": func(s *stack) {
			s.wait.Deadline = time.Minute
			s.configure("", newURL)
			_, err := s.up()
			s.says(err, "so correct or remove it")
		},
		"a slow download is waited for": func(s *stack) {
			s.wait.Status = func(status string) {
				s.says(status, "waiting for the machines to download "+newURL)
				s.downloads["a"] = map[string]string{newURL: configMap("new")}
			}
			s.configure("", newURL)
			s.mustUp()
			s.holds("new")
		},
		"a former URL that is gone warns, and holds up no other edit": func(s *stack) {
			s.downloads = nil
			s.configure(configMap("inline"), oldURL)
			s.says(s.mustUp().Warnings, oldURL+": no control-plane machine can download this")
			s.holds("inline", "old")

			s.configure(configMap("inline"))
			s.mustUp()
			s.holds("inline")
		},
		"a message quotes no credentials of a URL": func(s *stack) {
			s.configure("", "https://me:hunter2@example.test/new.yaml?token=hunter2")
			_, err := s.up()
			s.says(err, newURL+" (fd04): no control-plane machine")
		},
		"a preview cannot see into a new URL": func(s *stack) {
			s.configure("", oldURL, newURL)
			forecast, err := s.cluster.Foresee(s.t.Context())
			if err != nil || forecast.Certain || len(forecast.Changes) > 0 || !slices.Equal(forecast.Unknown, []string{newURL}) {
				s.t.Errorf("got %+v, %v", forecast, err)
			}
		},
		"nothing is pruned while a machine is down": func(s *stack) {
			s.down, s.wait.Deadline = "a", time.Minute
			s.configure("")
			_, err := s.up()
			s.says(err, "connection refused")
			s.holds("old")
		},
		"an item without a kind does not spoil the inventory": func(s *stack) {
			for _, item := range []string{"{metadata: {name: a}}", "{apiVersion: core/v1/, kind: Secret, metadata: {name: a}}"} {
				s.configure("{apiVersion: v1, kind: List, items: ["+item+"]}", oldURL)
				_, err := s.up()
				s.says(err, "inlineManifests.mine: has a document without an apiVersion and a kind")
			}
			s.configure("")
			s.mustUp()
			s.holds()
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { story(newStack(t)) }) })
	}
}
