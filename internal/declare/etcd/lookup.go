package etcd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/s3"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

const (
	// snapshotSuffix ends the name of every snapshot, and none of the words that restoreFrom accepts.
	snapshotSuffix = ".db"
	// These keep a listing to ten requests, or to a hundred if it takes in the deltas.
	maxListedSnapshots = 10_000
	maxListedObjects   = 100_000
)

// missingSnapshot returns the complaint about a restoreFrom whose snapshot or point is known not to be in its folder, or "".
// It asks S3 as the deployer, because a tier that is new or lost has no agent to ask. Only the Membership knows whether the
// value has been used already, in which case its backups may be gone, so the complaint is passed to it and is not a mistake here.
func (t *builder) missingSnapshot() pulumi.StringOutput {
	var look func(secret bool) string
	switch {
	case t.restoreSource.Point != catalog.Point{}:
		look = t.lookForPoint
	case strings.HasSuffix(t.restoreSource.Name, snapshotSuffix):
		look = t.lookForSnapshot
	default:
		return pulumi.String("").ToStringOutput()
	}
	origin := inputs.Origin{Secret: t.RestoreFrom.Secret || t.restoreSource.Bucket == "" && t.Backups.Bucket.Secret}
	// The folder is awaited inside the apply, so that one which is unknown in a preview still gives a known answer.
	return origin.AsString(t.RestoreFrom.V).ApplyT(func(value string) string {
		problem := look(origin.Secret)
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
	source, newTier := t.sourceWithFolder()
	if newTier {
		return "is not a snapshot of this tier, which is new and has none; put the old tier's backupLocation in front, as in s3://bucket/folder/name.db"
	}
	objects, complete := t.list(source, new("/"), maxListedSnapshots)
	snapshots := slices.DeleteFunc(objects, func(name string) bool { return !strings.HasSuffix(name, snapshotSuffix) })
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

// lookForPoint is lookForSnapshot for a time or a revision. With secret, it leaves out the ranges that can be restored.
func (t *builder) lookForPoint(secret bool) string {
	source, newTier := t.sourceWithFolder()
	if newTier {
		return "is not covered by the backups of this tier, which is new and has none; put the old tier's backupLocation, s3://bucket/folder/, in front"
	}
	objects, complete := t.list(source, nil, maxListedObjects)
	if !complete {
		return ""
	}
	var folder catalog.Catalog
	for _, name := range objects {
		folder.Add(name)
	}
	_, err := folder.Ranges().Locate(source.Point)
	switch {
	case err == nil:
		return ""
	case secret:
		problem, _, _ := strings.Cut(err.Error(), ";")
		return problem + "; to see what can be restored, give a restoreFrom and a bucket that are not secret"
	}
	return err.Error()
}

// sourceWithFolder fills in the tier's own folder unless restoreFrom names another. The bucket is "" while it is unknown.
func (t *builder) sourceWithFolder() (source reconcile.Source, newTier bool) {
	source = t.restoreSource
	if source.Bucket != "" {
		return source, false
	}
	r := inputs.NewReader(t.Ctx, "")
	bucket, prefix := r.Text("bucket", t.bucket), r.Text("prefix", t.prefix)
	source.Bucket, source.Prefix = bucket.V, prefix.V
	// The prefix holds the tier's ID, which is unknown only until the tier has been made.
	return source, prefix.Unknown
}

// list returns the names in a source's folder, and whether those are known to be all. The deployer may have no right to
// the bucket, and its provider reaches only one region, so a failure says nothing about the folder.
func (t *builder) list(source reconcile.Source, delimiter *string, limit int) (objects []string, complete bool) {
	if source.Bucket == "" {
		return nil, false
	}
	found, err := s3.GetObjects(t.Ctx, &s3.GetObjectsArgs{
		Bucket: source.Bucket, Prefix: &source.Prefix, Delimiter: delimiter, MaxKeys: &limit,
	}, pulumi.Parent(t.Self))
	// A provider whose settings are unknown in a preview answers with nothing, not even the bucket's name.
	if err != nil || found.Bucket != source.Bucket || len(found.Keys) >= limit {
		return nil, false
	}
	for _, key := range found.Keys {
		objects = append(objects, strings.TrimPrefix(key, source.Prefix))
	}
	return objects, true
}
