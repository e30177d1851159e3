//go:build aws

// Package smoke_test makes a cluster in a real AWS account, which costs money. See docs/testing.md.
package smoke_test

import (
	"os"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/load"
)

// The counts in examples/stack.yaml.
const (
	nodes   = 4
	members = 3
)

func TestExampleOnAWS(t *testing.T) {
	name := os.Getenv("KUBETIER_SMOKE_STACK")
	if name == "" {
		t.Fatal("set KUBETIER_SMOKE_STACK to an empty stack of the example, configured as docs/testing.md says")
	}
	selected, err := auto.SelectStackLocalSource(t.Context(), name, "../..")
	if err != nil {
		t.Fatal(err)
	}
	info, err := selected.Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if info.ResourceCount != nil && *info.ResourceCount > 0 {
		t.Fatalf("the stack %s holds %d resources, which this test would destroy; use an empty one", name, *info.ResourceCount)
	}

	stack := kubetiertest.New(t, selected)
	stack.Up()
	stack.WaitForNodes(nodes)

	etcd := stack.Etcd()
	if list, err := etcd.MemberList(t.Context()); err != nil || len(list.Members) != members {
		t.Errorf("got members %v and error %v, want %d members", list, err, members)
	}
	writes := load.Start(t, load.Kubernetes(t, stack.RESTConfig()), load.Options{})
	writes.WaitForWrites(100)
	report := writes.Stop()
	if report.FailedWrites > 0 {
		t.Errorf("an idle cluster failed writes: %s", report)
	}
	// Every second write makes a ConfigMap of its own.
	stored, err := etcd.Get(t.Context(), "/registry/configmaps/default/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil || int(stored.Count) < report.Writes/2 {
		t.Errorf("after %d writes the tier answers %v with error %v", report.Writes, stored, err)
	}

	stack.Refresh()
	stack.Preview(optpreview.ExpectNoChanges())
}
