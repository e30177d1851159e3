package etcdtier

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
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

// listFolder returns one page of S3's listing of the tier's folder. query chooses objects or versions, and the page.
func (tier *Tier) listFolder(folder, query string) []byte {
	bucket, prefix, _ := strings.Cut(folder[1:], "/")
	return tier.CallAWS("s3", "GET", "/"+bucket+"?"+query+"&prefix="+prefix, nil)
}

// Objects returns the sorted names of all objects in the tier's folder and its subfolders.
func (tier *Tier) Objects() (names []string) {
	folder := tier.BackupFolder()
	_, prefix, _ := strings.Cut(folder[1:], "/")
	for query := "list-type=2"; ; {
		var page struct {
			Keys []string `xml:"Contents>Key"`
			Next string   `xml:"NextContinuationToken"`
		}
		if err := xml.Unmarshal(tier.listFolder(folder, query), &page); err != nil {
			tier.T.Fatal(err)
		}
		for _, key := range page.Keys {
			names = append(names, strings.TrimPrefix(key, prefix))
		}
		if page.Next == "" {
			return names
		}
		query = "list-type=2&continuation-token=" + url.QueryEscape(page.Next)
	}
}

// Snapshots returns the names of the tier's snapshots, sorted by the time in them.
func (tier *Tier) Snapshots() []string {
	return slices.DeleteFunc(tier.Objects(), func(name string) bool {
		_, ok := catalog.ParseSnapshot(name)
		return !ok
	})
}

// AwaitSnapshot waits for a snapshot that holds everything written so far, and returns its name.
func (tier *Tier) AwaitSnapshot() (name string) {
	want := tier.Revision()
	tier.Eventually("a snapshot", func(context.Context) error {
		names := tier.Snapshots()
		for _, name = range slices.Backward(names) {
			if snapshot, _ := catalog.ParseSnapshot(name); snapshot.Revision >= want && snapshot.Reason != "before-restore" {
				return nil
			}
		}
		return fmt.Errorf("there are %q, and none has revision %d", names, want)
	})
	return name
}

var hiddenSnapshot = regexp.MustCompile(`<DeleteMarker>\s*<Key>[^<]+\.db</Key>`)

// AwaitDeleteMarker waits until thinning has hidden a snapshot in a versioned bucket.
func (tier *Tier) AwaitDeleteMarker() {
	tier.Eventually("a hidden snapshot", func(context.Context) error {
		if !hiddenSnapshot.Match(tier.listFolder(tier.BackupFolder(), "versions")) {
			return errors.New("the folder has no delete marker for a snapshot")
		}
		return nil
	})
}
