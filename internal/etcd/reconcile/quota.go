package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// ensureWritable clears the NOSPACE alarm of a database that has room again, and proves that a write commits.
// It returns a reason to refuse, or "".
func (r *reconciler) ensureWritable(ctx context.Context, o *observation) string {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	member := o.healthy()[0].etcd
	if o.hasAlarm(pb.AlarmType_NOSPACE) {
		if !o.fitsQuota(r.spec.QuotaMib) {
			return fmt.Sprintf("the database has reached its quota of %d MiB, and refuses writes. Raise quotaMib and run `pulumi up`", r.spec.QuotaMib)
		}
		if err := member.DisarmNoSpace(ctx); err != nil {
			return fmt.Sprintf("the space alarm could not be lifted: %v. Run `pulumi up` again", err)
		}
	}
	if err := member.CheckWrite(ctx); err != nil {
		return fmt.Sprintf("every member votes, but a write fails: %v. See `etcdctl alarm list`", err)
	}
	return ""
}

func (o *observation) hasAlarm(alarm pb.AlarmType) bool {
	return slices.ContainsFunc(o.healthy(), func(p *probe) bool { return HasAlarm(p.etcd.Status, alarm) })
}

// HasAlarm reports whether a member's status, which may be nil, shows an alarm. etcd lists alarms there only as text.
func HasAlarm(status *pb.StatusResponse, alarm pb.AlarmType) bool {
	return strings.Contains(strings.Join(status.GetErrors(), " "), alarm.String())
}

// fitsQuota reports whether the database of every healthy member takes at most nine tenths of a quota.
func (o *observation) fitsQuota(quotaMib int) bool {
	return !slices.ContainsFunc(o.healthy(), func(p *probe) bool { return !plan.FitsQuota(p.etcd.Status.DbSize, quotaMib) })
}
