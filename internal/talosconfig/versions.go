package talosconfig

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/siderolabs/talos/pkg/machinery/config"
)

// SecretsVersion is the Talos version that secrets are generated for. It must never move: lowering it replaces every CA.
const SecretsVersion = "v1.11"

// contract fixes the shape of generated configs. It does not follow the machines' Talos version, since newer releases
// accept older configs, and changed bytes replace workers.
var contract = config.TalosVersion1_11

// kubernetesMinors gives, per Talos 1.x minor, the oldest and newest Kubernetes 1.x minor that it runs
// (Talos's pkg/machinery/compatibility).
var kubernetesMinors = map[uint64][2]uint64{11: {29, 34}, 12: {30, 35}, 13: {31, 36}}

// maxKubeletLag is how many minors a kubelet may be behind the API servers (Kubernetes version skew policy).
const maxKubeletLag = 3

// Bare returns a version without its leading "v".
func Bare(version string) string { return strings.TrimPrefix(version, "v") }

// Tag returns a version with a leading "v", as in image tags and AMI names.
func Tag(version string) string { return "v" + Bare(version) }

// CheckTalosVersion says why a Talos version cannot be used, if it cannot.
func CheckTalosVersion(version string) error {
	v, err := semver.Parse(Bare(version))
	if err != nil {
		return fmt.Errorf("is not a full version; write it like v1.12.6")
	}
	if _, ok := kubernetesMinors[v.Minor]; !ok || v.Major != 1 {
		minors := slices.Sorted(maps.Keys(kubernetesMinors))
		return fmt.Errorf("is not supported; use Talos 1.%d to 1.%d", minors[0], minors[len(minors)-1])
	}
	return nil
}

// CheckKubernetesVersion says why a Kubernetes version cannot run on a Talos version, if it cannot.
// A bad Talos version is left for CheckTalosVersion to report.
func CheckKubernetesVersion(version, talos string) error {
	v, err := semver.Parse(Bare(version))
	if err != nil {
		return fmt.Errorf("is not a full version; write it like 1.34.3")
	}
	if CheckTalosVersion(talos) != nil {
		return nil
	}
	span := kubernetesMinors[semver.MustParse(Bare(talos)).Minor]
	if v.Major != 1 || v.Minor < span[0] || v.Minor > span[1] {
		return fmt.Errorf("does not run on Talos %s; use Kubernetes 1.%d to 1.%d, or another talosVersion", Tag(talos), span[0], span[1])
	}
	return nil
}

// CheckUpgrade says why API servers cannot go from one Kubernetes version to another, if they cannot.
func CheckUpgrade(from, to string) error {
	old, next, err := parsePair(from, to)
	switch {
	case err != nil:
		return err
	case next.LT(old):
		return fmt.Errorf("is older than the running %s, and Kubernetes cannot be downgraded; use %s or later", old, old)
	case next.Minor > old.Minor+1:
		return fmt.Errorf("skips a minor version after the running %s; upgrade to 1.%d first", old, old.Minor+1)
	}
	return nil
}

// CheckKubeletSkew says why a kubelet cannot work with API servers of the given version, if it cannot.
func CheckKubeletSkew(kubelet, apiServer string) error {
	node, server, err := parsePair(kubelet, apiServer)
	switch {
	case err != nil:
		return err
	case node.Minor > server.Minor:
		return fmt.Errorf("is newer than the control plane's %s; upgrade the control plane first", server)
	case node.Minor+maxKubeletLag < server.Minor:
		return fmt.Errorf("is too far behind the control plane's %s; use 1.%d or later", server, server.Minor-maxKubeletLag)
	}
	return nil
}

// Newer reports whether version a comes after version b. Anything comes after a version that cannot be read.
func Newer(a, b string) bool {
	x, _ := semver.Parse(Bare(a))
	y, _ := semver.Parse(Bare(b))
	return x.GT(y)
}

func parsePair(a, b string) (x, y semver.Version, err error) {
	if x, err = semver.Parse(Bare(a)); err == nil {
		y, err = semver.Parse(Bare(b))
	}
	if err != nil {
		err = fmt.Errorf("cannot compare versions %q and %q: %w", a, b, err)
	}
	return x, y, err
}

var imageTag = regexp.MustCompile(`:v(\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)[^:/]*(?:@.*)?$`)

// imageVersion returns the Kubernetes version in an image's tag, or "".
func imageVersion(image string) string {
	if match := imageTag.FindStringSubmatch(image); match != nil {
		return match[1]
	}
	return ""
}
