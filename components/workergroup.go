package components

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
	"github.com/kubetier/pulumi-kubetier/internal/worker"
)

// WorkerGroupArgs are the inputs of a WorkerGroup.
type WorkerGroupArgs struct {
	// Name of the group, which its Nodes carry in the label kubetier/group. The default is the component's name.
	Name pulumi.StringInput `pulumi:"name,optional"`
	// The cluster to join.
	Cluster *ClusterRef `pulumi:"cluster" secret:"true"`
	// The machines, by name. The name is the identity.
	Nodes map[string]TalosNode `pulumi:"nodes,optional"`
	// An Auto Scaling group, in place of nodes.
	Pool *Pool `pulumi:"pool,optional"`

	// EC2 instance type, amd64 or arm64.
	InstanceType pulumi.StringInput `pulumi:"instanceType,optional" default:"m7i.large"`
	// The machines' disk.
	Disk *Disk `pulumi:"disk,optional"`
	// ID of an AMI of the same Talos release, such as one from the Image Factory. The default is the official one.
	Image pulumi.StringInput `pulumi:"image,optional"`
	// Name of an IAM instance profile for the machines. By default they have none.
	InstanceProfile pulumi.StringInput `pulumi:"instanceProfile,optional"`
	// IDs of further security groups for the machines.
	SecurityGroupIDs pulumi.StringArrayInput `pulumi:"securityGroupIds,optional"`
	// Tags for every AWS resource.
	Tags pulumi.StringMapInput `pulumi:"tags,optional"`

	// Talos release. The default is the control plane's; set it to upgrade this group at another time.
	TalosVersion pulumi.StringInput `pulumi:"talosVersion,optional"`
	// The kubelets' release, at most three minor versions behind the control plane's, which is the default.
	KubernetesVersion pulumi.StringInput `pulumi:"kubernetesVersion,optional"`
	// Node labels. Those that a kubelet may not set, such as node-role.kubernetes.io/*, are set through the API.
	Labels pulumi.StringMapInput `pulumi:"labels,optional"`
	// Node taints, each as key=value:Effect or key:Effect.
	Taints pulumi.StringArrayInput `pulumi:"taints,optional"`
	// Talos config patches, strategic or RFC 6902, in YAML or JSON. They end up in user data, so a change replaces the machines.
	ConfigPatches pulumi.StringArrayInput `pulumi:"configPatches,optional" document:"true"`
	// How workers leave.
	Drain *Drain `pulumi:"drain,optional"`
	// How long a new worker may take to join.
	Deadline pulumi.StringInput `pulumi:"deadline,optional" default:"10m"`
}

// Drain says how a group's workers are emptied before they are terminated.
type Drain struct {
	// How many of the group's workers are drained at once.
	BatchSize pulumi.IntInput `pulumi:"batchSize,optional" default:"1"`
	// How long one worker's drain may take.
	Deadline pulumi.StringInput `pulumi:"deadline,optional" default:"10m"`
	// Whether a worker is terminated at the deadline with pods still on it. Otherwise it stays, and `up` fails and names them.
	Force pulumi.BoolInput `pulumi:"force,optional" default:"false"`
}

// WorkerGroup is a set of Talos workers with the same settings. A cluster can have any number of groups.
type WorkerGroup struct {
	pulumi.ResourceState

	// The machines, by name.
	Machines map[string]TalosMachine `pulumi:"machines"`
	// The names of their Kubernetes Nodes, by name.
	NodeNames pulumi.StringMapOutput `pulumi:"nodeNames"`
	// Name of a pool's Auto Scaling group. A pool lists no machines.
	PoolName pulumi.StringOutput `pulumi:"poolName"`
}

type workerBuilder struct {
	*builder
	talosFleet
	cluster *ClusterRef
	out     *WorkerGroup
	// pool is nil for a node map.
	pool         *poolSettings
	awsClusterID inputs.Value[string]

	groupName, clusterName, anchor, deadline inputs.Value[string]
	labels                                   inputs.Value[map[string]string]
	group                                    talosNode
	nodes                                    []talosNode
	userData                                 map[string]pulumi.StringOutput
	drain                                    pulumi.Map
	fixedNames                               []fixedName
}

// NewWorkerGroup makes a WorkerGroup. The deployment goes on once every worker has registered.
func NewWorkerGroup(ctx *pulumi.Context, name string, args *WorkerGroupArgs, opts ...pulumi.ResourceOption) (*WorkerGroup, error) {
	r := newReader(ctx, "WorkerGroup", name)
	w := readWorkerGroup(r, name, args, newCatalog(ctx, opts))
	if r.Err() == nil {
		w.claimNames(ctx, r, name)
	}
	var err error
	if w.builder, err = begin(ctx, r, "WorkerGroup", name, w.out, w.group.tags, opts); err != nil {
		return nil, err
	}
	if w.pool != nil {
		return w.out, w.run(w.showPatches, w.autoScalingGroup)
	}
	return w.out, w.run(w.showPatches, w.machines)
}

func readWorkerGroup(r *inputs.Reader, name string, args *WorkerGroupArgs, offers *catalog) *workerBuilder {
	args = inputs.Prepare(r, args)
	w := &workerBuilder{cluster: args.Cluster, out: &WorkerGroup{Machines: map[string]TalosMachine{}}}
	if w.cluster == nil {
		w.cluster = &ClusterRef{}
	}
	w.readMachines(r, name, args)
	w.readConfigs(r, args)
	w.readDrain(r, inputs.Prepare(r, args.Drain))
	w.findImages(r, offers, w.nodes)
	return w
}

