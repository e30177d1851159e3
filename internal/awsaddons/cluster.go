package awsaddons

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// API is the part of a Kubernetes client that the add-ons need. *kube.Client has it.
type API interface {
	Get(ctx context.Context, path string, into any) error
	Exists(ctx context.Context, path string) (bool, error)
	Apply(ctx context.Context, path string, object any) error
	Delete(ctx context.Context, path string) error
}

// ErrTaken says that somebody else's object has the name of one of ours, as a driver or a class of the user's own would.
var ErrTaken = errors.New("the cluster has objects that this stack did not make")

// foreign returns those of the paths that have somebody else's object.
func foreign(ctx context.Context, api API, paths []string) (taken []string, err error) {
	for _, path := range paths {
		var object struct{ Metadata kube.Metadata }
		switch err := api.Get(ctx, path, &object); {
		case kube.HasStatus(err, http.StatusNotFound):
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", path, err)
		case object.Metadata.Labels[managerLabel] != managerName:
			taken = append(taken, path)
		}
	}
	return taken, nil
}

// Install applies the objects, and deletes ours at the earlier paths that are no longer among them.
func Install(ctx context.Context, api API, objects map[string]Object, earlier []string) error {
	paths := slices.Sorted(maps.Keys(objects))
	if taken, err := foreign(ctx, api, paths); err != nil {
		return err
	} else if len(taken) > 0 {
		return fmt.Errorf("%w: %s. Delete them, or hand them over with the label %s=%s, or leave that part of aws off",
			ErrTaken, strings.Join(taken, ", "), managerLabel, managerName)
	}
	// Pods come last, so that they start with their rights.
	for _, pods := range []bool{false, true} {
		for _, path := range paths {
			if strings.Contains(path, "/daemonsets/") != pods {
				continue
			}
			if err := api.Apply(ctx, path, objects[path]); err != nil {
				return fmt.Errorf("applying %s: %w", path, err)
			}
		}
	}
	unwanted := slices.DeleteFunc(slices.Clone(earlier), func(path string) bool { return objects[path] != nil })
	taken, err := foreign(ctx, api, unwanted)
	if err != nil {
		return err
	}
	for _, path := range unwanted {
		if slices.Contains(taken, path) {
			continue
		}
		if err := api.Delete(ctx, path); err != nil {
			return fmt.Errorf("deleting %s: %w", path, err)
		}
	}
	return nil
}

// Missing returns those of the paths that have no object.
func Missing(ctx context.Context, api API, paths []string) (missing []string, err error) {
	for _, path := range paths {
		found, err := api.Exists(ctx, path)
		if err != nil {
			return nil, err
		}
		if !found {
			missing = append(missing, path)
		}
	}
	return missing, nil
}

// Initialised returns nil once the cloud controller has recognised the control plane's machines, which proves that it
// runs and may call AWS. Otherwise the error is a retry.NotYet.
func Initialised(ctx context.Context, api API) error {
	var nodes struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct{ ProviderID string }
		}
	}
	if err := api.Get(ctx, "/api/v1/nodes?labelSelector=node-role.kubernetes.io/control-plane", &nodes); err != nil {
		return retry.Waiting("the list of nodes: %v", err)
	}
	for _, node := range nodes.Items {
		if node.Spec.ProviderID == "" {
			return retry.Waiting("the cloud controller to initialise the node %s", node.Metadata.Name)
		}
	}
	return nil
}

// Volumes returns the IDs of the EBS volumes that the cluster's PersistentVolumes stand for.
func Volumes(ctx context.Context, api API) (ids []string, err error) {
	var volumes struct {
		Items []struct {
			Spec struct {
				CSI struct{ Driver, VolumeHandle string }
			}
		}
	}
	err = api.Get(ctx, "/api/v1/persistentvolumes", &volumes)
	for _, volume := range volumes.Items {
		if volume.Spec.CSI.Driver == driver {
			ids = append(ids, volume.Spec.CSI.VolumeHandle)
		}
	}
	return ids, err
}
