package reconcile

import (
	"context"

	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// lock comes before every step, and keeps a member from defragmenting during a change. Such a member serves nothing,
// so together they could cost the quorum. It returns a retry.NotYet while a member is at it.
// Without a quorum nobody can take the lock.
func lock(ctx context.Context, o *observation) error {
	if !o.HasQuorum() {
		return nil
	}
	switch held, err := o.healthy()[0].etcd.Lock(ctx); {
	case err != nil:
		return retry.Waiting("the lock that keeps members from defragmenting: %w", err)
	case !held:
		return retry.Waiting("a member to finish defragmenting")
	}
	return nil
}

func unlock(ctx context.Context, o *observation) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if o.HasQuorum() {
		_ = o.healthy()[0].etcd.Unlock(ctx) // If this fails, the lock ends with its lease.
	}
}
