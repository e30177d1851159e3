// These scenarios replace, upgrade and reboot control-plane machines under load.
package controlplane_test

import (
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestMain(m *testing.M) { turns.Main(m) }
