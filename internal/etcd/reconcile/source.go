package reconcile

import (
	"errors"
	"regexp"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

// Source is a parsed restoreFrom.
type Source struct {
	// Bucket and Prefix are empty for the tier's own backups.
	Bucket, Prefix string
	// Name is a snapshot's name, plan.Latest, plan.Survivor or plan.LastWrite.
	Name string
}

// The sources that need no bucket.
const (
	Survivor  = plan.Survivor
	LastWrite = plan.LastWrite
)

// sourceForm allows no wildcard or variable, because the bucket and the prefix go into an IAM policy.
var sourceForm = regexp.MustCompile(`^(?:s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])/((?:[\w.=+-]+/)*))?(latest|survivor|last-write|[\w.=+-]+\.db)(?:\s*#.*)?$`)

// ParseSource reads a restoreFrom. What follows a # only serves to make the value new.
func ParseSource(text string) (Source, error) {
	parts := sourceForm.FindStringSubmatch(text)
	if parts == nil || parts[1] != "" && plan.ReadsDisks(parts[3]) {
		return Source{}, errors.New("is not something to restore from; use last-write, latest, survivor, a snapshot's name ending in .db, " +
			"or s3://bucket/folder/ followed by latest or a name")
	}
	return Source{Bucket: parts[1], Prefix: parts[2], Name: parts[3]}, nil
}
