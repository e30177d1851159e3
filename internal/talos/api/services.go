package api

import (
	"context"
	"fmt"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
)

// maxQuote is the most characters that are quoted from a service's log.
const maxQuote = 500

// OnNode returns a context in which a control-plane machine forwards calls to the machine at a private address.
func OnNode(ctx context.Context, address string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "node", address)
}

// RestartKubelet restarts the kubelet. Its pods go on running.
func (c *Client) RestartKubelet(ctx context.Context) error {
	_, err := c.machine.ServiceRestart(ctx, &machineapi.ServiceRestartRequest{Id: "kubelet"})
	return err
}

// FailingServices describes each Talos service that does not run or is unhealthy. With quote, it adds the last event and log line.
func (c *Client) FailingServices(ctx context.Context, quote bool) (failing []string, err error) {
	reply, err := c.machine.ServiceList(ctx, &emptypb.Empty{})
	if err != nil {
		return nil, err
	}
	message, err := only(reply.GetMessages())
	for _, service := range message.GetServices() {
		state, health := service.GetState(), service.GetHealth()
		if state == "Finished" || state == "Skipped" || state == "Running" && health.GetHealthy() {
			continue
		}
		// Unknown health means that a service has no health check, so running is enough. The kubelet does have one,
		// and its health is unknown until the first check has finished.
		if state == "Running" && health.GetUnknown() && service.GetId() != "kubelet" {
			continue
		}
		text := fmt.Sprintf("Its service %s is %s", service.GetId(), state)
		if events := service.GetEvents().GetEvents(); quote && len(events) > 0 {
			text += fmt.Sprintf(" (%s)", events[len(events)-1].GetMsg())
		}
		if line := c.lastLogLine(ctx, service.GetId()); quote && line != "" {
			text += fmt.Sprintf(", and last logged: %.*s", maxQuote, line)
		}
		failing = append(failing, text)
	}
	return failing, err
}

// lastLogLine returns the last line of a service's log, or "" if the service has never started.
func (c *Client) lastLogLine(ctx context.Context, service string) string {
	stream, err := c.machine.Logs(ctx, &machineapi.LogsRequest{Namespace: constants.SystemContainerdNamespace, Id: service, TailLines: 1})
	var text strings.Builder
	for err == nil {
		var chunk *common.Data
		chunk, err = stream.Recv()
		text.Write(chunk.GetBytes())
	}
	return strings.TrimSpace(text.String())
}
