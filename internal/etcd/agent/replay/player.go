//go:build linux

package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

// watchedWithin is how long before the wanted time, in milliseconds, the next revision must be known not to have existed.
const watchedWithin = 2000

// player applies each revision between a base and the point once.
type player struct {
	job Job
	db  *database
	// revision is the newest one that the database has begun to take.
	revision int64
	// arrived says that the next revision is beyond the point. The rest of its delta is read only for the TTLs of leases.
	arrived  bool
	warnings []string
}

func (p *player) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *player) play(ctx context.Context, content *catalog.Catalog) error {
	deltas, reader := content.UsableDeltas(p.job.Point.History, p.revision), delta.NewReader()
	var failed []download
	for {
		bad, err := p.playChain(ctx, reader, p.chain(deltas))
		switch {
		case bad != nil:
			failed = append(failed, *bad)
			deltas = slices.DeleteFunc(deltas, func(d catalog.Delta) bool { return d == bad.delta })
		case err == nil && (p.arrived || p.revision == p.job.Point.Revision):
			for _, bad := range failed {
				p.warn("%s was passed over for another delta with the same revisions: %v", bad.delta.Name(), bad.err)
			}
			return nil
		case err != nil:
			return err
		default:
			return p.explainGap(content, deltas, failed)
		}
	}
}

// chain picks the deltas that lead from the current revision towards the point, as far as there is no gap. They are
// sorted by their ends, so one that starts too late is of no use even after a later one has bridged the gap.
func (p *player) chain(deltas []catalog.Delta) (chain []catalog.Delta) {
	reached := p.revision
	for _, d := range deltas {
		if reached < p.job.Point.Revision && holds(d, reached+1) {
			chain, reached = append(chain, d), d.Last
		}
	}
	return chain
}

func holds(d catalog.Delta, revision int64) bool { return d.First <= revision && revision <= d.Last }

// playChain stops at the first delta that cannot be used, and returns it. Nothing of that delta has been applied.
func (p *player) playChain(ctx context.Context, reader *delta.Reader, chain []catalog.Delta) (*download, error) {
	for fetched := range p.job.fetchDeltas(ctx, chain) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if fetched.err != nil {
			return &fetched, nil
		}
		before := p.revision
		err := reader.ReadFile(fetched.path, fetched.delta, p.visitor())
		if p.arrived && (err == nil || errors.Is(err, delta.ErrCorrupt)) {
			return nil, nil
		}
		if errors.Is(err, delta.ErrCorrupt) {
			// No other delta can take over, because a part of a revision may be in the database.
			return nil, p.unreachable(max(before, p.revision-1), fmt.Errorf("%s: %w", fetched.delta.Name(), err))
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// visitor returns the function that applies the records of one delta.
func (p *player) visitor() func(delta.Record) error {
	var skipped bool
	var sub int64
	return func(record delta.Record) error {
		switch record.Kind {
		case delta.Revision:
			if record.Revision > p.revision && !p.arrived {
				p.arrived = !p.admits(record)
			}
			if skipped, sub = p.arrived || record.Revision <= p.revision, 0; !skipped {
				p.revision = record.Revision
			}
		case delta.Put, delta.Delete:
			if sub++; !skipped {
				return p.db.apply(p.revision, sub-1, record)
			}
		case delta.Grant:
			// A delta gives a TTL only once, which may be in the part that is repeated or beyond the point.
			return p.db.learn(record.Leases)
		case delta.Census:
			if !p.arrived {
				p.db.census = new(record)
			}
			return p.db.learn(record.Leases)
		}
		return nil
	}
}

// admits reports whether the next revision belongs to the point.
func (p *player) admits(next delta.Record) bool {
	switch point, written := p.job.Point, next.Written; {
	case next.Revision > point.Revision:
		return false
	case point.Time == 0 || written.By <= point.Time:
		return true
	case written.After < point.Time-watchedWithin:
		after := "an unknown time"
		if written.After != 0 {
			after = written.After.String()
		}
		p.warn("revision %d is left out, but may have been written before %s: no agent was watching between %s and %s; to include it, restore a revision instead of a time",
			next.Revision, point, after, written.By)
	}
	return false
}

// explainGap says why no delta gives the next revision.
func (p *player) explainGap(content *catalog.Catalog, usable []catalog.Delta, failed []download) error {
	next, last := p.revision+1, p.job.Point.Revision
	for _, d := range content.Damaged {
		if d.History == p.job.Point.History {
			failed = append(failed, download{delta: d, err: fmt.Errorf("%w: a drill has marked it as damaged", delta.ErrCorrupt)})
		}
	}
	var causes []error
	for _, bad := range failed {
		if holds(bad.delta, next) {
			causes = append(causes, fmt.Errorf("%s: %w", bad.delta.Name(), bad.err))
		}
	}
	if len(causes) > 0 {
		return p.unreachable(p.revision, errors.Join(causes...))
	}
	for _, d := range usable {
		if d.First > next {
			last = min(last, d.First-1)
		}
	}
	return p.unreachable(p.revision, fmt.Errorf("no delta holds the revisions %d to %d", next, last))
}

func (p *player) unreachable(last int64, cause error) error {
	return fmt.Errorf("cannot rebuild %s: %w; the last point before it that can be restored is `revision %d`", p.job.Point, cause, last)
}
