package etcd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/s3"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

const (
	// snapshotSuffix ends the name of every snapshot, and none of the words that restoreFrom accepts.
	snapshotSuffix = ".db"
	// maxListed keeps the listing of a folder to ten requests.
	maxListed = 10000
)

func (s *Spec) checkRestore() {
	s.RestoreFrom = s.RestoreFrom.Check(func(text string) (_ string, err error) {
		if text == "" {
			return "", nil
		}
		s.restoreSource, err = reconcile.ParseSource(text)
		fromDisks := s.restoreSource.Name == reconcile.Survivor || s.restoreSource.Name == reconcile.LastWrite
		if err == nil && !s.Backups.Enabled && s.restoreSource.Bucket == "" && !fromDisks {
			err = errors.New("needs the tier's backups, which are disabled; give the whole s3:// address")
		}
		return text, err
	})
}

// missingSnapshot returns the complaint about a restoreFrom whose snapshot is known not to exist, or "". It asks S3 as the
// deployer, because a tier that is new or lost has no agent to ask. Only the Membership knows whether the value has been
// used already, in which case its snapshot may be gone, so the complaint is passed to it and is not a mistake here.
func (t *builder) missingSnapshot() pulumi.StringOutput {
	if !strings.HasSuffix(t.restoreSource.Name, snapshotSuffix) {
		return pulumi.String("").ToStringOutput()
	}
	origin := inputs.Origin{Secret: t.RestoreFrom.Secret || t.restoreSource.Bucket == "" && t.Backups.Bucket.Secret}
	// The folder is awaited inside the apply, so that one which is unknown in a preview still gives a known answer.
	return origin.AsString(t.RestoreFrom.V).ApplyT(func(value string) string {
		problem := t.lookForSnapshot(origin.Secret)
		if problem == "" {
			return ""
		}
		shown := strconv.Quote(value)
		if t.RestoreFrom.Secret {
			shown = "[secret]"
		}
		return inputs.Mistake{Path: t.RestoreFrom.Path, Value: shown, Message: problem}.String()
	}).(pulumi.StringOutput)
}

// lookForSnapshot says what is wrong with the name in restoreFrom, in words that follow the value. It returns "" if the
// snapshot exists, or if that cannot be told. With secret, it gives neither the folder nor any name in it.
func (t *builder) lookForSnapshot(secret bool) string {
	source := t.restoreSource
	if source.Bucket == "" {
		r := inputs.NewReader(t.Ctx, "")
		bucket, prefix := r.Text("bucket", t.bucket), r.Text("prefix", t.prefix)
		// The prefix holds the tier's ID, which is unknown only until the tier has been made.
		if prefix.Unknown {
			return "is not a snapshot of this tier, which is new and has none; put the old tier's backupLocation in front, as in s3://bucket/folder/name.db"
		}
		if bucket.Unknown {
			return ""
		}
		source.Bucket, source.Prefix = bucket.V, prefix.V
	}
	snapshots, complete := t.listSnapshots(source.Bucket, source.Prefix)
	folder := fmt.Sprintf("s3://%s/%s", source.Bucket, source.Prefix)
	switch {
	case !complete || slices.Contains(snapshots, source.Name):
		return ""
	case secret:
		return "names no snapshot in its folder; list the folder, and give one of the names in it"
	case len(snapshots) == 0:
		return fmt.Sprintf("names no snapshot in %s, which holds none; give the s3:// address of the folder that does", folder)
	}
	return fmt.Sprintf("names no snapshot in %s; the nearest names are %s", folder, strings.Join(names.Neighbours(source.Name, snapshots), ", "))
}

// listSnapshots returns the names of a folder's snapshots, and whether those are known to be all. The deployer may have
// no right to the bucket, and its provider reaches only one region, so a failure says nothing about the folder.
func (t *builder) listSnapshots(bucket, prefix string) (snapshots []string, complete bool) {
	found, err := s3.GetObjects(t.Ctx, &s3.GetObjectsArgs{
		Bucket: bucket, Prefix: &prefix, Delimiter: new("/"), MaxKeys: new(maxListed),
	}, pulumi.Parent(t.Self))
	// A provider whose settings are unknown in a preview answers with nothing, not even the bucket's name.
	if err != nil || found.Bucket != bucket || len(found.Keys) >= maxListed {
		return nil, false
	}
	for _, key := range found.Keys {
		if strings.HasSuffix(key, snapshotSuffix) {
			snapshots = append(snapshots, strings.TrimPrefix(key, prefix))
		}
	}
	return snapshots, true
}
