// Package delta writes and reads the files of the continuous backup. docs/backup-format.md describes them.
package delta

import (
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

const (
	magic   = "KTDELTA"
	version = 1
	// The header is the magic, the version, the history and the first revision.
	headerSize = len(magic) + 1 + 8 + 8
	// The trailer is the last revision, and the SHA-256 of all that comes before the SHA-256.
	trailerSize = 8 + 32
	// windowSize bounds the memory of compression and of decompression.
	windowSize = 1 << 20
)

// ErrCorrupt is wrapped by every error that blames a delta's content.
var ErrCorrupt = errors.New("the delta is corrupt")

// Kind is the first byte of a record.
type Kind byte

// The kinds of record.
const (
	// Revision begins a revision, whose events follow in order.
	Revision Kind = 'R'
	Put      Kind = 'P'
	Delete   Kind = 'D'
	// Grant gives the TTL of one lease, before the first Put of this delta that names it. etcd's events lack it.
	Grant Kind = 'G'
	// Census lists all leases that existed just after the delta's last revision. A lease without keys causes no event.
	Census Kind = 'C'
)

// Record is one entry of a delta.
type Record struct {
	Kind Kind
	// Revision and Written are set in a Revision record.
	Revision int64
	Written  Interval
	// KV is set in a Put, and has only its Key in a Delete. Both are as etcd stores them in its database.
	KV *mvccpb.KeyValue
	// Leases has one entry in a Grant, and any number in a Census.
	Leases []Lease
}

// Interval is when a revision was written: not before After, and not later than By. They lie far apart if no agent was
// watching at the time. After is 0 if nothing is known of it.
type Interval struct{ After, By catalog.Instant }

// Lease is a lease with the TTL that it was granted, in seconds. That is 0 if it could not be looked up.
type Lease struct{ ID, TTL int64 }
