package bootstrap

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	talosapi "github.com/kubetier/pulumi-kubetier/internal/talos/api"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// machines stands in for Talos, which has no manifest for a URL that it cannot download as YAML.
type machines struct {
	config *talosconfig.Config
	// downloads holds the text that each machine, by its key, has got from each URL.
	downloads map[string]map[string]string
	down      string
	api       *configMaps
}

func (f *machines) API(plan.Machine) API { return f.api }

func (f *machines) Rendered(_ context.Context, m plan.Machine) (string, []talosapi.Manifest, error) {
	if m.Key == f.down {
		return "", nil, errors.New("connection refused")
	}
	rendered := []talosapi.Manifest{{ID: tokenManifest, BuiltIn: true}}
	for _, addon := range f.config.Addons() {
		rendered = append(rendered, talosapi.Manifest{ID: addon.IDPrefix, BuiltIn: true})
	}
	for url, text := range f.downloads[m.Key] {
		rendered = append(rendered, talosapi.Manifest{ID: "99-" + url, Text: text})
	}
	return f.config.Text, rendered, nil
}

const configMapsPath = "/api/v1/namespaces/default/configmaps/"

// configMaps is an API server that stores what is applied, and tracks no field managers. tests/manifests has the real one.
type configMaps struct {
	// API is nil, so a call that the tests do not expect panics.
	API
	mu     sync.Mutex
	stored map[string][]byte
}

func (f *configMaps) ClusterUID(context.Context) (string, error) { return "uid", nil }

func (f *configMaps) Get(_ context.Context, path string, into any) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case path == "/apis" || strings.HasSuffix(path, "/persistentvolumeclaims"):
		return nil
	case path == "/api/v1":
		return json.Unmarshal([]byte(`{"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": true}]}`), into)
	case f.stored[path] == nil:
		return &kube.StatusError{Code: http.StatusNotFound}
	}
	return json.Unmarshal(f.stored[path], into)
}

func (f *configMaps) ApplyAs(_ context.Context, _, path string, dryRun bool, object, into any) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	text, err := json.Marshal(object)
	if !dryRun {
		f.stored[path] = text
	}
	return errors.Join(err, json.Unmarshal(text, into))
}

func (f *configMaps) DeleteExactly(_ context.Context, path string, _ types.UID) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.stored, path)
	return nil
}

func (f *configMaps) names() (names []string) {
	for _, path := range slices.Sorted(maps.Keys(f.stored)) {
		if name, found := strings.CutPrefix(path, configMapsPath); found {
			names = append(names, name)
		}
	}
	return names
}
