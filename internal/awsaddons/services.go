package awsaddons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/policy"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// finalizer stays on a Service until the controller has deleted its load balancer and security group.
const finalizer = "service.kubernetes.io/load-balancer-cleanup"

// balanced returns the Services that have or await a load balancer, as namespace/name: the cloud controller's, and
// those of other controllers. The rules are wantsLoadBalancer in k8s.io/cloud-provider, and isLBExternal in its AWS part.
func balanced(ctx context.Context, api API) (ours, others []string, err error) {
	var services struct {
		Items []struct {
			Metadata struct {
				Namespace, Name string
				Annotations     map[string]string
				Finalizers      []string
			}
			Spec struct{ Type, LoadBalancerClass string }
		}
	}
	err = api.Get(ctx, "/api/v1/services", &services)
	for _, s := range services.Items {
		name, kind := s.Metadata.Namespace+"/"+s.Metadata.Name, s.Metadata.Annotations["service.beta.kubernetes.io/aws-load-balancer-type"]
		switch {
		case s.Spec.Type != "LoadBalancer" && !slices.Contains(s.Metadata.Finalizers, finalizer):
		case s.Spec.LoadBalancerClass != "" || kind == "external" || kind == "nlb-ip":
			others = append(others, name)
		default:
			ours = append(ours, name)
		}
	}
	return ours, others, err
}

// CheckUnused refuses to part with a cloud controller whose load balancers nothing would update or delete any more.
func CheckUnused(ctx context.Context, api API) error {
	services, _, err := balanced(ctx, api)
	switch {
	case err != nil:
		return fmt.Errorf("aws.cloudController: false needs the API, to see that no Service has a load balancer: %w", err)
	case len(services) > 0:
		return fmt.Errorf("aws.cloudController: false would strand the load balancers of the Services %s; delete them or change their type first",
			strings.Join(services, ", "))
	}
	return nil
}

// Farewell is the cloud controller's last job.
type Farewell struct {
	Settings
	// Wait bounds the whole of it, and Patience the wait for an API that does not answer at all.
	Wait     retry.Policy
	Patience time.Duration
	Warn     func(format string, args ...any)
}

// Run deletes the Services whose load balancers the cloud controller made, and waits until it has removed those.
// A cluster that is already dead must not block its own destruction, so that only gives a warning.
func (f Farewell) Run(ctx context.Context, api API) error {
	tag := policy.ClusterTag(f.ClusterID) + "=owned"
	byHand := "the load balancers, target groups and security groups with the tag " + tag
	first := f.Wait
	first.Deadline = min(f.Patience, first.Deadline)
	var others []string
	err := first.Until(ctx, func() (err error) {
		if _, others, err = balanced(ctx, api); err != nil {
			return retry.Waiting("the list of Services: %v", err)
		}
		return nil
	})
	if errors.Is(err, retry.ErrDeadline) {
		f.Warn("%v. What the cloud controller made is left, and keeps the VPC from being deleted: delete %s. Volumes with that tag hold data", err, byHand)
		return nil
	} else if err != nil {
		return err
	}
	if len(others) > 0 {
		f.Warn("another controller made the load balancers of the Services %s, so they are left", strings.Join(others, ", "))
	}
	if ids, _ := Volumes(ctx, api); len(ids) > 0 {
		f.Warn("the data volumes %s are kept; those that the cluster made have the tag %s", strings.Join(ids, ", "), tag)
	}
	err = f.Wait.Until(ctx, func() error { return release(ctx, api) })
	if errors.Is(err, retry.ErrDeadline) {
		return fmt.Errorf("%w. The control plane is kept; see `kubectl describe service`. To go on without the controller, "+
			"delete %s, remove those Services' finalizers, and destroy again", err, byHand)
	}
	return err
}

func release(ctx context.Context, api API) error {
	services, _, err := balanced(ctx, api)
	if err == nil && len(services) == 0 {
		return nil
	}
	for _, service := range services {
		err = errors.Join(err, api.Delete(ctx, "/api/v1/namespaces/"+strings.Replace(service, "/", "/services/", 1)))
	}
	if err != nil {
		return retry.Waiting("the Services with load balancers to be deleted: %v", err)
	}
	return retry.Waiting("the cloud controller to delete the load balancers of %s", strings.Join(services, ", "))
}
