package stream

import (
	"context"
	"slices"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

const (
	lookupTimeout = 500 * time.Millisecond
	censusTimeout = 200 * time.Millisecond
)

// leases finds out what etcd's events do not say: each lease's TTL, and which leases exist.
type leases struct {
	member Member
	ttls   map[int64]int64
	// granted holds the leases that the open delta has a Grant for.
	granted map[int64]bool
	// unanswered says that a lookup for the open delta has failed. More would only delay its writes.
	unanswered bool
}

func newLeases(member Member) *leases {
	return &leases{member: member, ttls: map[int64]int64{}, granted: map[int64]bool{}}
}

// grant returns the record that must come before a Put with a lease, or false if the open delta has it already.
func (l *leases) grant(ctx context.Context, id int64) (delta.Record, bool) {
	if id == 0 || l.granted[id] {
		return delta.Record{}, false
	}
	l.granted[id] = true
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return delta.Record{Kind: delta.Grant, Leases: []delta.Lease{l.lookUp(ctx, id)}}, true
}

func (l *leases) lookUp(ctx context.Context, id int64) delta.Lease {
	if l.ttls[id] == 0 && !l.unanswered {
		ttl, err := l.member.GrantedTTL(ctx, id)
		l.ttls[id], l.unanswered = ttl, err != nil
	}
	return delta.Lease{ID: id, TTL: l.ttls[id]}
}

// endDelta returns the census that ends the open delta, or false if it has none. A census is of the present, so only
// a delta that reaches the present gets one.
func (l *leases) endDelta(ctx context.Context, present bool) (delta.Record, bool) {
	var census []delta.Lease
	if l.unanswered = false; present {
		census = l.census(ctx)
	}
	l.ttls, l.granted, l.unanswered = map[int64]int64{}, map[int64]bool{}, false
	for _, lease := range census {
		l.ttls[lease.ID] = lease.TTL
	}
	return delta.Record{Kind: delta.Census, Leases: census}, census != nil
}

// census returns nil if the leases cannot be listed.
func (l *leases) census(ctx context.Context) []delta.Lease {
	ctx, cancel := context.WithTimeout(ctx, censusTimeout)
	defer cancel()
	ids, err := l.member.Leases(ctx)
	if err != nil {
		return nil
	}
	slices.Sort(ids)
	census := make([]delta.Lease, len(ids))
	for i, id := range ids {
		census[i] = l.lookUp(ctx, id)
	}
	return census
}
