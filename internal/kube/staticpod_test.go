package kube

import (
	"fmt"
	"net/http"
	"testing"
)

func TestStaticPodRuns(t *testing.T) {
	pod := func(value, ready string, restarts int) http.HandlerFunc {
		return respondWith(http.StatusOK, fmt.Sprintf(`{"spec": {"containers": [{"env": [{"name": "STAMP", "value": %q}]}]},
			"status": {"conditions": [{"type": "Ready", "status": %q}], "containerStatuses": [{"restartCount": %d}]}}`, value, ready, restarts))
	}
	for want, respond := range map[string]http.HandlerFunc{
		"the kubelet has not published its pod":                respondWith(http.StatusNotFound, ""),
		"the kubelet has not restarted it with the new config": pod("old", "True", 0),
		"it is starting":                pod("new", "False", 0),
		"it is not ready (restarts: 2)": pod("new", "False", 2),
		"<nil>":                         pod("new", "True", 2),
	} {
		api := newFakeAPI(t, respond)
		if err := api.StaticPodRuns(t.Context(), "n", "kube-apiserver", "STAMP", "new"); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
		if requests, _ := api.received(); len(requests) != 1 || requests[0] != "GET /api/v1/namespaces/kube-system/pods/kube-apiserver-n" {
			t.Errorf("got the requests %q", requests)
		}
	}
}
