package etcdtier

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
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

var snapshotKey = regexp.MustCompile(`/(\w+Z-r(\d+)-[a-z-]+\.db)</Key>`)

// Snapshots returns the names of the tier's snapshots, oldest first.
func (tier *Tier) Snapshots() (names []string) {
	bucket, prefix, _ := strings.Cut(tier.BackupFolder()[1:], "/")
	for _, match := range snapshotKey.FindAllSubmatch(tier.CallAWS("s3", "GET", "/"+bucket+"?list-type=2&prefix="+prefix, nil), -1) {
		names = append(names, string(match[1]))
	}
	return names
}

// AwaitSnapshot waits for a snapshot that holds everything written so far.
func (tier *Tier) AwaitSnapshot() {
	want := tier.Revision()
	tier.Eventually("a snapshot", func(context.Context) error {
		var revision int64
		names := tier.Snapshots()
		if len(names) > 0 {
			_, _ = fmt.Sscanf(names[len(names)-1][16:], "-r%d", &revision) // The pattern has matched.
		}
		if revision < want {
			return fmt.Errorf("there are %q, and none has revision %d", names, want)
		}
		return nil
	})
}

// CallAWS calls the lab's AWS API as the deployer. headers are names and values in turn.
func (tier *Tier) CallAWS(service, method, path string, body []byte, headers ...string) []byte {
	tier.T.Helper()
	request, err := http.NewRequestWithContext(tier.T.Context(), method, model.URL(model.APIIP)+path, bytes.NewReader(body))
	if err != nil {
		tier.T.Fatal(err)
	}
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+model.DeployerKey+"/20200101/eu-west-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		tier.T.Fatal(err)
	}
	answer, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
		tier.T.Fatalf("%s %s: %v %s", method, path, err, answer)
	}
	return answer
}
