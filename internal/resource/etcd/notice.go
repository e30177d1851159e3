package etcd

import (
	"context"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
)

// NoticeInputs say where backups are.
type NoticeInputs struct {
	Location string `json:"location" provider:"replace"`
}

// notice tells the user, when it is deleted with the stack, where the backups are kept.
var notice = provider.Resource[NoticeInputs, struct{}]{
	Token: NoticeToken,
	Apply: func(context.Context, *provider.Call[NoticeInputs, struct{}]) (*struct{}, error) {
		return &struct{}{}, nil
	},
	Delete: func(_ context.Context, call *provider.Call[NoticeInputs, struct{}]) error {
		call.Warn("the backups are kept in %[1]s; a tier with restoreFrom: %[1]slast-write starts from them", call.In.Location)
		return nil
	},
}
