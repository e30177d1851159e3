package components

import (
	"slices"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/controlplane"
	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// ControlPlane is a set of Talos control-plane machines behind a load balancer, with stacked etcd or linked to an EtcdTier.
type ControlPlane struct {
	pulumi.ResourceState

	// The value to pass as `cluster` to a WorkerGroup.
	Ref *ClusterRef `pulumi:"ref" secret:"true"`
	// An administrator's kubeconfig. It lasts a year, and any `up` in its last four months renews it.
	Kubeconfig pulumi.StringOutput `pulumi:"kubeconfig" secret:"true"`
	// An administrator's talosconfig, renewed in the same way.
	Talosconfig pulumi.StringOutput `pulumi:"talosconfig" secret:"true"`
	// URL of the Kubernetes API, as in the kubeconfig.
	Endpoint pulumi.StringOutput `pulumi:"endpoint"`
	// URL at which nodes reach the API, in the private zone. It is also the service-account issuer.
	InternalEndpoint pulumi.StringOutput `pulumi:"internalEndpoint"`
	// The cluster's CAs and keys, in the form of talosctl's secrets.yaml. Keep a copy: a backup is useless without them.
	Secrets pulumi.StringOutput `pulumi:"secrets" secret:"true"`
	// A machine config for workers that you manage yourself.
	JoinConfig pulumi.StringOutput `pulumi:"joinConfig" secret:"true"`
	// ID of the control-plane machines' security group.
	SecurityGroupID pulumi.StringOutput `pulumi:"securityGroupId"`
	// ID of the security group that all workers share.
	WorkerSecurityGroupID pulumi.StringOutput `pulumi:"workerSecurityGroupId"`
	// With aws.cloudController, the ID in the tag kubernetes.io/cluster/ID, which every Node's machine must have.
	AwsClusterID pulumi.StringOutput `pulumi:"awsClusterId"`
	// With aws.cloudController, the IAM policy that an instanceProfile of your own needs, in JSON.
	AwsPolicy pulumi.StringOutput `pulumi:"awsPolicy"`
	// The machines, by name.
	Machines map[string]TalosMachine `pulumi:"machines"`

	early EarlyOutputs
}

// EarlyOutputs are the ControlPlane's outputs of the same names, known before its machines are ready.
// Nothing that uses them waits for the machines, so they are for export only.
type EarlyOutputs struct {
	Endpoint, Kubeconfig, Talosconfig, JoinConfig pulumi.StringOutput
}

// Early returns the values to export from a stack. Pulumi stores no stack outputs until all of them are known, so with
// the ControlPlane's own, a first `up` that fails on a machine leaves no talosconfig to look at that machine with.
func (c *ControlPlane) Early() EarlyOutputs { return c.early }

type controlPlaneBuilder struct {
	*builder
	*controlPlaneSettings
	args *ControlPlaneArgs
	out  *ControlPlane

	anchor struct {
		pulumi.CustomResourceState
		Secrets      pulumi.StringOutput `pulumi:"secrets"`
		FirstVersion pulumi.StringOutput `pulumi:"firstVersion"`
	}
	servers, workers, door, nodeDoor peer
	balancerHost                     pulumi.StringOutput
	targetGroups                     map[int]pulumi.StringOutput
	// prerequisites must exist before the first machine gets its config.
	prerequisites []pulumi.Resource
	// record is the endpoint's. A machine that looks it up too early is told for minutes that there is none.
	record    pulumi.Resource
	converged pulumi.CustomResourceState
	installed pulumi.CustomResourceState
}

// NewControlPlane makes a ControlPlane. The deployment goes on once the API is ready through the load balancer.
func NewControlPlane(ctx *pulumi.Context, name string, args *ControlPlaneArgs, opts ...pulumi.ResourceOption) (*ControlPlane, error) {
	r := newReader(ctx, "ControlPlane", name)
	args = inputs.Prepare(r, args)
	c := &controlPlaneBuilder{
		controlPlaneSettings: readControlPlane(r, name, args, newCatalog(ctx, opts)),
		args:                 args,
		out:                  &ControlPlane{Machines: map[string]TalosMachine{}},
	}
	var err error
	if c.builder, err = begin(ctx, r, "ControlPlane", name, c.out, c.group.tags, opts); err != nil {
		return nil, err
	}
	return c.out, c.run(c.plan, c.firewall, c.loadBalancer, c.awsRole, c.machines, c.converge, c.addons, c.credentials, c.reference)
}

// plan records what the cluster keeps for life. All that could do harm waits for it.
func (c *controlPlaneBuilder) plan() error {
	secrets, err := c.clusterSecrets()
	if err != nil {
		return err
	}
	in := pulumi.Map{
		"name":              c.clusterName.AsString(c.clusterName.V),
		"endpoint":          c.host.AsString(c.config.Endpoint),
		"access":            pulumi.String(c.args.Access),
		"vpcId":             c.network.VpcID,
		"subnets":           c.network.balancerSubnets(c.public),
		"podCidr":           c.podCIDR.AsString(c.podCIDR.V),
		"serviceCidr":       c.serviceCIDR.AsString(c.serviceCIDR.V),
		"nodeCidrMaskSize":  c.maskSize.AsInt(c.maskSize.V),
		"stacked":           pulumi.Bool(c.stacked()),
		"secrets":           pulumi.ToSecret(secrets),
		"secretsGiven":      pulumi.Bool(c.secrets.Set),
		"kubernetesVersion": c.kubernetes.AsString(c.kubernetes.V),
	}
	if etcd := c.args.Etcd; etcd != nil {
		in["etcdCa"], in["etcdGroup"] = etcd.ClientCaCert, etcd.SecurityGroupID
	}
	if c.move != "" {
		in["move"], in["etcdClusterId"] = pulumi.String(c.move), c.args.Etcd.ClusterID
	}
	err = c.custom(controlplane.Plan.Token, c.name, in, &c.anchor, pulumi.AdditionalSecretOutputs([]string{"secrets"}))
	c.out.Secrets = c.anchor.Secrets
	// Groups, rules and the load balancer all hang on the VPC's ID, so none is replaced before the plan has agreed.
	network := *c.network
	network.VpcID = inputs.After(network.VpcID.ToStringOutput(), &c.anchor)
	c.network = &network
	return err
}

func (c *controlPlaneBuilder) afterPlan() pulumi.ResourceOption {
	return pulumi.DependsOn([]pulumi.Resource{&c.anchor})
}

// machines launches each machine without a config, since that holds the CA keys and must stay out of user data.
func (c *controlPlaneBuilder) machines() error {
	for _, node := range c.nodes {
		instance, err := c.launch(c.builder, node, c.clusterName.V+"-control-plane-"+node.key, c.servers.group, nil, c.afterPlan())
		if err != nil {
			return err
		}
		m := talosMachine(instance, c.public)
		c.out.Machines[node.key] = m
		connections, err := c.connect(node.key, m)
		if err != nil {
			return err
		}
		guard := &pulumi.CustomResourceState{}
		err = c.custom(controlplane.Guard.Token, c.child(node.key), pulumi.Map{
			"instanceId": m.InstanceID, "key": pulumi.String(node.key), "privateIp": m.PrivateIP, "address": m.Address,
			"stacked": pulumi.Bool(c.stacked()), "balancer": c.balancerHost, "secrets": c.anchor.Secrets,
		}, guard, replaceable, pulumi.DependsOn(connections), pulumi.DeletedWith(&c.anchor))
		if err != nil {
			return err
		}
		c.prerequisites = append(c.prerequisites, guard)
	}
	return nil
}

// converge hands all machines to the one resource that configures, joins, changes and retires them.
func (c *controlPlaneBuilder) converge() error {
	machines, configs := pulumi.Map{}, pulumi.StringMap{}
	for _, node := range c.nodes {
		machines[node.key], configs[node.key] = inputs.Tree(c.out.Machines[node.key]), c.machineConfig(node)
	}
	// A machine that somebody else put into the security group is not ours to retire.
	ours := ec2.GetInstancesFilterArgs{Name: pulumi.String("tag:kubetier:tier"), Values: pulumi.ToStringArray([]string{string(firewall.ControlPlane)})}
	in := pulumi.Map{
		"machines":          machines,
		"configs":           pulumi.ToSecret(configs),
		"readable":          c.readable,
		"secrets":           c.anchor.Secrets,
		"kubernetesVersion": c.kubernetes.AsString(c.kubernetes.V),
		"stacked":           pulumi.Bool(c.stacked()),
		"balancer":          c.balancerHost,
		"sticky":            c.sticky.AsBool(c.sticky.V),
		"cloudController":   pulumi.Bool(c.config.CloudController),
		"awaitReady":        pulumi.Bool(!c.config.NoCNI),
		"running":           accessAddresses(c.runningIn(c.servers.group, ours), c.public),
		"deadline":          c.deadline.AsString(c.deadline.V),
	}
	if c.args.Etcd != nil {
		in["etcdClusterId"] = c.args.Etcd.ClusterID
	}
	if c.args.EventsEtcd != nil {
		in["eventsClusterId"] = c.args.EventsEtcd.ClusterID
	}
	if c.move != "" {
		in["move"], in["handover"] = pulumi.String(c.move), pulumi.ToSecret(c.args.Etcd.Handover)
	}
	return c.custom(controlplane.Machines.Token, c.name, in, &c.converged, pulumi.DependsOn(c.prerequisites))
}

func (c *controlPlaneBuilder) machineConfig(node talosNode) pulumi.StringOutput {
	var caCert, caKey pulumi.StringInput = pulumi.String(""), pulumi.String("")
	if etcd := c.args.Etcd; etcd != nil {
		caCert, caKey = etcd.ClientCaCert, etcd.ClientCaKey
	}
	origin := inputs.From(c.configured, node.patched).AsBool(true)
	return pulumi.All(c.anchor.Secrets, c.balancerHost, caCert, caKey, origin).ApplyT(func(v []any) (_ string, err error) {
		config := c.config
		if config.Secrets, err = talosconfig.ParseSecrets(v[0].(string)); err != nil {
			return "", err
		}
		config.CertSANs, config.Patches = append(slices.Clone(config.CertSANs), v[1].(string)), node.patches
		if config.Link != nil {
			config.Link = &talosconfig.Link{Patch: config.Link.Patch, CA: &talosconfig.KeyPair{Crt: []byte(v[2].(string)), Key: []byte(v[3].(string))}}
		}
		return config.Render()
	}).(pulumi.StringOutput)
}

// whenConverged resolves to v once the machines are up to date, and stays known in a preview that changes them.
func (c *controlPlaneBuilder) whenConverged(v pulumi.StringInput) pulumi.StringOutput {
	return pulumi.All(v, c.converged.URN(), c.installed.URN()).ApplyT(func(all []any) string { return all[0].(string) }).(pulumi.StringOutput)
}

// whenWorkersMayBoot lets a new cluster's workers boot beside the control plane. Later ones wait for it: no kubelet may be
// newer than an API server, and if it fails, the workers that run must not be replaced.
func (c *controlPlaneBuilder) whenWorkersMayBoot(v pulumi.StringInput) pulumi.StringOutput {
	return pulumi.All(c.anchor.FirstVersion, c.runningIn(c.workers.group).Ids()).ApplyT(func(all []any) pulumi.StringOutput {
		if all[0].(string) == c.kubernetes.V && len(all[1].([]string)) == 0 {
			return inputs.After(v.ToStringOutput(), c.record)
		}
		return c.whenConverged(v)
	}).(pulumi.StringOutput)
}
