//go:build linux

package replay

import (
	"bytes"
	"slices"

	"go.etcd.io/etcd/server/v3/lease/leasepb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

// guessedTTL is given to a lease whose TTL was never learnt, in seconds. Without its lease, a key would stay for ever.
const guessedTTL = 60

func leaseRecord(id, ttl int64) []byte {
	record, _ := (&leasepb.Lease{ID: id, TTL: ttl}).Marshal() // Numbers can always be encoded.
	return record
}

// learn notes the TTLs of a Grant or a Census.
func (d *database) learn(leases []delta.Lease) error {
	for _, lease := range leases {
		known, id, record := d.index.bucket(leaseBucket), encode(lease.ID), leaseRecord(lease.ID, lease.TTL)
		if lease.TTL <= 0 || bytes.Equal(known.Get(id), record) {
			continue
		}
		if err := known.Put(id, record); err != nil {
			return err
		}
		if err := d.spend(len(record)); err != nil {
			return err
		}
	}
	return nil
}

// settleLeases leaves the database with the leases of the last census, or else those of the base, and with every lease
// that a live key names. It returns how many of their TTLs it had to guess.
func (d *database) settleLeases() (guessed int, err error) {
	keep := func(id int64) error {
		if leases, key := d.data.bucket(leaseBucket), encode(id); id != 0 && leases.Get(key) == nil {
			record := bytes.Clone(d.index.bucket(leaseBucket).Get(key))
			if record == nil {
				record, guessed = leaseRecord(id, guessedTTL), guessed+1
			}
			if err := leases.Put(key, record); err != nil {
				return err
			}
		}
		return d.spend(0)
	}
	if d.census != nil {
		if err := d.data.tx.DeleteBucket(leaseBucket); err != nil {
			return 0, err
		}
		if _, err := d.data.tx.CreateBucket(leaseBucket); err != nil {
			return 0, err
		}
		for _, lease := range d.census.Leases {
			if err := keep(lease.ID); err != nil {
				return 0, err
			}
		}
	}
	// A cursor does not outlive a batch, so each step seeks anew.
	for from := []byte{}; ; {
		hash, live := d.index.bucket(keyBucket).Cursor().Seek(from)
		if hash == nil {
			return guessed, nil
		}
		from = slices.Concat(hash, []byte{0})
		if err := keep(number(live)); err != nil {
			return 0, err
		}
	}
}
