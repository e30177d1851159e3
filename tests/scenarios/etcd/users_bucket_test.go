package etcd_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

// TestEtcdBacksUpToAUsersBucket uses a bucket that is in another region, has Object Lock, and has a dot in its name.
func TestEtcdBacksUpToAUsersBucket(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		const bucket = "far.backups"
		key := func(region string) string {
			return "arn:aws:kms:" + region + ":123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab"
		}
		config := etcdtier.Config(t, "a").Delete("controlPlane").SetYAML("etcd.backups", "{interval: 24h}").
			Set("etcd.backups.bucket", bucket).Set("etcd.backups.kmsKeyArn", key("us-west-2"))
		tier := &etcdtier.Tier{Stack: harness.Example(t, l, config.Set("etcd.deadline", "10s")), T: t, Config: config}
		encrypt := func(key string) {
			tier.CallAWS("s3", "PUT", "/"+bucket+"?encryption", []byte("<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault>"+
				"<SSEAlgorithm>aws:kms</SSEAlgorithm><KMSMasterKeyID>"+key+"</KMSMasterKeyID></ApplyServerSideEncryptionByDefault></Rule></ServerSideEncryptionConfiguration>"))
		}
		tier.CreateBucket(bucket, "us-west-2")
		tier.CallAWS("s3", "PUT", "/"+bucket+"?object-lock", []byte("<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>"+
			"<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule></ObjectLockConfiguration>"))

		// S3 stores nothing under a key of another region. The short deadline can also end an update while the machine boots.
		encrypt(key("eu-west-1"))
		var err error
		tier.Eventually("an update to get as far as the backups", func(context.Context) error {
			if _, err = tier.TryUp(); err != nil && !strings.Contains(err.Error(), "no backup can be stored") {
				return err
			}
			return nil
		})
		tier.CheckError(err, "no backup can be stored in s3://"+bucket+"/", "KMS key must be enabled and in the bucket's region")

		encrypt(key("us-west-2"))
		tier.Apply(config)
		tier.RecordCluster()
		expectChecks := func(want int) {
			t.Helper()
			names := tier.Snapshots()
			if checks := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasSuffix(name, "-check.db") }); len(checks) != want {
				t.Errorf("the snapshots are %q, want %d that were stored as a check", names, want)
			}
		}
		expectChecks(1)
		tier.AwaitStream()

		value := strings.Repeat("x", 1<<20)
		for i := range 24 {
			tier.Put(fmt.Sprint("bulk/", i), value)
		}
		tier.Change("speed the snapshots up", config.Set("etcd.backups.interval", "10s").Set("etcd.backups.keepRecent", 100))
		large := tier.AwaitSnapshot()
		if size := len(tier.CallAWS("s3", "GET", tier.BackupFolder()+large, nil)); size < 20<<20 {
			t.Errorf("%s has only %d bytes", large, size)
		}

		// The deployer's provider cannot list a bucket in another region, so the agent is the one to find the mistake.
		config = config.Set("etcd.backups.keepRecent", 100)
		tier.ExpectRefusal(config.Set("etcd.restoreFrom", strings.Replace(large, "scheduled", "sheduled", 1)).Set("etcd.deadline", "10s"),
			[]string{"there is no snapshot", "the nearest names are " + large})
		tier.Put("bulk/23", "overwritten")
		tier.Restore(config.Set("etcd.restoreFrom", large))
		if got := tier.Get("bulk/23").Kvs; len(got) != 1 || string(got[0].Value) != value {
			t.Error("the restored cluster lacks the value in the snapshot")
		}
		expectChecks(2)
		expect.NothingDenied(t, l)
	})
}
