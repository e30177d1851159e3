package etcdtier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
)

const (
	// positionTimeout leaves each agent time to read through the end of its log.
	positionTimeout = 5 * time.Minute
	// learnerPanic is what etcd dies of when it is forced to found a cluster on a learner's data.
	learnerPanic = "removed all voters"
)

// survivor is a machine that still has a member's data.
type survivor struct {
	*probe
	// position is how far its log goes, as text that sorts.
	position string
}

func (l *look) hasSurvivor() bool { return slices.ContainsFunc(l.Machines, membership.Machine.Usable) }

// survivors returns at least one, in the order in which an election would favour them.
func (l *look) survivors(ctx context.Context) ([]survivor, error) {
	ctx, cancel := context.WithTimeout(ctx, positionTimeout)
	defer cancel()
	var found []survivor
	for _, p := range l.probes {
		if p.agent == nil || !l.machine(p).Usable() {
			continue
		}
		position, err := p.agent.Do(ctx, "position", nil)
		if err != nil {
			return nil, err
		}
		found = append(found, survivor{p, position})
	}
	if len(found) == 0 {
		var states []string
		for _, m := range l.Machines {
			states = append(states, m.String())
		}
		return nil, fmt.Errorf("no member has survived (%s); use latest", strings.Join(states, ", "))
	}
	slices.SortStableFunc(found, func(a, b survivor) int { return strings.Compare(b.position, a.position) })
	return found, nil
}

// stageSurvivor has the voter with the longest log copy its data.
func (r *run) stageSurvivor(ctx context.Context, l *look) (staging, error) {
	if l.HasQuorum() {
		return staging{}, errors.New("the tier has a quorum, so it heals without a restore; take restoreFrom out")
	}
	// The founder is reset last, so if it has been, a run was killed just before the end.
	if p := l.find(func(p *probe) bool { return p.agent != nil && p.agent.Staged != "" }); p != nil && !l.hasSurvivor() {
		if p.agent.Staged != r.in.RestoreFrom {
			return staging{}, fmt.Errorf("the restore %q was interrupted, and %s holds its data; put that value back", p.agent.Staged, p.name)
		}
		return staging{on: p.name}, nil
	}
	survivors, err := l.survivors(ctx)
	if err != nil {
		return staging{}, err
	}
	for _, s := range survivors {
		// Without a quorum, nothing else is sure to tell a learner.
		staged, err := r.stageOn(ctx, s.probe, Survivor, etcdclient.Order{})
		if err == nil || !strings.Contains(err.Error(), learnerPanic) {
			if staged.position = survivors[0].position; err == nil && s.position < staged.position {
				r.warn("the learner %s had a longer log (term-index %s) than %s (%s), and those last writes are not restored; its data stays in /var/lib/kubetier/previous",
					survivors[0].name, staged.position, s.name, s.position)
			}
			return staged, err
		}
		r.warn("%s is passed over: it was a learner, and etcd founds no cluster on one", s.name)
	}
	return staging{}, errors.New("no voter has survived; use latest")
}
