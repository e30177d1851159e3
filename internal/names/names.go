// Package names holds the rules for what users name and type: labels, domains, ranges, versions,
// instance types and tags. Each check returns the normal form, or an error whose text continues a
// sentence that starts with the value, and ends with the fix.
package names

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	label    = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
	notLabel = regexp.MustCompile(`[^a-z0-9]+`)
)

// MaxLabel is the length of the longest name.
const MaxLabel = 32

// Label checks a cluster name, a group name or a node key. It is never rewritten, since it is an identity.
func Label(name string) (string, error) {
	if len(name) <= MaxLabel && label.MatchString(name) {
		return name, nil
	}
	return "", fmt.Errorf("is not a valid name; use up to %d lower-case letters, digits and inner hyphens, such as %q", MaxLabel, Short(MaxLabel, name))
}

// Domain checks a DNS name.
func Domain(name string) (string, error) {
	name = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".")
	valid := len(name) <= 253
	for part := range strings.SplitSeq(name, ".") {
		valid = valid && len(part) <= 63 && label.MatchString(part)
	}
	if !valid {
		return "", errors.New("is not a DNS name; use letters, digits, hyphens and dots, such as example.com")
	}
	return name, nil
}

// Short joins the parts into a label of at most limit characters. A name that had to be changed
// to fit ends in a hash of the original, so different names stay different.
func Short(limit int, parts ...string) string {
	whole := strings.Join(parts, "-")
	// AWS reserves these prefixes in the names of load balancers and security groups.
	reserved := strings.HasPrefix(whole, "internal-") || strings.HasPrefix(whole, "sg-")
	if len(whole) <= limit && label.MatchString(whole) && !reserved {
		return whole
	}
	readable := strings.Trim(notLabel.ReplaceAllString(strings.ToLower(whole), "-"), "-")
	if reserved || readable == "" || strings.HasPrefix(readable, "internal") || strings.HasPrefix(readable, "sg") {
		readable = "k" + readable
	}
	sum := sha256.Sum256([]byte(whole))
	return fmt.Sprintf("%s-%x", strings.TrimRight(readable[:min(len(readable), limit-7)], "-"), sum[:3])
}

// Bucket is Short for an S3 bucket, in whose name AWS reserves more prefixes.
func Bucket(limit int, parts ...string) string {
	name := Short(limit, parts...)
	for _, reserved := range []string{"xn--", "sthree-", "amzn-s3-demo-"} {
		if strings.HasPrefix(name, reserved) {
			// The dot forces a hash, which keeps the name apart from one that really starts with k.
			return Short(limit, "k."+strings.Join(parts, "-"))
		}
	}
	return name
}
