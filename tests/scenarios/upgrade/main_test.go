// These scenarios run this build on stacks that a released build made.
package upgrade_test

import (
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestMain(m *testing.M) { turns.Main(m) }
