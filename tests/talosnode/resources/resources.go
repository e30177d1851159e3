// Package resources is the machine's COSI state: what `talosctl get` reads.
package resources

import (
	"context"
	"errors"
	"log"
	"slices"
	"strings"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/cosi-project/runtime/pkg/state/registry"
	"github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Store holds resources in memory.
type Store struct {
	state.State
	mu sync.Mutex
}

// New returns a store that knows the kinds which the stand-in publishes.
func New(ctx context.Context) (*Store, error) {
	store := &Store{State: state.WrapCore(namespaced.NewState(inmem.Build))}
	namespaces, kinds := registry.NewNamespaceRegistry(store), registry.NewResourceRegistry(store)
	err := errors.Join(namespaces.RegisterDefault(ctx), kinds.RegisterDefault(ctx))
	for _, name := range []string{config.NamespaceName, k8s.NamespaceName, k8s.ControlPlaneNamespaceName, network.NamespaceName, runtime.NamespaceName} {
		err = errors.Join(err, namespaces.Register(ctx, name, ""))
	}
	for _, kind := range []meta.ResourceWithRD{
		&config.MachineConfig{}, &config.MachineType{}, &network.HostnameStatus{},
		&runtime.MachineStatus{}, &runtime.PlatformMetadata{}, &runtime.Version{}, &v1alpha1.Service{},
		&k8s.Nodename{}, &k8s.StaticPodStatus{}, &k8s.Endpoint{}, &k8s.AdmissionControlConfig{},
		&k8s.APIServerConfig{}, &k8s.ControllerManagerConfig{}, &k8s.SchedulerConfig{},
	} {
		err = errors.Join(err, kinds.Register(ctx, kind))
	}
	return store, err
}

// Put creates or updates a resource, and returns its version, which only a change raises.
func (s *Store) Put(r resource.Resource) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx := context.Background()
	old, err := s.Get(ctx, r.Metadata())
	if err != nil {
		err = s.Create(ctx, r)
	} else if *r.Metadata() = old.Metadata().Copy(); !resource.Equal(old, r) {
		err = s.Update(ctx, r)
	}
	if err != nil {
		log.Printf("publishing %s: %v", r.Metadata(), err)
	}
	return r.Metadata().Version().String()
}

// Replace makes all the only resources of their kind.
func (s *Store) Replace(kind resource.Kind, all []resource.Resource) {
	for _, r := range all {
		s.Put(r)
	}
	list, err := s.List(context.Background(), kind)
	for _, old := range list.Items {
		if !slices.ContainsFunc(all, func(r resource.Resource) bool { return r.Metadata().ID() == old.Metadata().ID() }) {
			err = errors.Join(err, s.Destroy(context.Background(), old.Metadata()))
		}
	}
	if err != nil {
		log.Printf("publishing %s: %v", kind.Type(), err)
	}
}

// ReadOnly is the store as API clients see it (internal/app/resources/access.go in Talos).
func (s *Store) ReadOnly(isAdmin func(context.Context) bool) state.CoreState {
	return state.Filter(s.State, func(ctx context.Context, access state.Access) error {
		if !access.Verb.Readonly() {
			return status.Error(codes.PermissionDenied, "write access is not allowed")
		}
		kind, err := safe.StateGetByID[*meta.ResourceDefinition](ctx, s, strings.ToLower(access.ResourceType))
		if err != nil {
			return status.Errorf(codes.PermissionDenied, "resource type %q is not supported", access.ResourceType)
		}
		if kind.TypedSpec().Sensitivity == meta.Sensitive && !isAdmin(ctx) {
			return status.Error(codes.PermissionDenied, "not authorized")
		}
		if _, err := safe.StateGetByID[*meta.Namespace](ctx, s, access.ResourceNamespace); err != nil {
			return status.Errorf(codes.PermissionDenied, "namespace %q is not supported", access.ResourceNamespace)
		}
		return nil
	})
}
