package client

import (
	"context"
	"errors"
)

// InstallAgent sends the agent to the stub on a machine that has answered with ErrNoAgent.
func (d *Dialer) InstallAgent(ctx context.Context, host string, programs Programs) error {
	return errors.ErrUnsupported
}
