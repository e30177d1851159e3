package addons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetier/pulumi-kubetier/internal/aws/policy"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// finalizer stays on a Service until the controller has deleted its load balancer and security group.
const finalizer = "service.kubernetes.io/load-balancer-cleanup"

// loadBalancerServices returns the Services that have or await a load balancer, as namespace/name: those that the cloud
// controller serves, and those that other controllers serve. It follows wantsLoadBalancer in k8s.io/cloud-provider, and
// isLBExternal in k8s.io/cloud-provider-aws.
func loadBalancerServices(ctx context.Context, api API) (ours, others []string, err error) {
	var services corev1.ServiceList
	err = api.Get(ctx, "/api/v1/services", &services)
	for _, s := range services.Items {
		name, kind := s.Namespace+"/"+s.Name, s.Annotations["service.beta.kubernetes.io/aws-load-balancer-type"]
		switch {
		case s.Spec.Type != corev1.ServiceTypeLoadBalancer && !slices.Contains(s.Finalizers, finalizer):
		case s.Spec.LoadBalancerClass != nil || kind == "external" || kind == "nlb-ip":
			others = append(others, name)
		default:
			ours = append(ours, name)
		}
	}
	return ours, others, err
}

// CheckUnused returns an error unless the cloud controller has no load balancers. If it were removed while it had any,
// nothing would update or delete them.
func CheckUnused(ctx context.Context, api API) error {
	services, _, err := loadBalancerServices(ctx, api)
	switch {
	case err != nil:
		return fmt.Errorf("aws.cloudController: false needs the API, to see that no Service has a load balancer: %w", err)
	case len(services) > 0:
		return fmt.Errorf("aws.cloudController: false would strand the load balancers of the Services %s; delete them or change their type first",
			strings.Join(services, ", "))
	}
	return nil
}

// Cleanup removes the cloud controller's load balancers before the cluster is destroyed.
type Cleanup struct {
	Settings
	// Wait limits the wait for the load balancers to be deleted.
	Wait retry.Policy
	// APITimeout limits the wait for the API's first answer.
	APITimeout time.Duration
	Warn       func(format string, args ...any)
}

// Run deletes the Services whose load balancers the cloud controller made, and waits until it has removed those.
// If the API does not answer, Run only warns, so that a cluster that is down can still be destroyed.
func (c Cleanup) Run(ctx context.Context, api API) error {
	tag := policy.ClusterTag(c.ClusterID) + "=owned"
	byHand := "the load balancers, target groups and security groups with the tag " + tag
	first := c.Wait
	first.Deadline = min(c.APITimeout, first.Deadline)
	var others []string
	err := first.Until(ctx, func() (err error) {
		if _, others, err = loadBalancerServices(ctx, api); err != nil {
			return retry.Waiting("the list of Services: %v", err)
		}
		return nil
	})
	if errors.Is(err, retry.ErrDeadline) {
		c.Warn("%v. What the cloud controller made is left, and keeps the VPC from being deleted: delete %s. Volumes with that tag hold data", err, byHand)
		return nil
	} else if err != nil {
		return err
	}
	if len(others) > 0 {
		c.Warn("another controller made the load balancers of the Services %s, so they are left", strings.Join(others, ", "))
	}
	if ids, _ := Volumes(ctx, api); len(ids) > 0 {
		c.Warn("the data volumes %s are kept; those that the cluster made have the tag %s", strings.Join(ids, ", "), tag)
	}
	err = c.Wait.Until(ctx, func() error { return deleteServices(ctx, api) })
	if errors.Is(err, retry.ErrDeadline) {
		return fmt.Errorf("%w. The control plane is kept; see `kubectl describe service`. To go on without the controller, "+
			"delete %s, remove those Services' finalizers, and destroy again", err, byHand)
	}
	return err
}

// deleteServices deletes the Services that the cloud controller serves. It returns nil once they are gone.
func deleteServices(ctx context.Context, api API) error {
	services, _, err := loadBalancerServices(ctx, api)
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
