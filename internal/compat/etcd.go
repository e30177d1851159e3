package compat

import (
	"errors"
	"fmt"
	"slices"

	"github.com/blang/semver"
)

// etcdRow takes a version without a leading "v", as etcd itself reports it.
func etcdRow(version string) (etcdMinor, bool) {
	v, _ := semver.Parse(version) // A version that cannot be read has no row.
	return find(etcdMinors, func(row etcdMinor) bool { return v.Major == 3 && v.Minor == row.minor })
}

// EtcdMinor returns 6 for a version such as 3.6.14. It returns zero, which is older than any minor, for a version that
// cannot be read.
func EtcdMinor(version string) int {
	v, _ := semver.Parse(version)
	return int(v.Minor)
}

// OldestEtcdVersion returns the oldest of the versions that can be read, or "" if none can.
func OldestEtcdVersion(versions []string) string {
	var parsed []semver.Version
	for _, version := range versions {
		if v, err := semver.Parse(version); err == nil {
			parsed = append(parsed, v)
		}
	}
	if len(parsed) == 0 {
		return ""
	}
	return slices.MinFunc(parsed, semver.Version.Compare).String()
}

// CheckEtcdVersion says why a tier cannot run an etcd version, if it cannot.
func CheckEtcdVersion(version string) error {
	if _, ok := etcdRow(version); !ok || Newer(oldestEtcd, version) {
		return fmt.Errorf("is not a supported etcd release; use %s or later, up to 3.%d", oldestEtcd, etcdMinors[len(etcdMinors)-1].minor)
	}
	return nil
}

// CheckEtcdUpgrade says why a tier cannot go from one etcd version to another, if it cannot.
// Unlike the other checks, its error names the input and the value itself.
func CheckEtcdUpgrade(from, to string) error {
	running, errFrom := semver.Parse(from)
	next, errTo := semver.Parse(to)
	if err := errors.Join(errFrom, errTo); err != nil {
		return err
	}
	row, _ := etcdRow(from)
	switch {
	case next.LT(running):
		return fmt.Errorf("version: %q is older than the %s that the tier runs, and etcd cannot be rolled back; use %s or later", to, from, from)
	case next.Minor > running.Minor+1:
		return fmt.Errorf("version: %q skips a minor release after the %s that the tier runs; go to 3.%d first", to, from, running.Minor+1)
	case next.Minor > running.Minor && running.Patch < row.patchBeforeUpgrade:
		return fmt.Errorf("version: %q is not safe to reach from the %s that the tier runs; go to 3.%d.%d or later first",
			to, from, running.Minor, row.patchBeforeUpgrade)
	}
	return nil
}

// EtcdChecksum returns the SHA-256 of an official etcd archive, or "" if the table does not have it.
func EtcdChecksum(version, architecture string) string {
	row, _ := etcdRow(version)
	sums := row.archives[version]
	return map[string]string{"amd64": sums.amd64, "arm64": sums.arm64}[architecture]
}

// EtcdHasExperimentalFlags reports whether an etcd version has flags that start with "experimental-" where later
// versions have feature gates and plain flags.
func EtcdHasExperimentalFlags(version string) bool {
	row, _ := etcdRow(version)
	return row.experimentalFlags
}
