package components

import (
	"encoding/base64"
	"errors"
	"maps"
	"strings"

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
}

// NewWorkerGroup makes a WorkerGroup. The deployment goes on once every worker has registered.
func NewWorkerGroup(ctx *pulumi.Context, name string, args *WorkerGroupArgs, opts ...pulumi.ResourceOption) (*WorkerGroup, error) {
	r := newReader(ctx, "WorkerGroup", name)
	args = inputs.Prepare(r, args)
	w := &workerBuilder{cluster: args.Cluster, out: &WorkerGroup{Machines: map[string]TalosMachine{}}}
	if w.cluster == nil {
		w.cluster = &ClusterRef{}
	}
	w.readMachines(r, name, args)
	w.readConfigs(r, args)
	w.readDrain(r, inputs.Prepare(r, args.Drain))
	var err error
	if w.builder, err = begin(ctx, r, "WorkerGroup", name, w.out, w.group.tags, opts); err != nil {
		return nil, err
	}
	if w.pool != nil {
		return w.out, w.run(w.showPatches, w.autoScalingGroup)
	}
	return w.out, w.run(w.showPatches, w.machines)
}

func (w *workerBuilder) readMachines(r *inputs.Reader, name string, args *WorkerGroupArgs) {
	w.talosFleet = talosFleet{
		network: w.cluster.Network, profile: args.InstanceProfile,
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

// maxUserData is EC2's limit, before base64.
const maxUserData = 16384

func (w *workerBuilder) readConfigs(r *inputs.Reader, args *WorkerGroupArgs) {
	server := r.String("cluster.kubernetesVersion", w.cluster.KubernetesVersion).Check(names.Version)
	var kubelet inputs.Value[string]
	w.version, kubelet = readVersions(
		r.String("talosVersion", args.TalosVersion).Or(r.String("cluster.talosVersion", w.cluster.TalosVersion)),
		r.String("kubernetesVersion", args.KubernetesVersion).Or(server))
	if server.Known() {
		kubelet = kubelet.Check(func(v string) (string, error) { return v, talosconfig.CheckKubeletSkew(v, server.V) })
	}
	w.labels = inputs.Entries(r.StringMap("labels", args.Labels), checkWorkerLabel)
	taints := inputs.Each(r.Strings("taints", args.Taints), talosconfig.CleanTaint).Check(talosconfig.CheckTaints)
	if w.pool != nil {
		w.readPoolTags(r, taints)
	}
	join := r.Text("cluster.joinConfig", w.cluster.JoinConfig)

	config := talosconfig.Worker{JoinConfig: join.V, KubernetesVersion: kubelet.V, Taints: taints.V}
	labels := w.labels.V
	// With stand-ins for what does not exist yet, or is wrong, the first preview still finds bad patches.
	if r.Err() != nil || inputs.From(join, kubelet).Unknown {
		cluster := talosconfig.PlaceholderCluster(kubelet.V)
		cluster.CloudController = w.awsClusterID.Set
		text, _ := cluster.JoinConfig() // Fixed values always encode.
		config, labels = talosconfig.Worker{JoinConfig: text, KubernetesVersion: cluster.KubernetesVersion}, nil
	}
	w.userData = map[string]pulumi.StringOutput{}
	for _, node := range w.nodes {
		config.Labels = map[string]string{talosconfig.GroupLabel: "", talosconfig.NodeLabel: ""}
		if w.pool != nil && w.groupName.Known() {
			config.Labels = map[string]string{talosconfig.GroupLabel: w.groupName.V}
		} else if w.groupName.Known() && node.zone.Known() {
			config.Labels = talosconfig.WorkerLabels(w.groupName.V, node.key, node.zone.V)
		}
		maps.Copy(config.Labels, labels)
		config.Patches = node.patches
		text, err := config.Render()
		if err != nil && !node.patched.Unknown {
			node.failConfig(r, err)
		} else if len(text) > maxUserData {
			r.Fail("configPatches", nil, "make a machine config of %d bytes, and EC2 takes %d of user data; move large files into an image or a DaemonSet", len(text), maxUserData)
		}
		origin := inputs.From(join, kubelet, w.labels, taints, w.groupName, node.zone, node.patched)
		origin.Secret = true
		w.userData[node.key] = origin.AsString(base64.StdEncoding.EncodeToString([]byte(text)))
	}
}

func checkWorkerLabel(key, value string) error {
	if strings.HasPrefix(key, "kubetier/") || key == "node-role.kubernetes.io/control-plane" {
		return errors.New("has a reserved key; use one other than kubetier/* and node-role.kubernetes.io/control-plane")
	}
	return talosconfig.CheckLabel(key, value)
}

func (w *workerBuilder) readDrain(r *inputs.Reader, args *Drain) {
	size := r.Int("drain.batchSize", args.BatchSize).Check(inputs.Between(1, 1000))
	deadline := r.String("drain.deadline", args.Deadline).Check(names.Duration)
	w.drain = pulumi.Map{"batchSize": size.AsInt(size.V), "deadline": deadline.AsString(deadline.V), "force": args.Force}
}

func (w *workerBuilder) machines() error {
	nodeNames := pulumi.StringMap{}
	for _, node := range w.nodes {
		title := w.clusterName.V + "-" + w.groupName.V + "-" + node.key
		instance, err := w.launch(w.builder, node, title, w.cluster.WorkerSecurityGroupID, w.userData[node.key])
		if err != nil {
			return err
		}
		m := talosMachine(instance, false)
		var registered struct {
			pulumi.CustomResourceState
			Name pulumi.StringOutput `pulumi:"name"`
		}
		err = w.custom(worker.NodeToken, w.child(node.key), pulumi.Map{
			"instanceId": m.InstanceID, "privateIp": m.PrivateIP,
			"group": w.groupName.AsString(w.groupName.V), "key": pulumi.String(node.key),
			"labels":   w.labels.AsStringMap(talosconfig.AdminLabels(w.labels.V)),
			"api":      w.api(),
			"deadline": w.deadline.AsString(w.deadline.V), "drain": w.drain,
		}, &registered, append(w.undrainedWithCluster(), replaceable)...)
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

// undrainedWithCluster skips the drain when the whole cluster goes: with nowhere to move to, a disruption budget would
// block it for good. The engine only knows the resources of its own stack.
func (w *workerBuilder) undrainedWithCluster() []pulumi.ResourceOption {
	anchor := resource.URN(w.anchor.V)
	if !anchor.IsValid() || string(anchor.Stack()) != w.ctx.Stack() || string(anchor.Project()) != w.ctx.Project() {
		return nil
	}
	return []pulumi.ResourceOption{pulumi.DeletedWith(inputs.ResourceAt(pulumi.URN(anchor)))}
}
