package labtest_test

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

// probeScript runs at every boot, and prints what the machine gets from AWS.
const probeScript = `#cloud-config
write_files:
  - path: /var/lib/cloud/scripts/per-boot/probe
    permissions: "0755"
    content: |
      #!/bin/sh
      imds=$AWS_EC2_METADATA_SERVICE_ENDPOINT/latest
      echo "without a token: $(curl -s -w '%{http_code}' $imds/meta-data/instance-id)"
      token=$(curl -s -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 600' $imds/api/token)
      get() { curl -s -H "X-aws-ec2-metadata-token: $token" "$imds/meta-data/$1"; }
      echo "I am $(get instance-id)"
      role=$(get "iam/security-credentials/$(get iam/security-credentials/)")
      field() { echo "$role" | jq -r ".$1"; }
      ssm() {
        curl -s --aws-sigv4 aws:amz:eu-west-1:ssm --user "$(field AccessKeyId):$2" -H "X-Amz-Security-Token: $(field Token)" \
          -H 'X-Amz-Target: AmazonSSM.GetParameter' -H 'Content-Type: application/x-amz-json-1.1' \
          -d "{\"Name\": \"$1\"}" "$AWS_ENDPOINT_URL/" | jq -r .__type
      }
      echo "mine: $(ssm /mine/key "$(field SecretAccessKey)")"
      echo "theirs: $(ssm /theirs/key "$(field SecretAccessKey)")"
      echo "wrong secret: $(ssm /mine/key wrong)"
      echo >>/var/lib/boots
      sync /var/lib/boots
      echo "boot number $(wc -l </var/lib/boots)"
`

func TestMachine(t *testing.T) {
	t.Parallel()
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		a := newAccount(t, l)
		a.must("", "iam:CreateRole", "RoleName", "reader", "AssumeRolePolicyDocument", "{}")
		a.must("", "iam:PutRolePolicy", "RoleName", "reader", "PolicyName", "read", "PolicyDocument",
			`{"Version": "2012-10-17", "Statement": {"Effect": "Allow", "Action": "ssm:Get*", "Resource": "arn:aws:ssm:*:*:parameter/mine/*"}}`)
		a.must("", "iam:CreateInstanceProfile", "InstanceProfileName", "reader")
		a.must("", "iam:AddRoleToInstanceProfile", "InstanceProfileName", "reader", "RoleName", "reader")
		var userData bytes.Buffer
		zipped := gzip.NewWriter(&userData)
		if _, err := zipped.Write([]byte(probeScript)); err != nil || zipped.Close() != nil {
			t.Fatal(err)
		}
		m := a.launch(a.public, a.group("machine"), userData.String(), "IamInstanceProfile.Name", "reader", "MetadataOptions.HttpTokens", "required")
		logged := func(text string) func() bool { return func() bool { return strings.Contains(l.Logs(m.ID), text) } }

		eventually(t, "the user data has run", logged("boot number 1"))
		for _, want := range []string{
			"without a token: 401", "I am " + m.ID,
			"mine: ParameterNotFound", "theirs: AccessDeniedException", "wrong secret: InvalidSignatureException",
		} {
			if !logged(want)() {
				t.Errorf("the console lacks %q", want)
			}
		}
		if logged("[WARNING]")() {
			t.Error("cloud-init warns of the lab's own settings")
		}
		const prefix = "arn:aws:ssm:eu-west-1:123456789012:parameter/"
		if got := l.Calls(); !slices.Equal(got, []labtest.Call{
			{Role: "reader", Action: "ssm:GetParameter", Resource: prefix + "mine/key", Count: 1},
			{Role: "reader", Action: "ssm:GetParameter", Resource: prefix + "theirs/key", Denied: true, Count: 1},
		}) {
			t.Errorf("recorded calls: %+v", got)
		}

		url, sums := l.Archive("3.6.14")
		url = strings.NewReplacer("{version}", "3.6.14", "{arch}", "arm64").Replace(url)
		if got, err := l.Exec(m.ID, "sh", "-c", `curl -s "$0" | sha256sum`, url); err != nil || !strings.HasPrefix(got, sums["arm64"]) {
			t.Errorf("the archive's sum is %q, %v; want %s", got, err, sums["arm64"])
		}

		l.Reboot(m.ID)
		eventually(t, "it has booted from the same disk", logged("boot number 2"))
		// These commands may be killed by the shutdown that they ask for.
		_, _ = l.Exec(m.ID, "systemctl", "reboot")
		eventually(t, "it has rebooted itself", logged("boot number 3"))
		_, _ = l.Exec(m.ID, "systemctl", "poweroff")
		eventually(t, "AWS reports it stopped", func() bool { return a.machine(m.ID).State == "stopped" })
		l.Start(m.ID)
		if now := a.machine(m.ID); now.Power != "on" || now.PrivateIP != m.PrivateIP || now.PublicIP == m.PublicIP {
			t.Errorf("after a stop and start it is %s at %s and %s; want only a new public address", now.Power, now.PrivateIP, now.PublicIP)
		}
	})
}
