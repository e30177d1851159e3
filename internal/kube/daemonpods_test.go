package kube

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestOnlyFinishedPodsOfDaemonSetsAreDeleted(t *testing.T) {
	deleted := make(chan string, 10)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.ReplaceAll(`{"items": [
			{"metadata": {"namespace": "x", "name": "gone", DAEMON}, "status": {"phase": "Failed"}},
			{"metadata": {"namespace": "x", "name": "guarded", DAEMON}, "status": {"phase": "Failed"}},
			{"metadata": {"namespace": "x", "name": "completed", DAEMON}, "status": {"phase": "Succeeded"}},
			{"metadata": {"namespace": "x", "name": "starting", DAEMON}, "status": {"phase": "Pending"}},
			{"metadata": {"namespace": "x", "name": "db-0", "ownerReferences": [{"kind": "StatefulSet", "controller": true}]}, "status": {"phase": "Failed"}},
			{"metadata": {"namespace": "x", "name": "orphan"}, "status": {"phase": "Failed"}}]}`,
			"DAEMON", `"ownerReferences": [{"kind": "DaemonSet", "controller": true}]`))
	})
	mux.HandleFunc("DELETE /api/v1/namespaces/x/pods/{name}", func(w http.ResponseWriter, r *http.Request) {
		switch deleted <- r.PathValue("name"); r.PathValue("name") {
		case "gone":
			http.Error(w, `{"message": "not found"}`, http.StatusNotFound)
		case "guarded":
			http.Error(w, `{"message": "a webhook denied it"}`, http.StatusForbidden)
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	err := New(server.URL, nil).DeleteFinishedDaemonPods(t.Context())
	var names []string
	for len(deleted) > 0 {
		names = append(names, <-deleted)
	}
	if slices.Sort(names); err == nil || !strings.Contains(err.Error(), "x/guarded: a webhook denied it") || !slices.Equal(names, []string{"completed", "gone", "guarded"}) {
		t.Errorf("got %v after deleting %q", err, names)
	}
}

func TestOnlyARefusedListSaysThatPodsAreNotCached(t *testing.T) {
	for refused, want := range map[string]bool{http.MethodGet: true, http.MethodDelete: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == refused {
				http.Error(w, `{"message": "not now"}`, http.StatusTooManyRequests)
				return
			}
			_, _ = io.WriteString(w, `{"items": [{"status": {"phase": "Failed"},
				"metadata": {"namespace": "x", "name": "a", "ownerReferences": [{"kind": "DaemonSet", "controller": true}]}}]}`)
		}))
		t.Cleanup(server.Close)
		err := New(server.URL, nil).DeleteFinishedDaemonPods(t.Context())
		if !HasStatus(err, http.StatusTooManyRequests) || errors.Is(err, ErrPodsNotCached) != want {
			t.Errorf("got %v when %s is refused", err, refused)
		}
	}
}
