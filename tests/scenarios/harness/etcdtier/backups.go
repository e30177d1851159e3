package etcdtier

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// Restore runs an update that must produce a cluster with a new ID, in which every machine votes.
func (tier *Tier) Restore(config harness.Config) kubetiertest.Result {
	tier.T.Helper()
	before := tier.ClusterID
	tier.Config = config
	result := tier.Apply(config, optup.Refresh())
	tier.T.Logf("restore: %s", result.Duration)
	if tier.RecordCluster(); tier.ClusterID == before {
		tier.T.Error("the restored cluster has the old ID, so old members could join it")
	}
	return result
}

// BackupFolder returns where the snapshots are, in the form /bucket/folder/.
func (tier *Tier) BackupFolder() string {
	return strings.TrimPrefix(tier.Text("etcdBackupLocation"), "s3:/")
}

// listFolder returns S3's listing of the tier's folder. kind is the query parameter that chooses objects or versions.
func (tier *Tier) listFolder(kind string) string {
	bucket, prefix, _ := strings.Cut(tier.BackupFolder()[1:], "/")
	return string(tier.CallAWS("s3", "GET", "/"+bucket+"?"+kind+"&prefix="+prefix, nil))
}

var snapshotKey = regexp.MustCompile(`/(\w+Z-r\d+-[a-z-]+\.db)</Key>`)

// Snapshots returns the names of the tier's snapshots, sorted by the time in them.
func (tier *Tier) Snapshots() (names []string) {
	for _, match := range snapshotKey.FindAllStringSubmatch(tier.listFolder("list-type=2"), -1) {
		names = append(names, match[1])
	}
	return names
}

// AwaitSnapshot waits for a snapshot that holds everything written so far, and returns its name.
func (tier *Tier) AwaitSnapshot() (name string) {
	want := tier.Revision()
	tier.Eventually("a snapshot", func(context.Context) error {
		names := tier.Snapshots()
		for _, name = range slices.Backward(names) {
			var revision int64
			_, _ = fmt.Sscanf(name[16:], "-r%d", &revision) // The pattern has matched.
			if revision >= want && !strings.HasSuffix(name, "-before-restore.db") {
				return nil
			}
		}
		return fmt.Errorf("there are %q, and none has revision %d", names, want)
	})
	return name
}

// AwaitDeleteMarker waits until thinning has hidden a snapshot in a versioned bucket.
func (tier *Tier) AwaitDeleteMarker() {
	tier.Eventually("a hidden snapshot", func(context.Context) error {
		if !strings.Contains(tier.listFolder("versions"), "<DeleteMarker>") {
			return errors.New("the folder has no delete marker")
		}
		return nil
	})
}