func (w *workerBuilder) readMachines(r *inputs.Reader, name string, args *WorkerGroupArgs) {
	w.talosFleet = talosFleet{
		network: w.cluster.Network.tidy(r, "cluster.network"), profile: args.InstanceProfile,
		extra: readExtraGroups(r, args.SecurityGroupIDs), images: map[string]pulumi.StringOutput{},
	}
	w.groupName = r.String("name", args.Name).Default(name).Check(names.Label)
	w.clusterName, w.anchor = r.String("cluster.name", w.cluster.Name), r.String("cluster.anchor", w.cluster.Anchor)
	w.deadline = r.String("deadline", args.Deadline).Check(names.Duration)
	tags := tagSet{}.with("kubetier:cluster", w.clusterName.V, w.clusterName).
		with("kubetier:tier", string(firewall.Worker)).with("kubetier:group", w.groupName.V, w.groupName)
	w.awsClusterID = r.String("cluster.awsClusterId", w.cluster.AwsClusterID)
	w.group = readTalosNode(r, "", TalosNode{
		InstanceType: args.InstanceType, Disk: args.Disk, Image: args.Image, Tags: args.Tags, ConfigPatches: args.ConfigPatches,
	}, talosNode{hardware: hardware{tags: tags.withClusterTag(w.awsClusterID)}})
	w.nodes = readTalosNodes(r, args.Nodes, w.group, w.network, false)
	w.readPool(r, args)
}

func (w *workerBuilder) readDrain(r *inputs.Reader, args *Drain) {
	size := r.Int("drain.batchSize", args.BatchSize).Check(inputs.Between(1, 1000))
	deadline := r.String("drain.deadline", args.Deadline).Check(names.Duration)
	w.drain = pulumi.Map{"batchSize": size.AsInt(size.V), "deadline": deadline.AsString(deadline.V), "force": args.Force}
}

func (w *workerBuilder) machines() error {
	nodeNames := pulumi.StringMap{}
	group, deadline := w.groupName.AsString(w.groupName.V), w.deadline.AsString(w.deadline.V)
	labels, api := w.labels.AsStringMap(talosconfig.AdminLabels(w.labels.V)), w.api()
	opts := append(w.undrainedWithCluster(), replaceable)
	for _, node := range w.nodes {
		title := w.clusterName.V + "-" + w.groupName.V + "-" + node.key
		var held []pulumi.ResourceOption
		var fixed pulumi.Input = pulumi.String("")
		if i := slices.IndexFunc(w.fixedNames, func(f fixedName) bool { return f.key == node.key }); i >= 0 {
			reserved, err := w.reserveName(node, w.fixedNames[i].name)
			if err != nil {
				return err
			}
			held, fixed = append(held, reserved), node.patched.AsString(w.fixedNames[i].name)
		}
		instance, err := w.launch(w.builder, node, title, w.cluster.WorkerSecurityGroupID, w.userData[node.key], held...)
		if err != nil {
			return err
		}
		m := talosMachine(instance, false)
		var registered struct {
			pulumi.CustomResourceState
			Name pulumi.StringOutput `pulumi:"name"`
		}
		err = w.custom(worker.NodeToken, w.child(node.key), pulumi.Map{
			"instanceId": m.InstanceID, "privateIp": m.PrivateIP, "group": group, "key": pulumi.String(node.key), "fixedName": fixed,
			"labels": labels, "api": api, "talos": w.talos(node), "controlPlane": pulumi.String(w.controlPlaneName()), "deadline": deadline, "drain": w.drain,
		}, &registered, opts...)
		if err != nil {
			return err
		}
		w.out.Machines[node.key], nodeNames[node.key] = m, registered.Name
	}
	w.out.NodeNames, w.out.PoolName = nodeNames.ToStringMapOutput(), pulumi.String("").ToStringOutput()
	return nil
}

// api is the deployer's access to the cluster's Nodes.
func (w *workerBuilder) api() pulumi.Map {
	return pulumi.Map{"server": w.cluster.Server, "ca": w.cluster.CaCert, "cert": w.cluster.ClientCert, "key": pulumi.ToSecret(w.cluster.ClientKey)}
}

// talos is the deployer's access to the workers' Talos API. A ref that an earlier release exported has none.
func (w *workerBuilder) talos(node talosNode) pulumi.Map {
	if w.cluster.TalosClientCert == nil {
		return pulumi.Map{}
	}
	return pulumi.Map{
		"ca": w.cluster.TalosCaCert, "cert": w.cluster.TalosClientCert, "key": pulumi.ToSecret(w.cluster.TalosClientKey),
		"secretPatches": pulumi.Bool(node.patched.Secret),
	}
}

// controlPlaneName returns the name of the ControlPlane, or "" if that is in another stack.
func (w *workerBuilder) controlPlaneName() string {
	anchor := resource.URN(w.anchor.V)
	if !anchor.IsValid() || string(anchor.Stack()) != w.ctx.Stack() || string(anchor.Project()) != w.ctx.Project() {
		return ""
	}
	return anchor.Name()
}

// undrainedWithCluster skips the drain when the whole cluster goes: with nowhere to move to, a disruption budget would
// block it for good. The engine only knows the resources of its own stack.
func (w *workerBuilder) undrainedWithCluster() []pulumi.ResourceOption {
	if w.controlPlaneName() == "" {
		return nil
	}
	return []pulumi.ResourceOption{pulumi.DeletedWith(inputs.ResourceAt(pulumi.URN(w.anchor.V)))}
}
