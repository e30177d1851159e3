package talosnode

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net"

	cosi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/state/protobuf/server"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/apid"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// maintenance serves until someone sends a valid config, and returns it.
func (n *node) maintenance(ctx context.Context) ([]byte, error) {
	listener, err := net.Listen("tcp", fmt.Sprint(":", constants.ApidPort))
	if err != nil {
		return nil, err
	}
	log.Print("entering maintenance service")
	stage := runtime.NewMachineStatus()
	*stage.TypedSpec() = runtime.MachineStatusSpec{Stage: runtime.MachineStageMaintenance, Status: runtime.MachineStatusStatus{Ready: true}}
	n.resources.Put(stage)
	ctx, done := context.WithCancel(ctx)
	defer done()
	api := &maintenanceAPI{node: n, done: done}
	err = apid.ServeMaintenance(ctx, listener, spec.Machine{Instance: n.instance}, func(s *grpc.Server) {
		machine.RegisterMachineServiceServer(s, api)
		cosi.RegisterStateServer(s, server.NewState(n.resources.ReadOnly(func(context.Context) bool { return false })))
	})
	if data := api.received.Get(); data != nil {
		return data, nil
	}
	return nil, cmp.Or(err, ctx.Err())
}

// maintenanceAPI follows internal/app/maintenance/server.go, where even Version is Unimplemented.
type maintenanceAPI struct {
	machine.UnimplementedMachineServiceServer
	node     *node
	received loop.Value[[]byte]
	done     func()
}

func (a *maintenanceAPI) ApplyConfiguration(ctx context.Context, in *machine.ApplyConfigurationRequest) (*machine.ApplyConfigurationResponse, error) {
	if in.Mode == machine.ApplyConfigurationRequest_NO_REBOOT || in.Mode == machine.ApplyConfigurationRequest_STAGED {
		return nil, status.Errorf(codes.Unimplemented, "apply configuration mode %s is not supported in maintenance mode", in.Mode)
	}
	_, warnings, err := spec.Load(ctx, in.Data, a.node.resources)
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "configuration validation failed: %s", err)
	}
	// The reply leaves its mode at the zero value, REBOOT, although the machine just goes on booting.
	reply := &machine.ApplyConfiguration{Warnings: warnings}
	if in.DryRun {
		reply.ModeDetails = "Dry run summary:\nNode is running in maintenance mode and does not have a config yet."
	} else {
		a.received.Set(in.Data)
		a.done()
	}
	return &machine.ApplyConfigurationResponse{Messages: []*machine.ApplyConfiguration{reply}}, nil
}
