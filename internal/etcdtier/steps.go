package etcdtier

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	stepTimeout = 15 * time.Second
	// maxLag is how many entries a learner may have left to apply. etcd's own test only asks
	// whether they have arrived, and a voter that is still applying them serves no one.
	maxLag = 1000
)

// outcomes say what each action leaves to wait for.
var outcomes = map[membership.Action]struct{ before, after string }{
	membership.Found:      {"%s to found the cluster", "founded the cluster on %s"},
	membership.Restart:    {"%s to start again", "restarted %s"},
	membership.Reset:      {"%s to set its old data aside", "set aside the old data on %s"},
	membership.Add:        {"etcd to take %s as a learner", "added the learner %s"},
	membership.Start:      {"the learner %s to start", "started the learner %s"},
	membership.Promote:    {"the learner %s to catch up", "promoted %s"},
	membership.MoveLeader: {"%s to take the lead", "moved the lead to %s"},
	membership.Remove:     {"etcd to let %s go", "removed %s"},
}

// take carries out a step. It always returns a NotYet: only the next survey can tell what the step did.
func (r *run) take(ctx context.Context, l *look, step membership.Step) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	outcome, name := outcomes[step.Action], step.Machine.Name
	if err := r.act(ctx, l, step); err != nil {
		return retry.Waiting(outcome.before+": %v", name, err)
	}
	if step.Machine.Detail != "" && step.Action != membership.Remove {
		return retry.Waiting(outcome.before+": %s", name, step.Machine.Detail)
	}
	return retry.After(fmt.Sprintf(outcome.after, name), outcome.before, name)
}

func (r *run) act(ctx context.Context, l *look, step membership.Step) (err error) {
	p := l.byName(step.Machine.Name)
	switch step.Action {
	case membership.Found:
		return p.order(ctx, "start", etcdclient.Order{"cluster": p.name + "=" + peerURL(p.privateIP), "token": rand.Text()})
	case membership.Restart:
		return p.order(ctx, "restart", nil)
	case membership.Reset:
		return p.order(ctx, "reset", nil)
	case membership.Add:
		_, err = l.serving()[0].etcd.MemberAddAsLearner(ctx, []string{peerURL(p.privateIP)})
	case membership.Start:
		return p.order(ctx, "start", l.joinOrder())
	case membership.Promote:
		err = l.promote(ctx, step.Member)
	case membership.MoveLeader:
		leader := l.byID(l.serving()[0].etcd.Status.Leader)
		if leader == nil {
			return errors.New("the leader does not answer")
		}
		_, err = leader.etcd.MoveLeader(ctx, step.Member.ID)
	case membership.Remove:
		err = r.remove(ctx, l, step.Member)
	}
	return err
}

func (p *probe) order(ctx context.Context, verb string, order etcdclient.Order) error {
	if p.agent == nil {
		return p.silence
	}
	_, err := p.agent.Do(ctx, verb, order)
	return err
}

func (l *look) joinOrder() etcdclient.Order {
	var cluster []string
	for i, entry := range l.list {
		for _, url := range entry.PeerURLs {
			cluster = append(cluster, l.Members[i].Machine+"="+url)
		}
	}
	order := etcdclient.Order{"cluster": strings.Join(cluster, ",")}
	for _, p := range l.serving() {
		if p.agent != nil && p.agent.Restored != "" {
			order["restored"] = p.agent.Restored
		}
	}
	return order
}

func (l *look) promote(ctx context.Context, learner membership.Member) error {
	voter, p := l.serving()[0].etcd, l.byID(learner.ID)
	if p == nil || !learner.Started {
		return errors.New("it does not serve yet")
	}
	if p.etcd.Status.RaftAppliedIndex+maxLag < voter.Status.RaftAppliedIndex {
		return fmt.Errorf("it has applied %d of %d entries", p.etcd.Status.RaftAppliedIndex, voter.Status.RaftAppliedIndex)
	}
	_, err := voter.MemberPromote(ctx, learner.ID)
	return err
}

// remove takes a member out. A healthy one first sends its clients away: a removed member drops the
// requests that it is working on, and a client cannot tell whether such a write happened.
func (r *run) remove(ctx context.Context, l *look, member membership.Member) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	p := l.byName(member.Machine)
	staying := slices.DeleteFunc(l.serving(), func(other *probe) bool { return other == p })
	if len(staying) == 0 {
		return errors.New("no other member is healthy")
	}
	// Without its data, a member that etcd refuses to remove could not come back from a drain.
	if member.Healthy && p != nil && p.agent != nil && p.agent.State == string(membership.Running) {
		if err := p.etcd.Hold(ctx); err != nil {
			return err
		}
		if err := p.order(ctx, "drain", nil); err != nil {
			return err
		}
	}
	// etcd refuses while the others have not been connected for long, and the drain lasts only seconds.
	err := retry.Policy{Deadline: 3 * time.Second, Spread: 100 * time.Millisecond}.Until(ctx, func() error {
		_, err := staying[0].etcd.MemberRemove(ctx, member.ID)
		if errors.Is(err, rpctypes.ErrUnhealthy) {
			return retry.Waiting("a settled quorum: %w", err)
		}
		return err
	})
	if err == nil && p != nil && p.agent != nil {
		_ = p.order(ctx, "reset", nil) // If this is lost, the planner asks for it where it matters.
	}
	return err
}

// disarm lifts the space alarms, and no others.
func disarm(ctx context.Context, member *etcdclient.Member) error {
	list, err := member.AlarmList(ctx)
	if err != nil {
		return err
	}
	for _, alarm := range list.Alarms {
		if alarm.Alarm == pb.AlarmType_NOSPACE {
			if _, err := member.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
				return err
			}
		}
	}
	return nil
}
