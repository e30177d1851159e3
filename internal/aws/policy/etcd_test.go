package policy

import (
	"regexp"
	"strings"
	"testing"
)

// regions has a region of each partition.
var regions = map[string]string{
	"aws": "eu-west-1", "aws-cn": "cn-northwest-1", "aws-us-gov": "us-gov-west-1", "aws-eusc": "eusc-de-east-1",
	"aws-iso": "us-iso-east-1", "aws-iso-b": "us-isob-east-1", "aws-iso-e": "eu-isoe-west-1", "aws-iso-f": "us-isof-south-1",
}

func TestEtcdPolicyStaysInItsPartition(t *testing.T) {
	partitionOf := regexp.MustCompile(`"arn:([^:]*):`)
	for partition, region := range regions {
		arn := func(service, resource string) string {
			return strings.Join([]string{"arn", partition, service, region, "123456789012", resource}, ":")
		}
		text := Etcd(EtcdNeeds{
			SettingsARN: arn("ssm", "parameter/kubetier/tier/settings"), Backups: Folder{"new", "a/"}, Restore: Folder{"old", "b/"},
			KeyARN: arn("kms", "key/1"), RestoreKeyARNs: []string{arn("kms", "key/2")}, Metrics: true,
		})
		found := partitionOf.FindAllStringSubmatch(text, -1)
		if len(found) != 7 {
			t.Errorf("%s has %d ARNs; want the parameters, two buckets, two folders and two keys", text, len(found))
		}
		for _, match := range found {
			if match[1] != partition {
				t.Errorf("the policy for %s has an ARN in %s: %s", partition, match[1], text)
			}
		}
	}
}

// A change to these bytes updates the role of every tier.
func TestEtcdPolicyIsTheReleasedOne(t *testing.T) {
	const released = `{"Statement":[{"Effect":"Allow","Action":["ssm:GetParameter"],"Resource":["arn:aws:ssm:r:1:parameter/t/*"]},` +
		`{"Effect":"Allow","Action":["s3:ListBucket"],"Resource":["arn:aws:s3:::b"],"Condition":{"StringLike":{"s3:prefix":"p/*"}}},` +
		`{"Effect":"Allow","Action":["s3:GetObject","s3:PutObject","s3:DeleteObject","s3:AbortMultipartUpload"],"Resource":["arn:aws:s3:::b/p/*"]},` +
		`{"Effect":"Allow","Action":["kms:GenerateDataKey","kms:Decrypt"],"Resource":["key"]}],"Version":"2012-10-17"}`
	if got := Etcd(EtcdNeeds{SettingsARN: "arn:aws:ssm:r:1:parameter/t/settings", Backups: Folder{"b", "p/"}, KeyARN: "key"}); got != released {
		t.Errorf("got  %s\nwant %s", got, released)
	}
}

func TestRolesTrustEC2ByItsNameInEachPartition(t *testing.T) {
	for partition, region := range regions {
		service := `"ec2.amazonaws.com"`
		if partition == "aws-cn" {
			service = `["ec2.amazonaws.com","ec2.amazonaws.com.cn"]`
		}
		want := `{"Statement":[{"Effect":"Allow","Principal":{"Service":` + service + `},"Action":["sts:AssumeRole"]}],"Version":"2012-10-17"}`
		if got := EC2Trust(region); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", region, got, want)
		}
	}
}
