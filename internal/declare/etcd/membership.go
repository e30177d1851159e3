package etcd

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/plugin/provider"
	etcdresource "github.com/kubetier/pulumi-kubetier/internal/resource/etcd"
)

// runPreflight registers the resource that refuses an unsafe change. Every machine depends on it.
func (t *builder) runPreflight() error {
	t.running = t.RunningIn(t.group.Group)
	specs := pulumi.StringMap{}
	disk := t.nodes[0].Size
	for _, n := range t.nodesAndSpares() {
		specs[n.key] = t.fingerprint(n)
		disk.V, disk.Origin = min(disk.V, n.Size.V), inputs.From(disk, n.Size)
	}
	var balancerZones []string
	if t.Balanced {
		balancerZones = inputs.Keys(t.Network.Subnets)
	}
	var spares pulumi.StringArrayInput
	if len(t.spares) > 0 {
		spares = pulumi.ToStringArray(inputs.Keys(t.Spares))
	}
	var in etcdresource.PreflightInputs
	return t.Custom(etcdresource.PreflightToken, t.Name, provider.Bind(&in,
		provider.String(&in.Version, t.Version.AsString(t.Version.V)),
		provider.StringMap(&in.Specs, specs),
		provider.Strings(&in.Spares, spares),
		provider.String(&in.Access, pulumi.String(t.Access)),
		provider.Strings(&in.BalancerZones, pulumi.ToStringArray(balancerZones)),
		provider.String(&in.VpcID, t.Network.VpcID),
		provider.String(&in.Cidr, t.Network.Cidr),
		provider.String(&in.RestoreFrom, t.RestoreFrom.AsString(t.RestoreFrom.V)),
		provider.String(&in.Move, inputs.UnlessEmpty(t.Move)),
		provider.Object(&in.Credentials, t.pki.credentials()),
		provider.Strings(&in.Running, declare.AccessAddresses(t.running, t.public())),
		provider.Strings(&in.RunningIDs, t.running.Ids()),
		provider.Strings(&in.StoppedIDs, t.InstancesIn(t.group.Group, []string{"stopping", "stopped"}).Ids()),
		provider.String(&in.Deadline, t.Deadline.AsString(t.Deadline.V)),
		provider.String(&in.Spread, t.RetrySpread.AsString(t.RetrySpread.V)),
		provider.Int(&in.QuotaMib, t.QuotaMib.AsInt(t.QuotaMib.V)),
		provider.Int(&in.DiskGib, disk.AsInt(disk.V)),
		provider.String(&in.Rotate, t.rotateInput()),
		provider.Bool(&in.SuppliedCA, t.suppliedInput()),
		provider.Bool(&in.Undecided, t.undecidedInput()),
	), &t.preflight, pulumi.DependsOn(t.rules))
}

// guard registers the resource that keeps a machine from being terminated while it votes.
func (t *builder) guard(key string) error {
	var in etcdresource.GuardInputs
	guard := &pulumi.CustomResourceState{}
	t.prerequisites = append(t.prerequisites, guard)
	return t.Guard(etcdresource.GuardToken, key, provider.Bind(&in,
		provider.String(&in.Machine, t.machineName(key)),
		provider.String(&in.Address, declare.AccessAddress(t.instances[key], t.public())),
		provider.String(&in.TierID, t.preflight.TierID),
		provider.Object(&in.Credentials, t.pki.credentials()),
	), guard, declare.Replaceable, pulumi.DeletedWith(&t.preflight))
}

// reconcileMembership registers the resource that makes the nodes, and no others, etcd's voters.
func (t *builder) reconcileMembership() error {
	return t.Custom(etcdresource.MembershipToken, t.Name, t.membershipInputs(), &t.membership, pulumi.DependsOn(t.prerequisites))
}

// machineInputs returns the given machines by key, or nil if there are none.
func (t *builder) machineInputs(nodes []node) map[string]provider.Inputs[etcdresource.Machine] {
	if len(nodes) == 0 {
		return nil
	}
	machines := map[string]provider.Inputs[etcdresource.Machine]{}
	for _, n := range nodes {
		machines[n.key] = t.certified[n.key]
	}
	return machines
}

func (t *builder) membershipInputs() provider.Inputs[etcdresource.MembershipInputs] {
	var key pulumi.StringInput
	if given := t.Backups.KMSKey; given.Set && t.Backups.Enabled {
		key = given.AsString(given.V)
	}
	var in etcdresource.MembershipInputs
	return provider.Bind(&in,
		provider.Objects(&in.Machines, t.machineInputs(t.nodes)),
		provider.Objects(&in.Spares, t.machineInputs(t.spares)),
		provider.String(&in.Healing, t.healingInput()),
		provider.String(&in.Mark, t.rotation.mark),
		provider.String(&in.RestoreFrom, t.RestoreFrom.AsString(t.RestoreFrom.V)),
		provider.String(&in.Move, inputs.UnlessEmpty(t.Move)),
		provider.String(&in.TierID, t.preflight.TierID),
		provider.Object(&in.Credentials, t.pki.credentials()),
		provider.Strings(&in.Running, declare.AccessAddresses(t.running, t.public())),
		provider.Strings(&in.RunningIDs, t.running.Ids()),
		provider.String(&in.Deadline, t.Deadline.AsString(t.Deadline.V)),
		provider.String(&in.Spread, t.RetrySpread.AsString(t.RetrySpread.V)),
		provider.Int(&in.QuotaMib, t.QuotaMib.AsInt(t.QuotaMib.V)),
		provider.Bool(&in.Backups, pulumi.Bool(t.Backups.Enabled)),
		provider.Bool(&in.SnapshotOptional, t.Backups.ProceedOnFailure.AsBool(t.Backups.ProceedOnFailure.V)),
		provider.String(&in.Bucket, t.bucket),
		provider.String(&in.Prefix, t.prefix),
		provider.String(&in.KMSKey, key),
		provider.String(&in.Rights, t.Identity.rightsInput()),
		provider.String(&in.Balancer, t.balancerHost),
		provider.String(&in.MissingSnapshot, t.missingSnapshot()),
	)
}
