package talosnode

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	cosi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/state/protobuf/server"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/apid"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
)

// machineAPI follows internal/app/machined/internal/server/v1alpha1/v1alpha1_server.go.
type machineAPI struct {
	machine.UnimplementedMachineServiceServer
	*node
}

func (n *node) register(s *grpc.Server) {
	machine.RegisterMachineServiceServer(s, &machineAPI{node: n})
	cosi.RegisterStateServer(s, server.NewState(n.resources.ReadOnly(apid.IsAdmin)))
}

func (a *machineAPI) onlyControlPlane(what string) error {
	if !a.machine.Get().IsControlPlane() {
		return status.Errorf(codes.Unimplemented, "%s is only available on control plane nodes", what)
	}
	return nil
}

func (a *machineAPI) Version(context.Context, *emptypb.Empty) (*machine.VersionResponse, error) {
	return &machine.VersionResponse{Messages: []*machine.Version{{
		Version:  &machine.VersionInfo{Tag: a.Options.Version, Sha: "stand-in", Os: "linux", Arch: a.Arch},
		Platform: &machine.PlatformInfo{Name: "aws", Mode: "cloud"},
		Features: &machine.FeaturesInfo{Rbac: true},
	}}}, nil
}

func (a *machineAPI) Hostname(context.Context, *emptypb.Empty) (*machine.HostnameResponse, error) {
	hostname, _ := a.machine.Get().Hostname()
	return &machine.HostnameResponse{Messages: []*machine.Hostname{{Hostname: hostname}}}, nil
}

func (a *machineAPI) ServiceList(context.Context, *emptypb.Empty) (*machine.ServiceListResponse, error) {
	list, services := &machine.ServiceList{}, a.services()
	for _, id := range slices.Sorted(maps.Keys(services)) {
		s := services[id]
		list.Services = append(list.Services, &machine.ServiceInfo{
			Id: id, State: s.State, Health: &machine.ServiceHealth{Healthy: s.Healthy, Unknown: s.State != "Running", LastMessage: s.Message},
			Events: &machine.ServiceEvents{Events: []*machine.ServiceEvent{{State: s.State, Msg: s.Message, Ts: timestamppb.Now()}}},
		})
	}
	return &machine.ServiceListResponse{Messages: []*machine.ServiceList{list}}, nil
}

func (a *machineAPI) Kubeconfig(_ *emptypb.Empty, stream machine.MachineService_KubeconfigServer) error {
	if err := a.onlyControlPlane("kubeconfig"); err != nil {
		return err
	}
	m := a.machine.Get()
	admin := m.Cluster().AdminKubeconfig()
	kubeconfig, err := pki.Kubeconfig(m, m.Cluster().Endpoint().String(), "admin", pki.Request{
		CommonName: admin.CommonName(), Organization: admin.CertOrganization(), Lifetime: admin.CertLifetime(),
	})
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	headerErr := archive.WriteHeader(&tar.Header{Name: "kubeconfig", Size: int64(len(kubeconfig)), Mode: 0o600})
	_, err = archive.Write(kubeconfig)
	if err := errors.Join(headerErr, err, archive.Close(), zipper.Close()); err != nil {
		return err
	}
	return stream.Send(&common.Data{Bytes: packed.Bytes()})
}

func (a *machineAPI) Reboot(context.Context, *machine.RebootRequest) (*machine.RebootResponse, error) {
	a.request(sequence{stage: runtime.MachineStageRebooting, reboot: true})
	return &machine.RebootResponse{Messages: []*machine.Reboot{{ActorId: rand.Text()}}}, nil
}

func (a *machineAPI) Shutdown(_ context.Context, in *machine.ShutdownRequest) (*machine.ShutdownResponse, error) {
	a.request(sequence{stage: runtime.MachineStageShuttingDown, drain: !in.Force})
	return &machine.ShutdownResponse{Messages: []*machine.Shutdown{{ActorId: rand.Text()}}}, nil
}

func (a *machineAPI) Reset(_ context.Context, in *machine.ResetRequest) (*machine.ResetResponse, error) {
	if len(in.UserDisksToWipe) > 0 {
		return nil, fmt.Errorf("reset user disk failed: device %s wasn't found", in.UserDisksToWipe[0])
	}
	for _, partition := range in.SystemPartitionsToWipe {
		if in.Mode == machine.ResetRequest_USER_DISKS || !disk.HasPartition(partition.Label) {
			return nil, fmt.Errorf("reset failed: cannot wipe %q in mode %s", partition.Label, in.Mode)
		}
	}
	a.request(sequence{stage: runtime.MachineStageResetting, drain: in.Graceful, reboot: in.Reboot, reset: in})
	return &machine.ResetResponse{Messages: []*machine.Reset{{ActorId: rand.Text()}}}, nil
}
