package sdk_test

import (
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

// One cluster is made of four stacks. The network and the etcd tier come from the Go module at a git URL,
// the control plane from the source plugin at that URL, and the workers from the wheel.
func TestSeparateStacksFromAGitURL(t *testing.T) {
	turns.Wait(t)
	harness.RunOutside(t, func(t *testing.T, l *labtest.Lab) {
		const projects = "tests/scenarios/sdk/testdata/stacks/"
		harness.ServeCheckout(t, l)
		base := harness.CopyProject(t, l, projects+"go").Install("Go")
		// Otherwise Pulumi links the program, AWS SDK and all, at every command.
		base.Shell(`go build -o program && sed -i 's/^runtime: go/runtime: {name: go, options: {binary: .\/program}}/' Pulumi.yaml`)

		base.Stack = "network"
		base.Open(nil).Up()

		base.Stack = "etcd"
		config := languageConfig(l, deployerCidr)
		config["networkStack"] = "organization/base/network"
		etcd := base.Open(config)
		wantAdviceOnMissingPlugin(t, etcd)
		checkout := labtest.Checkout(t)
		harness.Shell(t, checkout, harness.InstallSteps(t, "The plugin")[0])
		expectBothAgents(t)
		etcd.Up()

		// The source plugin must manage with no other copy of the plugin.
		harness.Shell(t, checkout, "pulumi plugin rm resource kubetier --yes")
		harness.AllowSourcePlugin(t)
		controlPlane := harness.CopyProject(t, l, projects+"control-plane").Install("From source, in one step").
			Open(map[string]any{"etcdMirror": config["etcdMirror"]})
		controlPlane.Up()
		expectOneBuild(t, l, 2)

		harness.Shell(t, checkout, harness.InstallSteps(t, "The plugin")[0])
		harness.CopyProject(t, l, projects+"workers").Install("Python").Open(nil).Up()

		controlPlane.WaitForNodes(2)
		nodes, err := etcd.Etcd().Get(t.Context(), "/registry/minions/", clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err != nil || nodes.Count != 2 {
			t.Errorf("the tier should hold both Nodes: %v, %v", nodes, err)
		}
		for name, stack := range map[string]*harness.Stack{"etcd": etcd, "cluster": controlPlane} {
			if outputs, err := stack.Auto.Outputs(t.Context()); err != nil || !outputs[name].Secret {
				t.Errorf("the exported %s is not secret: %v", name, err)
			}
		}
	})
}
