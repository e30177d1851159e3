package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// StaticPodRuns returns nil if a node's static pod in kube-system has the given value in its environment, and is ready.
// The kubelet publishes a changed pod only after the old one has stopped, so this also shows that the kubelet works.
func (c *Client) StaticPodRuns(ctx context.Context, node, name, variable, value string) error {
	type setting struct{ Name, Value string }
	type condition struct{ Type, Status string }
	var mirror struct {
		Spec   struct{ Containers []struct{ Env []setting } }
		Status struct {
			Conditions        []condition
			ContainerStatuses []struct{ RestartCount int }
		}
	}
	err := c.get(ctx, "/api/v1/namespaces/kube-system/pods/"+name+"-"+node, &mirror)
	switch statuses := mirror.Status.ContainerStatuses; {
	case HasStatus(err, http.StatusNotFound):
		return errors.New("the kubelet has not published its pod")
	case err != nil:
		return err
	case len(mirror.Spec.Containers) == 0 || !slices.Contains(mirror.Spec.Containers[0].Env, setting{variable, value}):
		return errors.New("the kubelet has not restarted it with the new config")
	case slices.Contains(mirror.Status.Conditions, condition{"Ready", "True"}):
		return nil
	case len(statuses) > 0 && statuses[0].RestartCount > 0:
		return fmt.Errorf("it is not ready (restarts: %d)", statuses[0].RestartCount)
	}
	return errors.New("it is starting")
}
