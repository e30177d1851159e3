package components

import (
	"encoding/base64"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/etcdnode"
	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// EtcdTier is etcd on machines of its own. Changing its arguments and running `pulumi up` grows, shrinks,
// upgrades, heals or restores it.
type EtcdTier struct {
	pulumi.ResourceState

	// The value to pass as `etcd` to a ControlPlane.
	Ref *EtcdRef `pulumi:"ref" secret:"true"`
	// etcd's cluster ID. Only a restore changes it.
	ClusterID pulumi.StringOutput `pulumi:"clusterId"`
	// Client URLs that work from adminCidrs. They change when members are replaced.
	Endpoints pulumi.StringArrayOutput `pulumi:"endpoints"`
	// Client URLs for use inside the VPC. They never change, and together reach a member throughout a roll.
	InternalEndpoints pulumi.StringArrayOutput `pulumi:"internalEndpoints"`
	// Domain of the SRV records, for etcdctl's --discovery-srv.
	DiscoveryDomain pulumi.StringOutput `pulumi:"discoveryDomain"`
	// Certificate of the CA that clients verify members with, in PEM.
	CaCert pulumi.StringOutput `pulumi:"caCert"`
	// A client certificate, in PEM.
	ClientCert pulumi.StringOutput `pulumi:"clientCert"`
	// Key of that certificate, in PEM.
	ClientKey pulumi.StringOutput `pulumi:"clientKey" secret:"true"`
	// When the client certificate expires.
	ClientCertExpires pulumi.StringOutput `pulumi:"clientCertExpires"`
	// When the CAs expire.
	CaExpires pulumi.StringOutput `pulumi:"caExpires"`
	// The members, by key.
	Members map[string]EtcdMember `pulumi:"members"`
	// ID of the members' security group.
	SecurityGroupID pulumi.StringOutput `pulumi:"securityGroupId"`
	// The S3 folder that holds the snapshots, or nothing when backups are off.
	BackupLocation pulumi.StringOutput `pulumi:"backupLocation"`
}

// EtcdMember is one member of a tier.
type EtcdMember struct {
	// etcd's member ID.
	ID pulumi.StringOutput `pulumi:"id"`
	// ID of the EC2 instance.
	InstanceID pulumi.StringOutput `pulumi:"instanceId"`
	// The address that the other machines use.
	PrivateIP pulumi.StringOutput `pulumi:"privateIp"`
	// The address that works from adminCidrs.
	Address pulumi.StringOutput `pulumi:"address"`
	// When the member's certificates expire.
	CertificateExpires pulumi.StringOutput `pulumi:"certificateExpires"`
}

type etcdBuilder struct {
	*builder
	etcdSpec
	out *EtcdTier

	group peer
	rules []pulumi.Resource
	pki   etcdPKI
	// running is the tier's machines as the deployment found them.
	running ec2.GetInstancesResultOutput
	plan    struct {
		pulumi.CustomResourceState
		TierID pulumi.StringOutput    `pulumi:"tierId"`
		Specs  pulumi.StringMapOutput `pulumi:"specs"`
	}
	bucket, prefix pulumi.StringOutput
	profile        pulumi.StringOutput
	instances      map[string]*ec2.Instance
	wanted         map[string]pulumi.Map
	// before holds what must be in place before any member is added or removed.
	before     []pulumi.Resource
	membership struct {
		pulumi.CustomResourceState
		ClusterID pulumi.StringOutput    `pulumi:"clusterId"`
		IDs       pulumi.StringMapOutput `pulumi:"ids"`
	}
}

// NewEtcdTier makes an EtcdTier.
func NewEtcdTier(ctx *pulumi.Context, name string, args *EtcdTierArgs, opts ...pulumi.ResourceOption) (*EtcdTier, error) {
	r := newReader(ctx, "EtcdTier", name)
	t := &etcdBuilder{
		etcdSpec: readEtcdSpec(r, name, inputs.Prepare(r, args), newCatalog(ctx, opts)), out: &EtcdTier{Members: map[string]EtcdMember{}},
		instances: map[string]*ec2.Instance{}, wanted: map[string]pulumi.Map{},
	}
	var err error
	if t.builder, err = begin(ctx, r, "EtcdTier", name, t.out, t.tierTags, opts); err != nil {
		return nil, err
	}
	return t.out, t.run(t.firewall, t.authorities, t.gate, t.storage, t.identity, t.machines, t.certificates,
		t.announce, t.members, t.publish, t.alarm, t.outputs)
}

func (t *etcdBuilder) admins() []peer {
	peers := []peer{{tier: firewall.Admin, cidrs: t.adminCidrs.AsStrings(t.adminCidrs.V)}}
	if t.clientCidrs.Set {
		peers = append(peers, peer{tier: firewall.EtcdClient, cidrs: t.clientCidrs.AsStrings(t.clientCidrs.V)})
	}
	return peers
}

func (t *etcdBuilder) firewall() (err error) {
	if t.group, err = t.securityGroup(firewall.Etcd, t.network); err != nil {
		return err
	}
	sources := append(t.admins(), t.group)
	if t.monitoring.Set {
		sources = append(sources, peer{tier: firewall.Monitoring, group: t.monitoring.AsString(t.monitoring.V)})
	}
	t.rules, err = t.allow(t.group, sources...)
	return err
}

// fingerprint holds what the user chose, and nothing that a new release of this package could change.
func (t *etcdBuilder) fingerprint(n etcdNodeSpec) pulumi.StringOutput {
	return n.fingerprint(map[string]any{
		"zone": n.zone.V, "public": t.public, "image": n.image.V, "version": t.version.V, "sha256": n.checksum.V,
		"quota": t.quotaMib.V, "tuning": t.tuning.V,
	}, n.zone, n.image, t.version, n.checksum, t.quotaMib, t.tuning)
}

// reach returns the inputs with which the plugin finds and asks the members.
func (t *etcdBuilder) reach(more pulumi.Map) pulumi.Map {
	more["credentials"] = t.pki.credentials()
	more["running"], more["runningIds"] = accessAddresses(t.running, t.public), t.running.Ids()
	more["restoreFrom"] = t.backups.restoreFrom.AsString(t.backups.restoreFrom.V)
	more["deadline"], more["retrySpread"] = t.deadline.AsString(t.deadline.V), t.spread.AsString(t.spread.V)
	if t.move != "" {
		more["move"] = pulumi.String(t.move)
	}
	return more
}

func (t *etcdBuilder) gate() error {
	t.running = t.runningIn(t.group.group)
	specs := pulumi.StringMap{}
	for _, n := range t.nodes {
		specs[n.key] = t.fingerprint(n)
	}
	var balancerZones []string
	if t.balanced {
		balancerZones = inputs.Keys(t.network.Subnets)
	}
	return t.custom(etcdtier.Plan.Token, t.builder.name, t.reach(pulumi.Map{
		"version": t.version.AsString(t.version.V), "specs": specs,
		"vpcId": t.network.VpcID, "cidr": t.network.Cidr,
		"stoppedIds": t.instancesIn(t.group.group, []string{"stopping", "stopped"}).Ids(),
		"access":     pulumi.String(t.access), "balancerZones": pulumi.ToStringArray(balancerZones),
	}), &t.plan, pulumi.DependsOn(t.rules))
}

// amazonImages is the account that publishes Amazon Linux, by its alias, which holds in every partition.
const amazonImages = "amazon"

func (t *etcdBuilder) machines() error {
	images := map[string]pulumi.StringOutput{}
	for _, n := range t.nodes {
		image := n.image.AsString(n.image.V)
		if !n.image.Set {
			pattern := "al2023-ami-2023.*-kernel-6.1-" + awsArchitecture(n.architecture())
			if _, found := images[pattern]; !found {
				images[pattern] = t.image(amazonImages, n.instanceType.AsString(pattern))
			}
			image = images[pattern]
		}
		// A newer image, or a newer agent in a new release of this package, comes with the next
		// replacement and never causes one. What the user chose is in the fingerprint.
		instance, err := t.instance(machine{
			hardware: n.hardware, key: n.key, title: t.etcdSpec.name.V + "-etcd-" + n.key,
			spec: t.approved(n), image: image, subnet: t.network.subnet(n.zone, t.public), public: t.public,
			groups: pulumi.StringArray{t.group.group}, profile: t.profile, userData: t.userData(n),
		}, pulumi.IgnoreChanges([]string{"ami", "userDataBase64"}))
		if err != nil {
			return err
		}
		t.instances[n.key] = instance
		guard := &struct{ pulumi.CustomResourceState }{}
		err = t.custom(etcdtier.Guard.Token, t.child(n.key), pulumi.Map{
			"machine": t.machineName(n.key), "address": accessAddress(instance, t.public),
			"tierId": t.plan.TierID, "credentials": t.pki.credentials(),
		}, guard, replaceable, pulumi.DeletedWith(&t.plan))
		if err != nil {
			return err
		}
		t.before = append(t.before, guard)
	}
	return nil
}

// approved returns a node's fingerprint once the plan has let it through. With --target on an instance
// alone, the engine would terminate the old machine and never ask its guard.
func (t *etcdBuilder) approved(n etcdNodeSpec) pulumi.StringOutput {
	return pulumi.All(t.plan.TierID, t.plan.Specs, t.fingerprint(n)).ApplyT(func(v []any) (string, error) {
		if v[1].(map[string]string)[n.key] != v[2] {
			return "", fmt.Errorf("etcd node %q has changed, but this deployment leaves out the tier's safety checks; "+
				"run it without --target and --exclude, or target the whole tier", n.key)
		}
		return fmt.Sprintf("%s-%s", v[0], v[2]), nil
	}).(pulumi.StringOutput)
}

func (t *etcdBuilder) userData(n etcdNodeSpec) pulumi.StringOutput {
	origin := inputs.From(n.checksum, t.quotaMib, t.tuning)
	return pulumi.All(t.plan.TierID, origin.AsBool(true)).ApplyT(func(v []any) (string, error) {
		data, err := etcdnode.UserData(t.boot(n, v[0].(string)))
		return base64.StdEncoding.EncodeToString(data), err
	}).(pulumi.StringOutput)
}

func (t *etcdBuilder) machineName(key string) pulumi.StringOutput {
	return t.instances[key].ID().ApplyT(func(id pulumi.ID) string { return etcdnode.MachineName(key, string(id)) }).(pulumi.StringOutput)
}

func (t *etcdBuilder) members() error {
	return t.custom(etcdtier.Membership.Token, t.builder.name, t.membershipInputs(), &t.membership, pulumi.DependsOn(t.before))
}

func (t *etcdBuilder) membershipInputs() pulumi.Map {
	machines := pulumi.Map{}
	for key, machine := range t.wanted {
		machines[key] = machine
	}
	return t.reach(pulumi.Map{
		"machines": machines, "tierId": t.plan.TierID, "quotaMib": t.quotaMib.AsInt(t.quotaMib.V),
		"backups": pulumi.Bool(t.backups.enabled), "snapshotOptional": t.backups.optional.AsBool(t.backups.optional.V),
		"bucket": t.bucket, "prefix": t.prefix,
	})
}

func (t *etcdBuilder) outputs() error {
	var endpoints pulumi.StringArray
	for _, n := range t.nodes {
		member, instance := t.out.Members[n.key], t.instances[n.key]
		member.ID, member.InstanceID = t.membership.IDs.MapIndex(pulumi.String(n.key)), instance.ID().ToStringOutput()
		member.PrivateIP, member.Address = instance.PrivateIp, accessAddress(instance, t.public)
		t.out.Members[n.key] = member
		endpoints = append(endpoints, clientURL(member.Address))
	}
	t.out.Endpoints = inputs.After(endpoints.ToStringArrayOutput(), &t.membership)
	t.out.ClusterID, t.out.SecurityGroupID = t.membership.ClusterID, t.group.group.ToStringOutput()
	current, next := t.host(tierLabel), t.host(nextLabel)
	t.out.Ref = &EtcdRef{
		ClusterID: t.out.ClusterID, SecurityGroupID: t.out.SecurityGroupID, Hosts: current.AsStrings([]string{current.V, next.V}),
		ClientCaCert: t.pki.client.cert, ClientCaKey: t.pki.client.key,
	}
	t.handOver()
	return nil
}

func clientURL(host pulumi.StringInput) pulumi.StringOutput {
	return pulumi.Sprintf("https://%s:%d", host, firewall.EtcdClientPort)
}
