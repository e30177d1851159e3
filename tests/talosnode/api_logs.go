package talosnode

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/etcd"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/staticpod"
)

// consoleLog holds a copy of this boot's console, which is also the log of Talos's own services.
const consoleLog = "/system/console.log"

// containers returns the static pods' containers, and the log of each by its ID.
func (n *node) containers() (all []*machine.ContainerInfo, logs map[string]string) {
	logs = map[string]string{}
	pods := n.pods.Running.Get()
	for _, key := range slices.Sorted(maps.Keys(pods)) {
		pod := pods[key]
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			info := &machine.ContainerInfo{
				Namespace: constants.K8sContainerdNamespace, Id: key + ":" + c.Name, PodId: key, Name: c.Name, Image: c.Image, Status: "CONTAINER_EXITED",
			}
			if c.State.Running != nil {
				info.Status = "CONTAINER_RUNNING"
			}
			all, logs[info.Id] = append(all, info), staticpod.LogFile(pod.Name, c.Name)
		}
	}
	return all, logs
}

func (a *machineAPI) Containers(_ context.Context, in *machine.ContainersRequest) (*machine.ContainersResponse, error) {
	if in.Namespace != constants.K8sContainerdNamespace {
		return nil, status.Error(codes.Unimplemented, "the lab lists only Kubernetes containers: add --kubernetes")
	}
	all, _ := a.containers()
	return &machine.ContainersResponse{Messages: []*machine.Container{{Containers: all}}}, nil
}

func (a *machineAPI) Logs(in *machine.LogsRequest, stream machine.MachineService_LogsServer) error {
	logs := map[string]string{"etcd": etcd.LogFile}
	for _, service := range []string{"machined", "controller-runtime", "apid", "trustd", "kubelet"} {
		logs[service] = consoleLog
	}
	if in.Namespace == constants.K8sContainerdNamespace {
		_, logs = a.containers()
	}
	if logs[in.Id] == "" {
		return status.Errorf(codes.NotFound, "log %q was not registered", in.Id)
	}
	return a.sendLog(stream, logs[in.Id], int(in.TailLines), in.Follow)
}

func (a *machineAPI) Dmesg(in *machine.DmesgRequest, stream machine.MachineService_DmesgServer) error {
	return a.sendLog(stream, consoleLog, -1, in.Follow)
}

// sendLog sends the last lines of a file, or all of them if tail is negative.
func (n *node) sendLog(stream grpc.ServerStreamingServer[common.Data], file string, tail int, follow bool) error {
	if follow {
		return status.Error(codes.Unimplemented, "the lab does not follow logs")
	}
	content, err := n.disk.Read(file)
	if err != nil {
		return err
	}
	lines := slices.Collect(bytes.Lines(content))
	if tail >= 0 {
		lines = lines[max(0, len(lines)-tail):]
	}
	for _, line := range lines {
		if err := stream.Send(&common.Data{Bytes: line}); err != nil {
			return err
		}
	}
	return nil
}
