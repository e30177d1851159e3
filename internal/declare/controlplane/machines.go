package controlplane

import (
	"fmt"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/aws/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/declare/etcd"
	"github.com/kubetier/pulumi-kubetier/internal/declare/talos"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	planeresource "github.com/kubetier/pulumi-kubetier/internal/resource/controlplane"
)

// machines launches each machine without a config, since that holds the CA keys and must stay out of user data.
func (c *builder) machines() error {
	afterPreflight := pulumi.DependsOn([]pulumi.Resource{&c.preflight})
	for _, node := range c.nodes {
		m, err := c.Launch(c.Builder, node, c.ClusterName.V+"-control-plane-"+node.Key, c.servers.Group, nil, afterPreflight)
		if err != nil {
			return err
		}
		c.out.Machines[node.Key] = m
		connections, err := c.connect(node.Key, m)
		if err != nil {
			return err
		}
		if err := c.guard(node.Key, m, connections); err != nil {
			return err
		}
	}
	return nil
}

// guard registers the resource that keeps a machine, and its connections to the load balancer, until the machine has been retired.
func (c *builder) guard(key string, m talos.Machine, connections []pulumi.Resource) error {
	var in planeresource.GuardInputs
	guard := &pulumi.CustomResourceState{}
	c.prerequisites = append(c.prerequisites, guard)
	return c.Guard(planeresource.GuardToken, key, provider.Bind(&in,
		provider.String(&in.InstanceID, m.InstanceID),
		provider.String(&in.Key, pulumi.String(key)),
		provider.String(&in.PrivateIP, m.PrivateIP),
		provider.String(&in.Address, m.Address),
		provider.Bool(&in.Stacked, pulumi.Bool(c.stacked())),
		provider.String(&in.Balancer, c.balancerHost),
		provider.String(&in.Secrets, c.preflight.Secrets),
	), guard, declare.Replaceable, pulumi.DependsOn(connections), pulumi.DeletedWith(&c.preflight))
}

// rollOut hands all the machines to the one resource that configures, joins, changes and retires them.
func (c *builder) rollOut() error {
	machines, configs := map[string]provider.Inputs[planeresource.Machine]{}, pulumi.StringMap{}
	for _, node := range c.nodes {
		machines[node.Key], configs[node.Key] = machineInputs(c.out.Machines[node.Key]), c.machineConfig(node)
	}
	// A machine that somebody else put into the security group lacks this tag, and must not be retired.
	ours := ofTier(firewall.ControlPlane)
	tier, moving := c.tiers()
	var events etcd.Ref
	if c.EventsEtcd != nil {
		events = *c.EventsEtcd
	}
	workers, workerInstances := c.lookUpWorkers(tier)
	var in planeresource.MachinesInputs
	return c.Custom(planeresource.MachinesToken, c.Name, provider.Bind(&in,
		provider.Objects(&in.Machines, machines),
		provider.StringMap(&in.Configs, pulumi.ToSecret(configs).(pulumi.StringMapOutput)),
		provider.StringMap(&in.Readable, c.readable),
		provider.String(&in.Secrets, c.preflight.Secrets),
		provider.String(&in.KubernetesVersion, c.KubernetesVersion.AsString(c.KubernetesVersion.V)),
		provider.Bool(&in.Stacked, pulumi.Bool(c.stacked())),
		provider.String(&in.Balancer, c.balancerHost),
		provider.Bool(&in.Sticky, c.Sticky.AsBool(c.Sticky.V)),
		provider.Bool(&in.CloudController, pulumi.Bool(c.config.CloudController)),
		provider.Bool(&in.AwaitReady, pulumi.Bool(!c.installsNoCNI)),
		provider.Strings(&in.Running, declare.AccessAddresses(c.RunningIn(c.servers.Group, ours), c.Public)),
		provider.StringMap(&in.Workers, workers),
		provider.StringMap(&in.WorkerInstances, workerInstances),
		provider.String(&in.Deadline, c.Deadline.AsString(c.Deadline.V)),
		provider.String(&in.EtcdClusterID, tier.ClusterID),
		provider.String(&in.EventsClusterID, events.ClusterID),
		provider.Bool(&in.EventsTierDiffers, c.eventsTierDiffers),
		provider.String(&in.Move, inputs.UnlessEmpty(c.move)),
		provider.String(&in.Handover, inputs.Secret(moving.Handover)),
	), &c.rollout, pulumi.DependsOn(c.prerequisites))
}

// lookUpWorkers finds the machines whose Nodes must be put right after a restore of the tier. They may be in any stack or in a
// pool, so only EC2 knows them all. It is asked once the tier is up to date, because a restore takes minutes.
func (c *builder) lookUpWorkers(tier etcd.Ref) (ours, all pulumi.StringMapInput) {
	if tier.ClusterID == nil {
		return nil, nil
	}
	group := pulumi.Unsecret(pulumi.All(c.workers.Group, tier.ClusterID).ApplyT(func(v []any) string { return v[0].(string) })).(pulumi.StringOutput)
	return privateIPsByID(c.RunningIn(group, ofTier(firewall.Worker))),
		privateIPsByID(c.InstancesIn(group, []string{"pending", "running", "stopping", "stopped"}))
}

func ofTier(tier firewall.Tier) ec2.GetInstancesFilterInput {
	return ec2.GetInstancesFilterArgs{Name: pulumi.String("tag:kubetier:tier"), Values: pulumi.ToStringArray([]string{string(tier)})}
}

// privateIPsByID pairs the provider's two lists, which are in the same order.
func privateIPsByID(found ec2.GetInstancesResultOutput) pulumi.StringMapOutput {
	return found.ApplyT(func(found ec2.GetInstancesResult) (map[string]string, error) {
		if len(found.Ids) != len(found.PrivateIps) {
			return nil, fmt.Errorf("EC2 lists %d workers with %d private addresses; run `pulumi up` again", len(found.Ids), len(found.PrivateIps))
		}
		addresses := map[string]string{}
		for i, id := range found.Ids {
			addresses[id] = found.PrivateIps[i]
		}
		return addresses, nil
	}).(pulumi.StringMapOutput)
}

func machineInputs(m talos.Machine) provider.Inputs[planeresource.Machine] {
	var in planeresource.Machine
	return provider.Bind(&in,
		provider.String(&in.Key, nil), // The handler takes it from the map's key.
		provider.String(&in.InstanceID, m.InstanceID),
		provider.String(&in.PrivateIP, m.PrivateIP),
		provider.String(&in.Address, m.Address),
	)
}

// afterRollout resolves to v once the machines are up to date, and stays known in a preview that changes them.
func (c *builder) afterRollout(v pulumi.StringInput) pulumi.StringOutput {
	return pulumi.All(v, c.rollout.URN(), c.addonsResource.URN()).ApplyT(func(all []any) string { return all[0].(string) }).(pulumi.StringOutput)
}
