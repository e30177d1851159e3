package reconcile

import (
	"context"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
)

// Dialer reaches machines by their address, and all I/O goes through it. Its methods change nothing on a machine, and
// are called concurrently. Their results hold the interfaces that make changes: agentapi.Orders and client.MemberAPI.
// *client.Dialer is the real one.
type Dialer interface {
	Agent(ctx context.Context, address string) (*client.Agent, error)
	Member(ctx context.Context, address string) (*client.Member, error)
}

// Reporter tells the user how things go.
type Reporter interface {
	// Status replaces the line that says what is being done or waited for.
	Status(text string)
	Warn(format string, args ...any)
}
