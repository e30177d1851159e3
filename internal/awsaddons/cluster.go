package awsaddons

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// API is the part of a Kubernetes client that the add-ons need. *kube.Client has it.
type API interface {
	Get(ctx context.Context, path string, into any) error
	Exists(ctx context.Context, path string) (bool, error)
	Apply(ctx context.Context, path string, object any) error
	Delete(ctx context.Context, path string) error
}

// Install applies the objects, and deletes those at the earlier paths that are no longer among them.
func Install(ctx context.Context, api API, objects map[string]Object, earlier []string) error {
	paths := slices.Sorted(maps.Keys(objects))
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
	for _, path := range earlier {
		if objects[path] != nil {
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
