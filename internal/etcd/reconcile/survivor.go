package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

const (
	// positionTimeout leaves each agent time to read through the end of its log.
	positionTimeout = 5 * time.Minute
	// learnerPanic is the message that etcd panics with when it is forced to found a cluster on a learner's data.
	learnerPanic = "removed all voters"
)

// survivor is a machine that still has a member's data.
type survivor struct {
	*probe
	// position is the term and index at which its log ends, as text that sorts.
	position string
}

func (o *observation) hasSurvivor() bool {
	return slices.ContainsFunc(o.Machines, plan.Machine.HasUsableData)
}

// findSurvivors returns at least one survivor. Those with the most recent log come first, as in an election.
func findSurvivors(ctx context.Context, o *observation) ([]survivor, error) {
	ctx, cancel := context.WithTimeout(ctx, positionTimeout)
	defer cancel()
	var found []survivor
	for _, p := range o.probes {
		if p.agent == nil || !o.machine(p).HasUsableData() {
			continue
		}
		log, err := p.agent.ReadLog(ctx)
		if err != nil {
			return nil, err
		}
		found = append(found, survivor{p, fmt.Sprintf("%020d-%020d", log.End.Term, log.End.Index)})
	}
	if len(found) == 0 {
		var states []string
		for _, m := range o.Machines {
			states = append(states, m.String())
		}
		return nil, fmt.Errorf("no member has survived (%s); use latest", strings.Join(states, ", "))
	}
	slices.SortStableFunc(found, func(a, b survivor) int { return strings.Compare(b.position, a.position) })
	return found, nil
}

// stageSurvivor has the voter with the longest log copy its data.
func (r *restorer) stageSurvivor(ctx context.Context, o *observation) (stagedData, error) {
	if o.HasQuorum() {
		return stagedData{}, errors.New("the tier has a quorum, so it heals without a restore; take restoreFrom out")
	}
	// The founder is reset last. If it holds staged data and no survivor is left, a run was killed just before it
	// founded the new cluster, and the staged data is all that remains.
	if p := o.find(func(p *probe) bool { return p.agent != nil && p.agent.Staged != "" }); p != nil && !o.hasSurvivor() {
		if p.agent.Staged != r.spec.RestoreFrom {
			return stagedData{}, fmt.Errorf("the restore %q was interrupted, and %s holds its data; put that value back", p.agent.Staged, p.name)
		}
		return stagedData{machine: p.name}, nil
	}
	survivors, err := findSurvivors(ctx, o)
	if err != nil {
		return stagedData{}, err
	}
	for _, s := range survivors {
		// A learner cannot be the source of a restore. Without a quorum the member list may be out of date,
		// so the only sure way to recognise a learner is to try.
		staged, err := r.stageOn(ctx, s.probe, agentapi.Stage{})
		if err == nil || !strings.Contains(err.Error(), learnerPanic) {
			if staged.position = survivors[0].position; err == nil && s.position < staged.position {
				r.reporter.Warn("the learner %s had a longer log (term-index %s) than %s (%s), and those last writes are not restored; its data stays in /var/lib/kubetier/previous",
					survivors[0].name, staged.position, s.name, s.position)
			}
			return staged, err
		}
		r.reporter.Warn("%s is passed over: it was a learner, and a learner cannot be the source of a restore", s.name)
	}
	return stagedData{}, errors.New("no voter has survived; use latest")
}
