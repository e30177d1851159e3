//go:build linux

package replay

import (
	"bytes"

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
		known, id, record := d.known.bucket(leaseBucket), encode(lease.ID), leaseRecord(lease.ID, lease.TTL)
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

// applyCensus replaces the base's leases with those of the last census, if there was one.
func (d *database) applyCensus() error {
	if d.census == nil {
		return nil
	}
	if err := d.data.tx.DeleteBucket(leaseBucket); err != nil {
		return err
	}
	if _, err := d.data.tx.CreateBucket(leaseBucket); err != nil {
		return err
	}
	for _, lease := range d.census.Leases {
		if err := d.keepLease(lease.ID); err != nil {
			return err
		}
	}
	return nil
}

// keepLease adds a lease to the result, unless it is there.
func (d *database) keepLease(id int64) error {
	leases, key := d.data.bucket(leaseBucket), encode(id)
	if leases.Get(key) != nil {
		return nil
	}
	record := bytes.Clone(d.known.bucket(leaseBucket).Get(key))
	if record == nil {
		record = leaseRecord(id, guessedTTL)
		d.guessed++
	}
	if err := leases.Put(key, record); err != nil {
		return err
	}
	return d.spend(len(record))
}
