package etcdnode

import (
	"errors"
	"fmt"

	"github.com/blang/semver"
)

// DefaultArchiveURL is where etcd publishes its releases.
const DefaultArchiveURL = "https://github.com/etcd-io/etcd/releases/download/v{version}/etcd-v{version}-linux-{arch}.tar.gz"

// checksums are the SHA-256 sums of the official archives, by version and architecture.
var checksums = map[string]map[string]string{
	"3.5.33": {
		"amd64": "5025b5b24d81a9616b6e284ccd439b9a3df055ef8fdcdc142af3ec8f6a3b3c95",
		"arm64": "0764c5c0acef155f4bfa0487791cc5776adef66315bf16ec0653883bfd463a90",
	},
	"3.6.13": {
		"amd64": "b4928654aed84d90952620c7144555e4186d795e1e7414e65fe0cf6265fd0465",
		"arm64": "5ab53ff70301fa9d782fa4b59fdfc1fae49ffdf427a0afb3cd313a93449800fc",
	},
	"3.6.14": {
		"amd64": "ffe840ff9295808e88cce2794a18a5ac87f12a5203c8314d0bf6aa119b41bac5",
		"arm64": "fa1b80565ee6fc2df1ae6f57a508b221f3ecc7d591c317c581cd8281b0842b3e",
	},
}

// Checksum returns the pinned SHA-256 of an official archive, or "".
func Checksum(version, architecture string) string { return checksums[version][architecture] }

// oldest is the first release with both /readyz and a restore that can bump the revision.
var oldest = semver.MustParse("3.5.12")

// CheckVersion refuses a release that the tier cannot run.
func CheckVersion(version string) (string, error) {
	v, err := semver.Parse(version)
	if err != nil || v.LT(oldest) || v.Major != 3 || v.Minor > 7 {
		return "", fmt.Errorf("is not a supported etcd release; use %s or later, up to 3.7", oldest)
	}
	return version, nil
}

// lastStop is the patch release that etcd's upgrade guides require before leaving each minor.
var lastStop = map[uint64]uint64{5: 26, 6: 11}

// CheckUpgrade refuses a change of version that etcd does not support.
func CheckUpgrade(from, to string) error {
	have, errFrom := semver.Parse(from)
	want, errTo := semver.Parse(to)
	if err := errors.Join(errFrom, errTo); err != nil {
		return err
	}
	switch {
	case want.LT(have):
		return fmt.Errorf("version: %q is older than the %s that the tier runs, and etcd cannot be rolled back; use %s or later", to, from, from)
	case want.Minor > have.Minor+1:
		return fmt.Errorf("version: %q skips a minor release after the %s that the tier runs; go to 3.%d first", to, from, have.Minor+1)
	case want.Minor > have.Minor && have.Patch < lastStop[have.Minor]:
		return fmt.Errorf("version: %q is not safe to reach from the %s that the tier runs; go to 3.%d.%d or later first", to, from, have.Minor, lastStop[have.Minor])
	}
	return nil
}
