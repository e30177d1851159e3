package etcd_test

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	etcdboot "github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

func TestEachEtcdReleaseKnowsOurFlags(t *testing.T) {
	for _, version := range []string{"3.5.33", "3.6.14", "3.7.4"} {
		for _, name := range slices.AppendSeq(etcdboot.Tunable(version), maps.Keys(etcdboot.Flags(version, 1, nil))) {
			// etcd reads its flags in order and stops at the first that it does not know, so it never starts.
			out, _ := exec.Command(filepath.Join(labtest.Checkout(t), ".tools/etcd", version, "etcd"), "--"+name+"=0", "--no-such-flag").CombinedOutput()
			if first, _, _ := strings.Cut(string(out), "\n"); strings.HasSuffix(first, "not defined: -"+name) || !strings.Contains(first, "flag") {
				t.Errorf("etcd %s with --%s: %s", version, name, first)
			}
		}
	}
}
