package components_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/components"
)

// pastMocks gives a cluster a past.
type pastMocks struct {
	talosMocks
	firstVersion string
	running      []any
}

func (m *pastMocks) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	id, state, err := m.talosMocks.NewResource(args)
	state["firstVersion"] = resource.NewProperty(m.firstVersion)
	return id, state, err
}

func (m *pastMocks) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	if strings.Contains(args.Token, "getInstances") {
		return resource.NewPropertyMapFromMap(map[string]any{"ids": m.running}), nil
	}
	return m.talosMocks.Call(args)
}

func TestOnlyANewClustersWorkersBootEarly(t *testing.T) {
	for story, m := range map[string]*pastMocks{
		"new": {firstVersion: "1.34.3"}, "upgraded": {firstVersion: "1.33.4"}, "live": {firstVersion: "1.34.3", running: []any{"i-1"}},
	} {
		m.made = map[string]pulumi.MockResourceArgs{}
		err := pulumi.RunErr(func(ctx *pulumi.Context) error {
			args, _ := argsFrom[components.ControlPlaneArgs](ctx, baseControlPlane)
			secrets, _ := testSecrets()
			args.Secrets = pulumi.String(secrets)
			cluster, err := components.NewControlPlane(ctx, "demo", args)
			if err == nil {
				_, err = components.NewWorkerGroup(ctx, "pool", &components.WorkerGroupArgs{Cluster: cluster.Ref, Nodes: args.Nodes})
			}
			return err
		}, pulumi.WithMocks("project", "stack", m))
		if err != nil {
			t.Fatal(err)
		}
		waits := func(name string) bool {
			return slices.ContainsFunc(m.made[name].RegisterRPC.GetDependencies(), func(urn string) bool { return strings.Contains(urn, "ControlPlaneMachines") })
		}
		if machine, node := waits("Instance pool.a"), waits("WorkerNode pool.a"); machine != (story != "new") || !node {
			t.Errorf("%s cluster: the machine waits for the control plane: %t; its Node: %t", story, machine, node)
		}
	}
}

func TestTwoGroupsOfOneClusterCannotShareAName(t *testing.T) {
	// Each row is a deployment of its own, so the first must leave nothing that the second sees.
	for _, test := range []struct {
		clusters []string
		refused  bool
	}{{[]string{"blue", "blue"}, true}, {[]string{"blue", "green"}, false}} {
		err := pulumi.RunErr(func(ctx *pulumi.Context) error {
			clusters := map[string]*components.ControlPlane{}
			for i, name := range test.clusters {
				args, _ := argsFrom[components.ControlPlaneArgs](ctx, baseControlPlane)
				secrets, _ := testSecrets()
				args.Secrets = pulumi.String(secrets)
				var err error
				if clusters[name] == nil {
					if clusters[name], err = components.NewControlPlane(ctx, name, args); err != nil {
						return err
					}
				}
				group, _ := argsFrom[components.WorkerGroupArgs](ctx, `nodes: {a: {zone: eu-west-1a, configPatches: [{machine: {network: {hostname: box1}}}]}}`)
				group.Cluster = clusters[name].Ref
				if _, err := components.NewWorkerGroup(ctx, fmt.Sprint("group", i), group); err != nil {
					return err
				}
			}
			return nil
		}, pulumi.WithMocks("project", "stack", &talosMocks{made: map[string]pulumi.MockResourceArgs{}}))
		const refusal = `nodes.a.configPatches: give node a the fixed host name "box1", which node a of the WorkerGroup "group0" has too`
		if (err != nil) != test.refused || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%v: got %v", test.clusters, err)
		}
	}
}

func TestDiffsHideCredentialsInPatches(t *testing.T) {
	const patches = `configPatches: [{machine: {sysctls: {a: b}}}, {machine: {registries: {config: {example.test: {auth: {username: u, password: hunter2}}}}}}]`
	m, err := runCluster(false, patches, patches)
	if err != nil {
		t.Fatal(err)
	}
	if shown := m.made["WorkerPatches pool"].Inputs; len(shown) != 2 || shown["configPatches[0]"].IsSecret() || !shown["configPatches[1]"].IsSecret() {
		t.Errorf("the workers' patches show as %v", shown)
	}
	readable, real := m.input("ControlPlaneMachines demo", "readable"), m.input("ControlPlaneMachines demo", "configs")
	if strings.Contains(readable, "hunter2") || !strings.Contains(readable, "example.test") || !strings.Contains(real, "hunter2") {
		t.Errorf("the password belongs in the config alone, and the diff shows:\n%s", readable)
	}
}
