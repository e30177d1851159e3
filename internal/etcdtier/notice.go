package etcdtier

import (
	"context"

	"github.com/kubetier/pulumi-kubetier/internal/provider"
)

// NoticeInputs say where backups are.
type NoticeInputs struct {
	Location string `json:"location" provider:"replace"`
}

// Notice says, as it is deleted, where the backups that outlive the stack are.
var Notice = provider.Resource[NoticeInputs, struct{}]{
	Token: "kubetier:internal:KeptBackups",
	Apply: func(context.Context, *provider.Call[NoticeInputs, struct{}]) (*struct{}, error) {
		return &struct{}{}, nil
	},
	Delete: func(_ context.Context, call *provider.Call[NoticeInputs, struct{}]) error {
		call.Warn("the backups are kept in %[1]s; a tier with restoreFrom: %[1]slatest starts from them", call.In.Location)
		return nil
	},
}
