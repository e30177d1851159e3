package reconcile

import (
	"context"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
)

// Dialer reaches machines by their address, and all I/O goes through it. Its methods are called concurrently.
// The results of Agent and Member hold the interfaces that make changes: agentapi.Orders and client.MemberAPI.
// *client.Dialer is the real one.
type Dialer interface {
	Agent(ctx context.Context, address string) (*client.Agent, error)
	Member(ctx context.Context, address string) (*client.Member, error)
	// InstallAgent is the one method that changes a machine. It has no agent to give an order to yet.
	InstallAgent(ctx context.Context, address string, programs client.Programs) error
}

// Reporter tells the user how things go.
type Reporter interface {
	// Status replaces the line that says what is being done or waited for.
	Status(text string)
	Warn(format string, args ...any)
}
