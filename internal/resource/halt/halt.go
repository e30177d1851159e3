// Package halt holds the resource that ends a deployment which goes on after an error.
package halt

import (
	"context"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
)

// Token is the resource's type. It is never stored.
const Token = "kubetier:internal:Halt"

// Inputs name the machine or the pool that the deployment could not bring into service.
type Inputs struct {
	Name string `json:"name"`
}

type call = provider.Call[Inputs, struct{}]

// Resource is always refused. The engine stops at a failed Check even under --continue-on-error, before it deletes anything. It
// does not check a resource that --target leaves out, or a new one in a destroy or a refresh, so those go on.
var Resource = provider.Resource[Inputs, struct{}]{
	Token: Token,
	Check: func(_ context.Context, c *call) error {
		return fmt.Errorf("%s failed or was skipped, so the deployment stops here, in spite of --continue-on-error: Pulumi would go on to "+
			"terminate replaced machines that may still be in service. Fix the earlier error and run `pulumi up` again. "+
			"If there was none, and you left it out with --exclude, add --exclude '**%s**'", c.In.Name, Token)
	},
	Apply: func(context.Context, *call) (*struct{}, error) { return &struct{}{}, nil },
}
