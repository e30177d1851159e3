// These scenarios install the package as docs/install.md says, and use it from each language.
package sdk_test

import (
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestMain(m *testing.M) { turns.Main(m) }
