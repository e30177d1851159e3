package etcdtier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// patience is how long a reason to refuse must last. An election or a restart is over well within it.
const patience = 20 * time.Second

// refusals turns a reason to refuse into a wait, until it has lasted too long.
type refusals struct{ since time.Time }

// judge takes the current reason, or "" when there is none.
func (r *refusals) judge(reason string, deadline time.Duration) error {
	if reason == "" {
		r.since = time.Time{}
		return nil
	}
	if r.since.IsZero() {
		r.since = time.Now()
	}
	if time.Since(r.since) >= min(patience, deadline/2) {
		return errors.New(reason)
	}
	what, _, _ := strings.Cut(reason, ". ")
	// The status line is short. An error at the deadline has the way out too.
	return retry.After("waiting for this to pass: "+what, "this to pass: %s", reason)
}

// run is one attempt to bring a tier in line with its machines.
type run struct {
	in     MembershipInputs
	dialer *etcdclient.Dialer
	policy retry.Policy
	hosts  []host
	warn   func(format string, args ...any)
	// cluster is set as soon as the cluster exists, and checked by every survey after that.
	cluster     uint64
	safeguarded bool
	suspect     uint64
	suspected   time.Time
	refusals    refusals
	// adopted is the restoreFrom of a killed run, whose cluster this one has taken on.
	adopted string
	// converged is the survey that found nothing left to do. Its connections are closed.
	converged *look
	// choose, during a move, says which machines are wanted.
	choose func(*look)
}

// look surveys the tier. The caller closes the result.
func (r *run) look(ctx context.Context) *look {
	l := survey(ctx, r.dialer, r.cluster, r.hosts)
	if r.cluster == 0 && l.HasQuorum() {
		r.cluster = l.cluster
	}
	if r.choose != nil {
		r.choose(l)
	}
	return l
}

// with surveys the tier and hands the result to do.
func (r *run) with(ctx context.Context, do func(*look) error) error {
	l := r.look(ctx)
	defer l.close()
	return do(l)
}

