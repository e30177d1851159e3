package workers

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/declare/talos"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	workerresource "github.com/kubetier/pulumi-kubetier/internal/resource/worker"
	talosconfig "github.com/kubetier/pulumi-kubetier/internal/talos/config"
)

// declareWorker declares one worker, whose instance gets the options. It returns the resource that is done once the worker is in service.
type declareWorker func(node talos.Node, instanceOpts ...pulumi.ResourceOption) (pulumi.Resource, error)

// nodeMap makes an instance for each key, and beside it the resource that waits for its Node and later drains it.
func (w *builder) nodeMap() error {
	// All the nodes share these outputs, since a large group would otherwise make thousands of them.
	group, deadline := w.GroupName.AsString(w.GroupName.V), w.Deadline.AsString(w.Deadline.V)
	labels, api, drain := w.Labels.AsStringMap(talosconfig.AdminLabels(w.Labels.V)), w.api(), w.drainInputs()
	opts := append(w.skipDrainWithCluster(), declare.Replaceable)
	batchSize, dataDisks := w.ReplaceBatchSize.AsInt(w.ReplaceBatchSize.V), w.hasDataDisks()
	nodeNames := pulumi.StringMap{}
	worker := func(node talos.Node, instanceOpts ...pulumi.ResourceOption) (pulumi.Resource, error) {
		fixedName, afterReservation, err := w.reserveName(node)
		if err != nil {
			return nil, err
		}
		title := w.clusterName.V + "-" + w.GroupName.V + "-" + node.Key
		m, err := w.Launch(w.Builder, node, title, w.Cluster.WorkerSecurityGroupID, w.userData[node.Key], append(afterReservation, instanceOpts...)...)
		if err != nil {
			return nil, err
		}
		var in workerresource.NodeInputs
		var registered struct {
			pulumi.CustomResourceState
			Name pulumi.StringOutput `pulumi:"name"`
		}
		err = w.Guard(workerresource.NodeToken, node.Key, provider.Bind(&in,
			provider.String(&in.InstanceID, m.InstanceID),
			provider.String(&in.PrivateIP, m.PrivateIP),
			provider.String(&in.Group, group),
			provider.String(&in.Key, pulumi.String(node.Key)),
			provider.String(&in.FixedName, fixedName),
			provider.String(&in.Component, pulumi.String(w.Name)),
			provider.Int(&in.GroupSize, pulumi.Int(len(w.nodes))),
			provider.StringMap(&in.Labels, labels),
			provider.Object(&in.API, api),
			provider.Object(&in.Talos, w.talosAccess(node)),
			provider.String(&in.ControlPlane, pulumi.String(w.controlPlaneName())),
			provider.String(&in.Deadline, deadline),
			provider.Object(&in.Drain, drain),
			provider.Int(&in.ReplaceBatchSize, batchSize),
			provider.Bool(&in.DataDisks, dataDisks),
		), &registered, opts...)
		if err != nil {
			return nil, err
		}
		w.out.Machines[node.Key], nodeNames[node.Key] = m, registered.Name
		return &registered, nil
	}
	declareAll := w.allAtOnce
	if w.ReplaceBatchSize.Set {
		declareAll = w.inBatches
	}
	err := declareAll(worker)
	w.out.NodeNames, w.out.PoolName = nodeNames.ToStringMapOutput(), pulumi.String("").ToStringOutput()
	return err
}

// allAtOnce declares a group's workers so that all the new machines are in service before any old one is drained.
func (w *builder) allAtOnce(worker declareWorker) error {
	for _, node := range w.nodes {
		if _, err := worker(node); err != nil {
			return err
		}
	}
	return nil
}

// hasDataDisks returns true, or nil to leave the input out, so that the state of a group without data disks stays as it is.
func (w *builder) hasDataDisks() pulumi.BoolInput {
	if len(w.group.DataDisks()) > 0 {
		return pulumi.Bool(true)
	}
	return nil
}

func (w *builder) drainInputs() provider.Inputs[workerresource.Drain] {
	var in workerresource.Drain
	return provider.Bind(&in,
		provider.Int(&in.BatchSize, w.Drain.BatchSize.AsInt(w.Drain.BatchSize.V)),
		provider.String(&in.Deadline, w.Drain.Deadline.AsString(w.Drain.Deadline.V)),
		provider.Bool(&in.Force, w.Drain.Force),
		provider.String(&in.LoadBalancerDelay, w.Drain.LoadBalancerDelay.AsString(w.Drain.LoadBalancerDelay.V)),
	)
}

// talosAccess is the plugin's access to a worker's Talos API. It is empty if the ref was exported by 0.1.0, which had no such credentials.
func (w *builder) talosAccess(node talos.Node) provider.Inputs[workerresource.Talos] {
	if w.Cluster.TalosClientCert == nil {
		return provider.Empty[workerresource.Talos]()
	}
	var in workerresource.Talos
	return provider.Bind(&in,
		provider.String(&in.CA, w.Cluster.TalosCaCert),
		provider.String(&in.Cert, w.Cluster.TalosClientCert),
		provider.String(&in.Key, inputs.Secret(w.Cluster.TalosClientKey)),
		provider.Bool(&in.SecretPatches, pulumi.Bool(node.PatchOrigin.Secret)),
	)
}

// controlPlaneName returns the name of the ControlPlane, or "" if that is in another stack.
func (w *builder) controlPlaneName() string {
	anchor := resource.URN(w.anchor.V)
	if !anchor.IsValid() || string(anchor.Stack()) != w.Ctx.Stack() || string(anchor.Project()) != w.Ctx.Project() {
		return ""
	}
	return anchor.Name()
}

// skipDrainWithCluster skips the drain when the whole cluster is destroyed. The pods would have nowhere to move to, so a
// disruption budget would block the drain for good. It works only within one stack, since the engine knows no other's resources.
func (w *builder) skipDrainWithCluster() []pulumi.ResourceOption {
	if w.controlPlaneName() == "" {
		return nil
	}
	return []pulumi.ResourceOption{pulumi.DeletedWith(inputs.ResourceAt(pulumi.URN(w.anchor.V)))}
}
