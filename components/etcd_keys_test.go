package components_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/components"
)

const (
	nearKey   = "arn:aws:kms:eu-west-1:123456789012:key/1234"
	farKey    = "arn:aws:kms:us-east-1:123456789012:key/5678"
	fromAfar  = "restoreFrom: s3://old-1/etcd-x/latest\n"
	encrypted = "BucketServerSideEncryptionConfigurationV2 demo-etcd-backups"
)

func mayEncrypt(key string) string {
	return `["kms:GenerateDataKey","kms:Decrypt"],"Resource":["` + key + `"]`
}

func mayOnlyDecrypt(key string) string { return `["kms:Decrypt"],"Resource":["` + key + `"]` }

func TestOnlyAKeyOfTheTiersRegionEncryptsItsBucket(t *testing.T) {
	for _, test := range []struct {
		restore, backups string
		// encryption is a part of the bucket's rule, or "null" if the tier makes no bucket.
		encryption string
		rights     []string
	}{
		{"", "kmsKeyArn: " + nearKey, nearKey, []string{mayEncrypt(nearKey)}},
		{fromAfar, "kmsKeyArn: " + nearKey, nearKey, []string{mayEncrypt(nearKey)}},
		{fromAfar, "restoreKmsKeyArn: " + farKey, "AES256", []string{mayOnlyDecrypt(farKey)}},
		{fromAfar, "kmsKeyArn: " + nearKey + ", restoreKmsKeyArn: " + farKey, nearKey, []string{mayEncrypt(nearKey), mayOnlyDecrypt(farKey)}},
		{fromAfar, "disabled: true, restoreKmsKeyArn: " + farKey, "null", []string{mayOnlyDecrypt(farKey)}},
		{fromAfar, "kmsKeyArn: " + farKey, "AES256", []string{mayOnlyDecrypt(farKey)}},
		{fromAfar, "disabled: true, kmsKeyArn: " + farKey, "null", []string{mayEncrypt(farKey)}},
		{"", "bucket: mine, kmsKeyArn: " + farKey, "null", []string{mayEncrypt(farKey)}},
	} {
		edit := test.restore + "backups: {" + test.backups + "}"
		mocks := runTier(t, edit)
		if got := mocks.input(encrypted, "rules"); !strings.Contains(got, test.encryption) || strings.Contains(got, farKey) {
			t.Errorf("%s:\nthe bucket's rule is %s; want %s in it", edit, got, test.encryption)
		}
		policy := mocks.input("RolePolicy demo-etcd", "policy")
		for _, want := range test.rights {
			if !strings.Contains(policy, want) || strings.Count(policy, ":kms:") != len(test.rights) {
				t.Errorf("%s:\nthe policy is %s; want %s in it, and %d keys", edit, policy, want, len(test.rights))
			}
		}
	}
}

func TestAKeyOfAnotherRegionIsRefusedWithoutARestoreFromABucket(t *testing.T) {
	for _, restore := range []string{"", "restoreFrom: latest"} {
		mocks, err := runComponent(components.NewEtcdTier, baseTier, "backups: {kmsKeyArn: "+farKey+"}", restore)
		for _, want := range []string{`backups.kmsKeyArn: "` + farKey + `" is not in eu-west-1`, "backups.restoreKmsKeyArn"} {
			if err == nil || !strings.Contains(err.Error(), want) || len(mocks.made) > 0 {
				t.Errorf("with %q: made %d resources and gave %v; want none and %q", restore, len(mocks.made), err, want)
			}
		}
	}
}

func TestATierIsAcceptedInEveryPartition(t *testing.T) {
	for partition, region := range map[string]string{
		"aws-cn": "cn-northwest-1", "aws-us-gov": "us-gov-west-1", "aws-eusc": "eusc-de-east-1",
		"aws-iso": "us-iso-east-1", "aws-iso-b": "us-isob-east-1", "aws-iso-e": "eu-isoe-west-1", "aws-iso-f": "us-isof-south-1",
	} {
		key := fmt.Sprintf("arn:%s:kms:%s:123456789012:key/mrk-1234", partition, region)
		mocks, err := runComponent(components.NewEtcdTier, strings.ReplaceAll(baseTier, "eu-west-1", region),
			fmt.Sprintf("{disk: {kmsKeyArn: %[1]s}, backups: {kmsKeyArn: %[1]s, restoreKmsKeyArn: %[1]s}, loadBalancer: true, alarms: {}}", key))
		if err != nil {
			t.Fatalf("%s: %v", partition, err)
		}
		if got := mocks.input(encrypted, "rules"); !strings.Contains(got, key) {
			t.Errorf("%s: the bucket's rule is %s; want the key in it", partition, got)
		}
		if trust := mocks.input("Role demo-etcd", "assumeRolePolicy"); strings.Contains(trust, ".com.cn") != (partition == "aws-cn") {
			t.Errorf("%s: the role trusts %s", partition, trust)
		}
	}
}
