package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
)

type machine = reconcile.MachineReport

func isMember(m machine) bool { return m.Member != nil }
func votes(m machine) bool    { return isMember(m) && !m.Member.Learner }
func declared(m machine) bool { return m.Wanted || m.Spare }
func answers(m machine) bool  { return m.State != plan.Unreachable }
func hasAgent(m machine) bool { return m.Agent != nil }
func version1(m machine) bool { return hasAgent(m) && m.Agent.Protocol < agentapi.Protocol }
func standsBy(m machine) bool { return healer(m).StandingBy }

// healer returns the zero value for a machine that is silent or cannot heal.
func healer(m machine) agentapi.Healer {
	if m.Agent == nil || m.Agent.Healer == nil {
		return agentapi.Healer{}
	}
	return *m.Agent.Healer
}

func detail(m machine) string { return cmp.Or(m.Detail, healer(m).Note) }

// describe is a sentence on a machine's state.
func describe(m machine) string {
	if detail(m) == "" {
		return m.Name + " is " + state(m)
	}
	return fmt.Sprintf("%s is %s (%s)", m.Name, state(m), detail(m))
}

func names(machines []machine) string {
	list := make([]string, len(machines))
	for i, m := range machines {
		list[i] = m.Name
	}
	return strings.Join(list, ", ")
}

func (f Facts) where(keep func(machine) bool) []machine {
	return slices.DeleteFunc(slices.Clone(f.Machines), func(m machine) bool { return !keep(m) })
}

func (f Facts) silent() bool { return len(f.Machines) > 0 && len(f.where(answers)) == 0 }

func (f Facts) heals() bool {
	return slices.ContainsFunc(f.Machines, func(m machine) bool { return healer(m).Enabled })
}

// mayHeal reports whether a machine would begin a healing.
func (f Facts) mayHeal(m machine) bool {
	return healer(m).Enabled && healer(m).Enrollment.ClusterID == f.ClusterID && !f.Healings.Exhausted(m.Name) && !f.hasAlarm(pb.AlarmType_NOSPACE)
}

func (f Facts) hasAlarm(alarm pb.AlarmType) bool {
	return slices.ContainsFunc(f.Machines, func(m machine) bool { return reconcile.HasAlarm(m.Etcd, alarm) })
}

func (f Facts) size() (size int64) {
	for _, m := range f.Machines {
		size = max(size, m.Etcd.GetDbSize())
	}
	return size
}

func (f Facts) quota() int64 { return int64(f.Spec.QuotaMib) << 20 }

func (f Facts) location() string { return "s3://" + f.Spec.Bucket + "/" + f.Spec.Prefix }

// lastDrill returns the newest that any machine knows of, with the deltas that any of them knows to be damaged.
func (f Facts) lastDrill() (last agentapi.Drill) {
	damaged := []string{}
	for _, m := range f.where(hasAgent) {
		if drill := m.Agent.Drill; drill != nil {
			if drill.Time.After(last.Time) || drill.Time.Equal(last.Time) && last.Error == "" {
				last = *drill
			}
			damaged = append(damaged, drill.Damaged...)
		}
	}
	slices.Sort(damaged)
	last.Damaged = slices.Compact(damaged)
	return last
}

// Unused returns a value for restoreFrom that the tier has not restored yet, since each value restores only once.
func Unused(source string, restored []string) string {
	value := source
	for n := 2; slices.Contains(restored, value); n++ {
		value = fmt.Sprintf("%s #%d", source, n)
	}
	return value
}
