package awsapi

import (
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// constraint is a rule on a request parameter that AWS enforces and moto does not.
// Each is in the service's API Reference, on the page of the action or of the parameter's type.
type constraint struct {
	// call matches "service:Action", and param the parameter's name.
	call, param *regexp.Regexp
	code        string
	valid       func(string) bool
	rule        string
}

func on(call, param, code string, valid func(string) bool, rule string) constraint {
	return constraint{regexp.MustCompile("^(" + call + ")$"), regexp.MustCompile("^(" + param + ")$"), code, valid, rule}
}

func matches(pattern string) func(string) bool {
	return regexp.MustCompile("^(?:" + pattern + ")$").MatchString
}

func between(low, high int) func(string) bool {
	return func(text string) bool {
		n, err := strconv.Atoi(text)
		return err == nil && low <= n && n <= high
	}
}

func userDataFits(text string) bool {
	data, err := base64.StdEncoding.DecodeString(text)
	return err == nil && len(data) <= 16384
}

func tagKey(key string) bool {
	return key != "" && utf8.RuneCountInString(key) <= 128 && !strings.HasPrefix(strings.ToLower(key), "aws:")
}

const (
	elb         = "elasticloadbalancing:"
	targetGroup = elb + "(Create|Modify)TargetGroup"
	elbName     = `[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?`
	groupText   = `[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]`
	tag         = `(.*\.)?Tags?(\.member)?\.\d+\.`
)

var constraints = []constraint{
	on("ec2:.*", `(LaunchTemplateData\.)?UserData(\.Value)?`, "InvalidParameterValue", userDataFits, "User data is limited to 16384 bytes"),
	on("ec2:CreateSecurityGroup", "GroupName|GroupDescription", "InvalidParameterValue", matches(groupText+"{1,255}"),
		"it must be 1 to 255 characters from "+groupText),
	on("ec2:CreateSecurityGroup", "GroupName", "InvalidParameterValue", func(name string) bool { return !strings.HasPrefix(name, "sg-") },
		"it may not start with sg-"),
	on("ec2:(Authorize|Modify|Update)SecurityGroup.*", `.*\.Description`, "InvalidParameterValue", matches(groupText+"{0,255}"),
		"it must be at most 255 characters from "+groupText),
	on("ec2:AuthorizeSecurityGroup.*", `.*\.(From|To)Port`, "InvalidParameterValue", between(-1, 65535), "a port is at most 65535"),
	on(".*", tag+"Key", "InvalidParameterValue", tagKey, "a tag key is 1 to 128 characters and does not start with aws:"),
	on(".*", tag+"Value", "InvalidParameterValue", matches(`(?s).{0,256}`), "a tag value is at most 256 characters"),
	on("(iam|elasticloadbalancing):.*", tag+"(Key|Value)", "ValidationError", matches(`[\p{L}\p{Z}\p{N}_.:/=+\-@]*`),
		"a tag holds only letters, digits, spaces and _.:/=+-@"),
	on(".*", `(.*\.)?Tags?(\.member)?\.51\.Key`, "TagLimitExceeded", func(string) bool { return false }, "a resource has at most 50 tags"),
	on(elb+"Create(LoadBalancer|TargetGroup)", "Name", "ValidationError", matches(elbName),
		"it must be at most 32 letters, digits and inner hyphens"),
	on(elb+"CreateLoadBalancer", "Name", "ValidationError", func(name string) bool { return !strings.HasPrefix(name, "internal-") },
		"it may not start with internal-"),
	on(targetGroup, "HealthCheckIntervalSeconds", "ValidationError", between(5, 300), "it must be from 5 to 300"),
	on(targetGroup, "HealthCheckTimeoutSeconds", "ValidationError", between(2, 120), "it must be from 2 to 120"),
	on(targetGroup, "(Healthy|Unhealthy)ThresholdCount", "ValidationError", between(2, 10), "it must be from 2 to 10"),
	on("iam:CreateRole", "RoleName", "ValidationError", matches(`[\w+=,.@-]{1,64}`), "it must be 1 to 64 characters from [\\w+=,.@-]"),
	on("iam:(Create|Put).*", "InstanceProfileName|PolicyName", "ValidationError", matches(`[\w+=,.@-]{1,128}`),
		"it must be 1 to 128 characters from [\\w+=,.@-]"),
	on("iam:PutRolePolicy", "PolicyDocument", "LimitExceeded",
		func(policy string) bool { return len(strings.Join(strings.Fields(policy), "")) <= 10240 }, "it exceeds 10240 characters"),
}

func checkLimits(r *request) *refusal {
	for _, c := range constraints {
		if !c.call.MatchString(r.service + ":" + r.action) {
			continue
		}
		for name, values := range r.params {
			if c.param.MatchString(name) && !c.valid(values[0]) {
				return refuse(c.code, "Invalid value %.80q for %s: %s", values[0], name, c.rule)
			}
		}
	}
	if r.service == "ssm" && r.action == "PutParameter" {
		limit := 4096
		if tier := r.params.Get("Tier"); tier == "Advanced" || tier == "Intelligent-Tiering" {
			limit = 8192
		}
		if size := len(r.params.Get("Value")); size > limit {
			return refuse("ValidationException", "The value has %d characters, and this parameter tier allows %d", size, limit)
		}
	}
	return nil
}
