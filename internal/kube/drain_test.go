package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestEvictSkipsPodsThatCannotMove(t *testing.T) {
	for ready, wantStopping := range map[string]bool{"True": true, "Unknown": false} {
		var evicted []string
		mux := http.NewServeMux()
		mux.HandleFunc("GET /api/v1/nodes/n", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"status": {"conditions": [{"type": "Ready", "status": %q}]}}`, ready)
		})
		mux.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"items": [
				{"metadata": {"namespace": "x", "name": "daemon", "ownerReferences": [{"kind": "DaemonSet", "controller": true}]}},
				{"metadata": {"namespace": "x", "name": "static", "annotations": {"kubernetes.io/config.mirror": "1"}}},
				{"metadata": {"namespace": "x", "name": "job"}, "status": {"phase": "Succeeded"}},
				{"metadata": {"namespace": "x", "name": "stopping", "deletionTimestamp": "2026-01-01T00:00:00Z"}},
				{"metadata": {"namespace": "x", "name": "db"}}]}`)
		})
		mux.HandleFunc("POST /api/v1/namespaces/x/pods/{name}/eviction", func(w http.ResponseWriter, r *http.Request) {
			evicted = append(evicted, r.PathValue("name"))
			http.Error(w, `{"message": "Cannot evict.", "details": {"causes": [{"message": "Budget db needs 1."}]}}`, http.StatusTooManyRequests)
		})
		server := httptest.NewServer(mux)
		err := New(server.URL, nil).Evict(t.Context(), "n")
		server.Close()
		if err == nil || !strings.Contains(err.Error(), "x/db: Cannot evict. Budget db needs 1.") || strings.Contains(err.Error(), "x/stopping") != wantStopping {
			t.Errorf("Ready=%s: got %v", ready, err)
		}
		if !slices.Equal(evicted, []string{"db"}) {
			t.Errorf("Ready=%s: evicted %v", ready, evicted)
		}
	}
}

func TestEvictWaitsForUnmounts(t *testing.T) {
	const daemon = `{"metadata": {"ownerReferences": [{"kind": "DaemonSet", "controller": true}]}, "spec": {"volumes": [{%q: {}}]}}`
	for name, test := range map[string]struct {
		ready, pods string
		waits       bool
	}{
		"after the last pod":          {"True", fmt.Sprintf(daemon, "hostPath"), true},
		"after a job":                 {"True", `{"spec": {"volumes": [{"persistentVolumeClaim": {}}]}, "status": {"phase": "Succeeded"}}`, true},
		"not on a dead machine":       {"Unknown", "", false},
		"not for a DaemonSet's claim": {"True", fmt.Sprintf(daemon, "ephemeral"), false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"items": [%s], "status": {"volumesInUse": ["vol-1"], "conditions": [{"type": "Ready", "status": %q}]}}`, test.pods, test.ready)
		}))
		err := New(server.URL, nil).Evict(t.Context(), "n")
		server.Close()
		if (err != nil) != test.waits || test.waits && !strings.Contains(err.Error(), "vol-1") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
