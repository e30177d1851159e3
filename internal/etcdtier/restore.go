package etcdtier

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcdclient"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

// Source is a parsed restoreFrom.
type Source struct {
	// Bucket and Prefix are empty for the tier's own backups.
	Bucket, Prefix string
	// Name is a snapshot's name, Latest or Survivor.
	Name string
}

// The names in a Source that are not snapshots.
const (
	Latest   = "latest"
	Survivor = "survivor"
)

// What goes into an IAM policy must hold no wildcard or variable.
var sourceForm = regexp.MustCompile(`^(?:s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])/((?:[\w.=+-]+/)*))?(latest|survivor|[\w.=+-]+\.db)(?:\s*#.*)?$`)

// ParseSource reads a restoreFrom. What follows a # only serves to make the value new.
func ParseSource(text string) (Source, error) {
	parts := sourceForm.FindStringSubmatch(text)
	if parts == nil || parts[1] != "" && parts[3] == Survivor {
		return Source{}, errors.New("is not something to restore from; use latest, survivor, a snapshot's name ending in .db, " +
			"or s3://bucket/folder/ followed by latest or a name")
	}
	return Source{Bucket: parts[1], Prefix: parts[2], Name: parts[3]}, nil
}

// restored returns a machine whose data comes from the restore, or nil.
func (l *look) restored(id string) *probe {
	return l.find(func(p *probe) bool {
		return p.agent != nil && p.agent.Restored == id && p.agent.State != string(membership.Empty)
	})
}

func (p *probe) servesARestore() bool {
	return p.agent != nil && p.agent.Restored != "" && p.etcd != nil && p.etcd.Healthy
}

// restore replaces the tier's cluster with a new one of one member, which converge then grows.
// The machines record how far it got, so a second run goes on from there and never restores twice.
func (r *run) restore(ctx context.Context, lent bool) error {
	id := r.in.RestoreFrom
	source, err := ParseSource(id)
	if err != nil {
		return err
	}
	var staged staging
	return r.policy.Until(ctx, func() error {
		l := confirm(ctx, func() *look { return survey(ctx, r.dialer, r.cluster, r.hosts) },
			func(l *look) bool { return !l.HasQuorum() && l.restored(id) == nil && l.hasSurvivor() })
		defer l.close()
		if p := l.restored(id); p != nil {
			if p.etcd == nil {
				_ = p.order(ctx, "restart", nil) // The next survey shows whether it worked.
				return retry.Waiting("the restored member to start: %s", l.machine(p))
			}
			r.cluster = p.etcd.Status.Header.ClusterId
			return nil
		}
		// A killed restore may have founded a cluster that no state records. That is the one to take a snapshot of.
		if p := l.find((*probe).servesARestore); p != nil && len(l.serving()) == 0 {
			r.cluster, r.adopted = p.etcd.Status.Header.ClusterId, p.agent.Restored
			return retry.Waiting("a look at the cluster that the restore %q left", p.agent.Restored)
		}
		if l.hasGuests() && len(l.serving()) > 0 && lent {
			return errRestoreInMove
		}
		// A machine that cannot be stopped could go on serving the old data.
		for _, m := range l.Machines {
			if p := l.byName(m.Name); p.silent() || m.Wanted && m.State == membership.Installing {
				return retry.Waiting("every machine to answer before the restore: %s. Terminate it if it is lost, and run `pulumi up --refresh`", m)
			}
		}
		if err := r.renew(ctx, l); err != nil {
			return err
		}
		refuse := func(err error) error {
			return r.refusals.judge(fmt.Sprintf("restoreFrom: %q cannot be used: %v. No data was touched", id, err), r.policy.Deadline)
		}
		if staged.on == "" {
			if staged, err = r.stage(ctx, l, source); err != nil {
				return refuse(err)
			}
			r.refusals = refusals{}
			// Staging takes a while, so look again before anything is stopped.
			return retry.After("verified "+source.Name, "the old members to stop")
		}
		switch {
		case l.HasQuorum() && source.Name == Survivor:
			return errors.New("the tier has regained its quorum, so nothing was restored; take restoreFrom out")
		case l.HasQuorum():
			if err := r.safeguard(ctx, l, "before-restore"); err != nil {
				return refuse(err)
			}
		case source.Name == Survivor && l.hasSurvivor():
			// A quorum may have come and gone meanwhile, and acknowledged writes.
			if now, err := l.survivors(ctx); err != nil {
				return retry.Waiting("the survivors' logs: %w", err)
			} else if now[0].position > staged.position {
				staged = staging{}
				return retry.Waiting("a new copy of the survivor, whose log has grown")
			}
		}
		if err := r.refound(ctx, l, l.byName(staged.on)); err != nil {
			return retry.Waiting("the restore on %s: %w", staged.on, err)
		}
		return retry.Waiting("the restored member %s to start", staged.on)
	})
}

// staging is the data of the new cluster, ready on one machine.
type staging struct {
	on string
	// position is how far the longest log went before a survivor was copied.
	position string
}

// stage has one machine fetch and verify the data.
func (r *run) stage(ctx context.Context, l *look, source Source) (staging, error) {
	ctx, cancel := context.WithTimeout(ctx, r.policy.Deadline)
	defer cancel()
	if source.Name == Survivor {
		return r.stageSurvivor(ctx, l)
	}
	if source.Bucket == "" {
		source.Bucket, source.Prefix = r.in.Bucket, r.in.Prefix
	}
	founder := l.find(func(p *probe) bool { return p.wanted })
	return r.stageOn(ctx, founder, source.Name, etcdclient.Order{"bucket": source.Bucket, "prefix": source.Prefix, "name": source.Name})
}

func (r *run) stageOn(ctx context.Context, founder *probe, what string, order etcdclient.Order) (staging, error) {
	order["id"], order["token"] = r.in.RestoreFrom, rand.Text()
	r.policy.Status("verifying " + what + " on " + founder.name)
	name, err := founder.agent.Do(ctx, "stage", order)
	if err != nil {
		return staging{}, err
	}
	r.warn("restoring from %s", name)
	return staging{on: founder.name}, nil
}

// refound fences off the old members, and only then starts the new cluster.
func (r *run) refound(ctx context.Context, l *look, founder *probe) error {
	ctx, cancel := context.WithTimeout(ctx, r.policy.Deadline)
	defer cancel()
	if founder == nil {
		return errors.New("the machine is gone")
	}
	r.policy.Status("stopping the old members")
	// One without an agent is blank, or gone.
	rest := slices.DeleteFunc(slices.Clone(l.probes), func(p *probe) bool { return p.agent == nil || p == founder })
	for _, p := range rest {
		if err := p.order(ctx, "reset", nil); err != nil {
			return err
		}
	}
	if err := founder.order(ctx, "reset", etcdclient.Order{"founds": r.in.RestoreFrom}); err != nil {
		return err
	}
	r.policy.Status("restoring on " + founder.name)
	return founder.order(ctx, "restore", etcdclient.Order{"id": r.in.RestoreFrom})
}
