package plugins

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sys/unix"
)

func startAWS(t *testing.T) *plugin {
	return start(t, "aws", props{
		"region": "eu-west-1", "accessKey": "test", "secretKey": "test",
		"skipCredentialsValidation": true, "skipRequestingAccountId": true,
	})
}

func TestReplacementOrder(t *testing.T) {
	aws := startAWS(t)
	for _, test := range []struct {
		name, token  string
		inputs, edit props
		deleteFirst  bool
	}{
		{"generated name", "aws:ec2/securityGroup:SecurityGroup", props{"vpcId": "vpc-1"}, props{"vpcId": "vpc-2"}, false},
		{"given name", "aws:ec2/securityGroup:SecurityGroup", props{"name": "etcd", "vpcId": "vpc-1"}, props{"vpcId": "vpc-2"}, true},
		{"no name", "aws:ec2/subnet:Subnet", props{"vpcId": "vpc-1", "cidrBlock": "10.0.0.0/24"}, props{"cidrBlock": "10.0.1.0/24"}, false},
		{
			"marked in the catalog", "aws:iam/rolePolicyAttachment:RolePolicyAttachment",
			props{"role": "a", "policyArn": "arn:aws:iam::aws:policy/ReadOnlyAccess"}, props{"role": "b"}, true,
		},
	} {
		news := maps.Clone(test.inputs)
		maps.Copy(news, test.edit)
		diff := aws.diff(urn(test.token, "r"), test.inputs, news)
		for key := range test.edit {
			if !slices.Contains(diff.Replaces, key) {
				t.Errorf("%s: replaces %v, want %s", test.name, diff.Replaces, key)
			}
		}
		if diff.DeleteBeforeReplace != test.deleteFirst {
			t.Errorf("%s: deleteBeforeReplace is %v", test.name, diff.DeleteBeforeReplace)
		}
	}
}

func TestNamesAndDefaults(t *testing.T) {
	aws := startAWS(t)
	for _, test := range []struct {
		token    string
		inputs   props
		property string
		want     string
	}{
		{"aws:ec2/securityGroup:SecurityGroup", nil, "name", `^Tier-[0-9a-f]{7}$`},
		{"aws:ec2/securityGroup:SecurityGroup", nil, "description", `^Managed by Pulumi$`},
		{"aws:s3/bucketV2:BucketV2", nil, "bucket", `^tier-[0-9a-f]{7}$`},
		{"aws:ssm/parameter:Parameter", props{"type": "String", "value": "v"}, "tier", `^Standard$`},
	} {
		got := aws.checked(urn(test.token, "Tier"), test.inputs).Fields[test.property].GetStringValue()
		if !regexp.MustCompile(test.want).MatchString(got) {
			t.Errorf("%s: %s is %q, want %s", test.token, test.property, got, test.want)
		}
	}

	// The suffix takes 8 of a target group's 32 characters.
	const targetGroup = "aws:lb/targetGroup:TargetGroup"
	aws.checked(urn(targetGroup, strings.Repeat("n", 24)), props{"deregistrationDelay": 30})
	resp, err := aws.Check(t.Context(), &pulumirpc.CheckRequest{Urn: urn(targetGroup, strings.Repeat("n", 25)), News: aws.encode(nil)})
	if err == nil && len(resp.Failures) == 0 {
		t.Errorf("a target group whose name is too long passed as %v", resp.Inputs)
	}
}

func TestPrivateKeysAreSecret(t *testing.T) {
	tls := start(t, "tls", nil)
	key := urn("tls:index/privateKey:PrivateKey", "key")
	resp, err := tls.Create(t.Context(), &pulumirpc.CreateRequest{Urn: key, Properties: tls.checked(key, props{"algorithm": "ECDSA"})})
	check(t, err)
	outputs := resp.Properties.Fields
	if pem := outputs["privateKeyPem"].GetStructValue().GetFields()["value"].GetStringValue(); !strings.Contains(pem, "EC PRIVATE KEY") {
		t.Errorf("privateKeyPem is %v, want a key wrapped as a secret", outputs["privateKeyPem"])
	}
	if curve := outputs["ecdsaCurve"].GetStringValue(); curve != "P224" {
		t.Errorf("the default curve is %q, want the real provider's P224", curve)
	}
}

func TestSchemaHasThePublishedTokens(t *testing.T) {
	resp, err := start(t, "tls", nil).GetSchema(t.Context(), &pulumirpc.GetSchemaRequest{})
	check(t, err)
	var schema struct{ Resources map[string]any }
	check(t, json.Unmarshal([]byte(resp.Schema), &schema))
	if schema.Resources["tls:index/selfSignedCert:SelfSignedCert"] == nil {
		t.Errorf("the schema has only %v", slices.Sorted(maps.Keys(schema.Resources)))
	}
}

func TestProviderEndsWithAKilledPlugin(t *testing.T) {
	tls := start(t, "tls", nil)
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", tls.process.Pid))
	check(t, err)
	var children []string
	for _, list := range lists {
		data, err := os.ReadFile(list)
		check(t, err)
		children = append(children, strings.Fields(string(data))...)
	}
	if len(children) != 1 {
		t.Fatalf("the plugin's children are %v, want the Terraform provider", children)
	}
	pid, err := strconv.Atoi(children[0])
	check(t, err)
	child, err := unix.PidfdOpen(pid, 0)
	check(t, err)

	check(t, tls.process.Kill())

	for {
		ended, err := unix.Poll([]unix.PollFd{{Fd: int32(child), Events: unix.POLLIN}}, 30_000)
		if err == unix.EINTR {
			continue
		}
		check(t, err)
		if ended == 0 {
			check(t, unix.Kill(pid, unix.SIGKILL))
			t.Error("the Terraform provider outlived its plugin")
		}
		return
	}
}