// converge takes the planner's steps until it is done. The deadline starts anew with each new set of voters.
func (r *run) converge(ctx context.Context) error {
	seen := map[string]bool{}
	for done := false; !done; {
		err := r.policy.Until(ctx, func() error {
			return r.with(ctx, func(l *look) (err error) {
				if voters := voterNames(l.View); !seen[voters] {
					seen[voters] = true
					return nil
				}
				done, err = r.advance(ctx, l)
				return err
			})
		})
		if errors.Is(err, retry.ErrDeadline) {
			return fmt.Errorf("%w. %s", err, r.dropLearners(ctx))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func voterNames(v membership.View) string {
	var names []string
	for _, m := range v.Voters() {
		names = append(names, m.Machine)
	}
	return strings.Join(names, ", ")
}

// advance takes one step. Short of done, it returns what is being waited for, or why it must stop.
func (r *run) advance(ctx context.Context, l *look) (done bool, err error) {
	if err := r.renew(ctx, l); err != nil {
		return false, err
	}
	step := membership.Next(l.View)
	if err := r.doubt(step); err != nil {
		return false, err
	}
	var refusal string
	switch {
	case step.Action == membership.Refuse:
		refusal = step.Reason
	case step.Action == membership.Done:
		refusal = r.finish(ctx, l)
	case step.Changes() && l.HasQuorum() && len(l.Leaving()) > 0:
		if err := r.safeguard(ctx, l, "before-change"); err != nil {
			refusal = err.Error()
		}
	}
	if err := r.refusals.judge(refusal, r.policy.Deadline); err != nil {
		return false, err
	}
	if step.Action == membership.Wait {
		return false, retry.Waiting("%s", step.Reason)
	}
	if step.Changes() {
		return false, r.take(ctx, l, step)
	}
	r.policy.Status("every member votes: " + voterNames(l.View))
	r.converged = l
	return true, nil
}

// renew has each wanted machine fetch its new certificates now, and not at its next turn.
func (r *run) renew(ctx context.Context, l *look) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var pending []string
	for _, p := range l.probes {
		if p.wanted && p.agent != nil && Fingerprint(p.agent.Certificate.Raw) != r.in.Machines[p.key].Certificate {
			if _, err := p.agent.Do(ctx, "fetch", nil); err != nil {
				return retry.Waiting("new certificates to be fetched: %w", err)
			}
			pending = append(pending, p.name)
		}
	}
	if len(pending) > 0 {
		return retry.Waiting("%s to use new certificates", strings.Join(pending, ", "))
	}
	return nil
}

// safeguard takes the one snapshot that comes before a healthy member is let go.
func (r *run) safeguard(ctx context.Context, l *look, reason string) error {
	if r.safeguarded || !r.in.Backups {
		return nil
	}
	if err := r.snapshot(ctx, l, reason); err != nil && !r.in.SnapshotOptional {
		return fmt.Errorf("the snapshot that comes before a change failed: %w. Mend that, or set backups.proceedOnFailure, and run `pulumi up` again", err)
	} else if err != nil {
		r.warn("going on without a snapshot: %v", err)
	}
	r.safeguarded = true
	return nil
}

// doubt holds back the removal of an unhealthy voter whose machine still runs, until it has been unhealthy for a
// while. One missed probe, as during a defragmentation, must not cost a member before its successor votes.
func (r *run) doubt(step membership.Step) error {
	m := step.Member
	mayRun := slices.Contains(r.in.RunningIDs, instanceOf(m.Machine)) || r.choose != nil
	if step.Action != membership.Remove || m.Learner || m.Healthy || step.Machine.Lost() || !mayRun {
		r.suspect = 0
		return nil
	}
	if r.suspect != m.ID {
		r.suspect, r.suspected = m.ID, time.Now()
	}
	if time.Since(r.suspected) < min(patience, r.policy.Deadline/2) {
		return retry.Waiting("%s to recover, before it is removed as dead", m.Machine)
	}
	return nil
}

func (r *run) snapshot(ctx context.Context, l *look, reason string) error {
	ctx, cancel := context.WithTimeout(ctx, r.policy.Deadline)
	defer cancel()
	r.policy.Status("taking a snapshot")
	err := errors.New("the agent of no healthy member answers")
	for _, p := range l.serving() {
		if p.agent == nil {
			continue
		}
		if _, err = p.agent.Do(ctx, "fetch", nil); err == nil {
			_, err = p.agent.Do(ctx, "snapshot", etcdclient.Order{"reason": reason})
		}
		if err == nil {
			break
		}
	}
	return err
}

// finish lifts the alarm of a database that has room again, and proves that a write commits.
// It returns a reason to refuse, or "".
func (r *run) finish(ctx context.Context, l *look) string {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	member := l.serving()[0].etcd
	if l.full() {
		if !l.hasRoom(r.in.QuotaMib) {
			return fmt.Sprintf("the database has reached its quota of %d MiB, and refuses writes. Raise quotaMib and run `pulumi up`", r.in.QuotaMib)
		}
		if err := disarm(ctx, member); err != nil {
			return fmt.Sprintf("the space alarm could not be lifted: %v. Run `pulumi up` again", err)
		}
	}
	if err := member.Commit(ctx); err != nil {
		return fmt.Sprintf("every member votes, but a write fails: %v. See `etcdctl alarm list`", err)
	}
	return ""
}

func (l *look) full() bool {
	return slices.ContainsFunc(l.serving(), func(p *probe) bool {
		return strings.Contains(strings.Join(p.etcd.Status.Errors, " "), "NOSPACE")
	})
}

func (l *look) hasRoom(quotaMib int) bool {
	return !slices.ContainsFunc(l.serving(), func(p *probe) bool { return p.etcd.Status.DbSize > int64(quotaMib)<<20/10*9 })
}

// dropLearners takes out a learner that never made it, and says how things stand.
func (r *run) dropLearners(ctx context.Context) string {
	var learner, voters, outcome string
	err := retry.Policy{Deadline: patience, Spread: r.policy.Spread}.Until(ctx, func() error {
		return r.with(ctx, func(l *look) error {
			voters = cmp.Or(voterNames(l.View), voters)
			for _, m := range l.Learners() {
				learner = m.Machine
				if err := r.remove(ctx, l, m); err != nil {
					return retry.Waiting("etcd to let it go: %w", err)
				}
			}
			if r.cluster != 0 && !l.HasQuorum() {
				return errNoQuorum
			}
			return nil
		})
	})
	if learner != "" && err != nil {
		outcome = fmt.Sprintf("The learner %s could not be removed (%v). ", learner, err)
	} else if learner != "" {
		outcome = fmt.Sprintf("The learner %s was removed. ", learner)
	}
	if voters != "" {
		outcome += "The voters are " + voters + ". "
	}
	return outcome + "Mend the cause, or raise deadline, and run `pulumi up` again"
}
