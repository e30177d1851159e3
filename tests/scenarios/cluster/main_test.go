// These scenarios bring whole clusters up, and check their settings, their security and their destroy.
package cluster_test

import (
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestMain(m *testing.M) { turns.Main(m) }
