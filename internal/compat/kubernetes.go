package compat

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/blang/semver"
)

// maxKubeletLag is how many minors a kubelet may be behind the API servers, by Kubernetes's version skew policy.
const maxKubeletLag = 3

var kubernetesMinorPattern = regexp.MustCompile(`^v?1\.(\d+)(\.|$)`)

// KubernetesMinor returns 34 for a version such as v1.34.3 or 1.34, and zero for text that is not a Kubernetes version.
func KubernetesMinor(version string) int {
	match := kubernetesMinorPattern.FindStringSubmatch(version)
	if match == nil {
		return 0
	}
	minor, err := strconv.Atoi(match[1])
	if err != nil {
		return 0
	}
	return minor
}

// CheckKubernetesVersion says why a Kubernetes version cannot run on a Talos version, if it cannot.
// A bad Talos version is left for CheckTalosVersion to report.
func CheckKubernetesVersion(version, talosVersion string) error {
	v, err := parse(version)
	if err != nil {
		return errors.New("is not a full version; write it like 1.34.3")
	}
	parsed, _ := parse(talosVersion) // A version that cannot be read has no row.
	talos, ok := talosRow(parsed)
	if ok && (v.Major != 1 || v.Minor < talos.oldestKubernetes || v.Minor > talos.newestKubernetes) {
		return fmt.Errorf("does not run on Talos %s; use Kubernetes 1.%d to 1.%d, or another talosVersion",
			Tag(talosVersion), talos.oldestKubernetes, talos.newestKubernetes)
	}
	return nil
}

// CheckKubernetesUpgrade says why API servers cannot go from one Kubernetes version to another, if they cannot.
func CheckKubernetesUpgrade(from, to string) error {
	running, next, err := parsePair(from, to)
	switch {
	case err != nil:
		return err
	case next.LT(running):
		return fmt.Errorf("is older than the running %s, and Kubernetes cannot be downgraded; use %s or later", running, running)
	case next.Minor > running.Minor+1:
		return fmt.Errorf("skips a minor version after the running %s; upgrade to 1.%d first", running, running.Minor+1)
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

func parsePair(a, b string) (x, y semver.Version, err error) {
	if x, err = parse(a); err == nil {
		y, err = parse(b)
	}
	if err != nil {
		err = fmt.Errorf("cannot compare versions %q and %q: %w", a, b, err)
	}
	return x, y, err
}
