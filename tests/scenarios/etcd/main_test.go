// These scenarios change, break, restore and move an etcd tier.
package etcd_test

import (
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

func TestMain(m *testing.M) { turns.Main(m) }
