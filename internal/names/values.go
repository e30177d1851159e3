package names

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// CIDR checks an IPv4 range. A bare address is a /32.
func CIDR(text string) (string, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "/") {
		text += "/32"
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !prefix.Addr().Is4() {
		return "", errors.New("is not an IPv4 range; write it like 203.0.113.0/24")
	}
	if prefix != prefix.Masked() {
		return "", errors.New("has bits set beyond its prefix length; give the first address of the range, or /32 for one address")
	}
	return prefix.String(), nil
}

// special holds the ranges that no machine can route: this network, loopback, link-local and multicast.
var special = []string{"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4"}

// Routable checks a range from which machines, pods or services get their addresses.
func Routable(text string) (string, error) {
	cidr, err := CIDR(text)
	if err != nil {
		return "", err
	}
	for _, other := range special {
		if netip.MustParsePrefix(cidr).Overlaps(netip.MustParsePrefix(other)) {
			return "", fmt.Errorf("overlaps %s, which cannot be routed; use a part of 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16", other)
		}
	}
	return cidr, nil
}

// Internet reports whether a checked range is wider than a /8. A few such ranges cover the whole internet.
func Internet(cidr string) bool { return netip.MustParsePrefix(cidr).Bits() < 8 }

var semantic = regexp.MustCompile(`^(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})$`)

// Version checks a release number and returns it without a leading v.
func Version(text string) (string, error) {
	text = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "v")
	if !semantic.MatchString(text) {
		return "", errors.New("is not a full version; give major, minor and patch, such as 1.2.3")
	}
	return text, nil
}

// Day is the unit d in a length of time.
const Day = 24 * time.Hour

// leadingDays matches the days, which Go's own syntax lacks. Five digits are as many as a time.Duration holds.
var leadingDays = regexp.MustCompile(`^(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)

// ParseDuration reads a positive length of time, such as 90s, 10m or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	if parts := leadingDays.FindStringSubmatch(text); parts != nil {
		hours, _ := time.ParseDuration(parts[1] + "h") // The pattern has matched.
		text = (24 * hours).String() + parts[2]
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("is not a length of time; write it like 500ms, 90s, 10m, 12h or 7d")
	}
	return d, nil
}

// Duration checks a length of time, and returns it as time.ParseDuration reads it.
func Duration(text string) (string, error) {
	d, err := ParseDuration(text)
	if err != nil {
		return "", err
	}
	return d.String(), nil
}

var zone = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+[a-z]$`)

// Zone checks the name of an availability zone.
func Zone(text string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if !zone.MatchString(text) {
		return "", errors.New("is not an availability zone; write it like eu-west-1a")
	}
	return text, nil
}

var (
	instanceType = regexp.MustCompile(`^[a-z][a-z0-9-]*\d[a-z0-9-]*\.(nano|micro|small|medium|large|\d*xlarge|metal(-\d+xl)?)$`)
	graviton     = regexp.MustCompile(`^(a1|[a-z]+\d+g[a-z]*)[.-]`)
)

// InstanceType checks the form of an EC2 instance type.
func InstanceType(text string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if !instanceType.MatchString(text) {
		return "", errors.New("is not an EC2 instance type; write it like m7i.large")
	}
	return text, nil
}

// Architecture returns amd64 or arm64. AWS marks its Graviton families with a g after the generation.
func Architecture(instanceType string) string {
	if graviton.MatchString(instanceType) {
		return "arm64"
	}
	return "amd64"
}

var idDigits = regexp.MustCompile(`^[0-9a-f]{8,17}$`)

// ID returns a check for an AWS identifier with the given prefix, such as ami.
func ID(prefix string) func(string) (string, error) {
	return func(text string) (string, error) {
		text = strings.TrimSpace(text)
		if digits, ok := strings.CutPrefix(text, prefix+"-"); !ok || !idDigits.MatchString(digits) {
			return "", fmt.Errorf("is not the right kind of ID; write it like %s-0123456789abcdef0", prefix)
		}
		return text, nil
	}
}

var keyARN = regexp.MustCompile(`^arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:key/[a-z0-9-]+$`)

// KeyARN checks the ARN of a KMS key. An alias is refused because AWS reports the key's own ARN,
// which Pulumi would then show as a change.
func KeyARN(text string) (string, error) {
	if !keyARN.MatchString(text) {
		return "", errors.New("is not the ARN of a KMS key; write it like arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab")
	}
	return text, nil
}

// IAM and Elastic Load Balancing accept fewer characters in tags than EC2 does.
var tagText = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)

// ReservedTag says whether a key belongs to AWS, to Kubernetes or to this package.
func ReservedTag(key string) bool {
	lower := strings.ToLower(key)
	return strings.HasPrefix(lower, "aws:") || strings.HasPrefix(lower, "kubetier:") || strings.HasPrefix(lower, "kubernetes.io/cluster/") || key == "Name"
}

// Tag checks one of the user's tags.
func Tag(key, value string) error {
	switch {
	case ReservedTag(key):
		return errors.New("has a reserved key; use a key other than Name, aws:*, kubetier:* and kubernetes.io/cluster/*")
	case key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256:
		return errors.New("does not fit AWS; keep keys to 1 to 128 characters and values to 256")
	case !tagText.MatchString(key + value):
		return errors.New("has a character that AWS refuses in tags; use letters, digits, spaces and _.:/=+-@")
	}
	return nil
}

var hostedZone = regexp.MustCompile(`^(/hostedzone/)?[A-Z0-9]{1,32}$`)

// HostedZone checks the ID of a Route53 zone.
func HostedZone(text string) (string, error) {
	if !hostedZone.MatchString(text) {
		return "", errors.New("is not the ID of a Route53 zone; write it like Z0123456789ABCDEFGHIJ")
	}
	return text, nil
}
