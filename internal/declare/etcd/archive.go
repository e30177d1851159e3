package etcd

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

func downloadURL(text string) (string, error) {
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", errors.New("is not a URL; write it like https://mirror.example.com/etcd-v{version}-linux-{arch}.tar.gz")
	}
	return text, nil
}

var sha256Form = regexp.MustCompile(`^\s*[0-9a-fA-F]{64}\s*$`)

func checksumEntry(architecture, sum string) error {
	if architecture != "amd64" && architecture != "arm64" {
		return errors.New("is not for an architecture; use the key amd64 or arm64")
	}
	if !sha256Form.MatchString(sum) {
		return errors.New("is not a SHA-256; give its 64 hexadecimal digits")
	}
	return nil
}

// checksum returns the SHA-256 of the etcd archive for a node: the one that the user gave, or else the built-in one.
func (s *Spec) checksum(r *inputs.Reader, n node) inputs.Value[string] {
	sum := inputs.Plain(r, "archive.sha256", strings.ToLower(strings.TrimSpace(s.Checksums.V[n.Architecture()])))
	sum.Origin = inputs.From(s.Checksums, s.Version, n.InstanceType)
	if sum.V == "" {
		sum.V = compat.EtcdChecksum(s.Version.V, n.Architecture())
	}
	if sum.V == "" && sum.Known() && s.Version.Known() {
		r.Fail("version", s.Version.V, "has no built-in checksum; set archive.sha256.%s from the release's SHA256SUMS", n.Architecture())
	}
	return sum
}
