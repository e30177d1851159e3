package components

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// Outline holds the arguments of a cluster's components before any of them is made. Any part may be nil, apart from
// the network. Whatever one component gets from another is left out.
type Outline struct {
	// Name is the components' name, apart from the tier for Events (Name-events) and the worker groups.
	Name    string
	Network *NetworkArgs
	// ExistingNetwork is in place of Network.
	ExistingNetwork *NetworkRef
	Etcd, Events    *EtcdTierArgs
	ControlPlane    *ControlPlaneArgs
	// WorkerGroups are by the components' names.
	WorkerGroups map[string]*WorkerGroupArgs
}

// Check returns the mistakes of all the components in one error, with those that show only when they are put together.
// It makes no resource. opts are those that the components will get, of which the AWS provider matters.
func (o Outline) Check(ctx *pulumi.Context, opts ...pulumi.ResourceOption) error {
	c := &outlineChecker{ctx: ctx, all: inputs.NewReader(ctx, fmt.Sprintf("cluster %q", o.Name)), offers: newCatalog(ctx, opts), holders: map[string]string{}}
	c.readNetwork(o)
	etcd := c.tier("etcd", o.Name, o.Etcd, nil)
	events := c.tier("events", o.Name+"-events", o.Events, etcd)
	if o.ControlPlane == nil {
		return c.all.Err()
	}
	args := *o.ControlPlane
	if args.Network, args.Etcd = c.network, etcd; events != nil && etcd != nil {
		args.EventsEtcd = events
	}
	r := c.reader()
	plane := readControlPlane(r, o.Name, inputs.Prepare(r, &args), c.offers)
	c.hold(r, "controlPlane", plane.fixedNames)
	c.adopt("controlPlane", r)

	fewest, most := c.workers(o.WorkerGroups, c.clusterStandIn(plane))
	fewest, most = fewest+len(plane.nodes), most+len(plane.nodes)
	plane.checkRoom(fewest)
	c.adopt("controlPlane", r)
	if err := c.all.Err(); err != nil {
		return err
	}
	if room, known := plane.room(); known && 2*most > room {
		return ctx.Log.Warn(fmt.Sprintf("controlPlane.podCidr: has room for %d nodes, and with pools at their largest there are %d, "+
			"or %d while all are replaced; it cannot change later, so consider a larger range", room, most, 2*most), nil)
	}
	return nil
}

// outlineChecker reads each component as its constructor will, with stand-ins for the refs. Whatever does not exist yet
// or is wrong is unknown in those, so one mistake neither hides others nor comes back in the next component.
type outlineChecker struct {
	ctx     *pulumi.Context
	all     *inputs.Reader
	offers  *catalog
	network *NetworkRef
	// holders says which machine has each fixed host name.
	holders map[string]string
}

func (c *outlineChecker) reader() *inputs.Reader { return inputs.NewReader(c.ctx, "") }

func (c *outlineChecker) adopt(section string, r *inputs.Reader) {
	c.all.Adopt(r.Err(), func(path string) string { return section + "." + path })
}

// hold refuses a fixed host name that a machine of an earlier component has.
func (c *outlineChecker) hold(r *inputs.Reader, section string, fixed []fixedName) {
	for _, f := range fixed {
		if holder, held := c.holders[f.name]; held {
			f.refuse(r, holder)
		}
	}
	for _, f := range fixed {
		c.holders[f.name] = section + ".nodes." + f.key
	}
}

var unknown = inputs.Origin{Unknown: true}

func standIn(v inputs.Value[string]) pulumi.StringInput {
	if !v.Known() {
		return unknown.AsString("")
	}
	return v.AsString(v.V)
}

func (c *outlineChecker) readNetwork(o Outline) {
	later, r := unknown.AsString(""), c.reader()
	c.network = &NetworkRef{
		VpcID: later, Cidr: later, PrivateZoneID: later, PrivateZoneName: later,
		Subnets: map[string]ZoneSubnets{}, EgressIps: unknown.AsStrings(nil),
	}
	if (o.Network == nil) == (o.ExistingNetwork == nil) {
		c.all.Fail("network", nil, "give either network or existingNetwork")
	}
	if o.Network != nil {
		n := readNetwork(r, o.Network, c.offers)
		c.network.Cidr, c.network.PrivateZoneName = standIn(n.cidr), standIn(n.domain)
		for _, zone := range n.zones {
			c.network.Subnets[zone] = ZoneSubnets{PrivateID: later, PublicID: later}
		}
		c.adopt("network", r)
	} else if o.ExistingNetwork != nil {
		c.readExisting(r, inputs.Prepare(r, o.ExistingNetwork))
		c.adopt("existingNetwork", r)
	}
	c.network.anyZone = c.network.anyZone || len(c.network.Subnets) == 0
}

// readExisting checks the IDs too. The constructors cannot, since they would wait for a network that is being made.
func (c *outlineChecker) readExisting(r *inputs.Reader, given *NetworkRef) {
	n := c.network
	r.String("vpcId", given.VpcID).Check(names.ID("vpc"))
	r.String("privateZoneId", given.PrivateZoneID).Check(names.HostedZone)
	n.Cidr = standIn(r.String("cidr", given.Cidr).Check(names.Routable))
	n.PrivateZoneName = standIn(r.String("privateZoneName", given.PrivateZoneName).Check(privateDomain))
	if !inputs.Each(r.Strings("egressIps", given.EgressIps), names.CIDR).Set {
		n.EgressIps = nil
	}
	if len(given.Subnets) == 0 {
		r.Fail("subnets", nil, "is empty; give at least one, such as eu-west-1a: {privateId: subnet-0123456789abcdef0}")
	}
	zoneOf := map[string]string{}
	for _, key := range inputs.Keys(given.Subnets) {
		zone, err := names.Zone(key)
		if err != nil {
			r.Fail("subnets", key, "%v", err)
			n.anyZone = true
		}
		subnet := func(name string, in pulumi.StringInput) pulumi.StringInput {
			id := r.String("subnets."+key+"."+name, in).Check(names.ID("subnet"))
			if other, used := zoneOf[id.V]; id.Known() && used && other != key {
				id.Fail("is in %s too, and a subnet has one zone; give each zone its own", other)
			}
			zoneOf[id.V] = key
			return standIn(id)
		}
		subnets := ZoneSubnets{PrivateID: subnet("privateId", given.Subnets[key].PrivateID)}
		if public := given.Subnets[key].PublicID; public != nil {
			subnets.PublicID = subnet("publicId", public)
		}
		if err == nil {
			n.Subnets[zone] = subnets
		}
	}
}

// tier reads a tier, if there is one. main is set for the tier for Events, which takes its CA.
func (c *outlineChecker) tier(section, name string, given *EtcdTierArgs, main *EtcdRef) *EtcdRef {
	if given == nil {
		return nil
	}
	args, r, later := *given, c.reader(), unknown.AsString("")
	if args.Network = c.network; main != nil {
		args.ClientCa = &CertificateAuthority{Cert: main.ClientCaCert, Key: main.ClientCaKey}
	}
	s := readEtcdSpec(r, name, inputs.Prepare(r, &args), c.offers)
	c.adopt(section, r)
	ref := &EtcdRef{ClusterID: later, SecurityGroupID: later, Hosts: unknown.AsStrings(nil), ClientCaCert: later, ClientCaKey: later}
	if current, next := s.host(tierLabel), s.host(nextLabel); s.name.Known() && s.domain.Known() {
		ref.Hosts = current.AsStrings([]string{current.V, next.V})
	}
	if inputs.Plain(r, "move", s.move).Known() && s.move != "" {
		ref.Move, ref.Handover = pulumi.String(s.move), later
	}
	return ref
}

func (c *outlineChecker) clusterStandIn(plane *controlPlaneSettings) *ClusterRef {
	later := unknown.AsString("")
	ref := &ClusterRef{
		Name: standIn(plane.clusterName), TalosVersion: standIn(plane.version), KubernetesVersion: standIn(plane.kubernetes), Network: c.network,
		WorkerSecurityGroupID: later, JoinConfig: later, Server: later, CaCert: later, ClientCert: later, ClientKey: later, Anchor: later,
	}
	if plane.aws.clusterID.Set {
		ref.AwsClusterID = later
	}
	return ref
}

// workers reads the groups, and counts their machines with the pools at their smallest and at their largest.
func (c *outlineChecker) workers(groups map[string]*WorkerGroupArgs, cluster *ClusterRef) (fewest, most int) {
	named := map[string]string{}
	for _, name := range inputs.Keys(groups) {
		var args WorkerGroupArgs
		if groups[name] != nil {
			args = *groups[name]
		}
		args.Cluster = cluster
		if args.Pool != nil && args.Pool.Zones == nil && c.network.anyZone {
			pool := *args.Pool
			pool.Zones, args.Pool = unknown.AsStrings(nil), &pool
		}
		r := c.reader()
		w := readWorkerGroup(r, name, &args, c.offers)
		if other, taken := named[w.groupName.V]; taken && w.groupName.Known() {
			w.groupName.Fail("is the name of the group %s too; give each group its own", other)
		}
		named[w.groupName.V] = name
		c.hold(r, "workerGroups."+name, w.fixedNames)
		// A version that the group takes from the control plane is mended by giving the group its own.
		c.all.Adopt(r.Err(), func(path string) string { return "workerGroups." + name + "." + strings.TrimPrefix(path, "cluster.") })
		if w.pool == nil {
			fewest, most = fewest+len(w.nodes), most+len(w.nodes)
		} else if w.pool.minSize.Known() {
			fewest, most = fewest+w.pool.minSize.V, most+w.pool.maxSize.V
		}
	}
	return fewest, most
}
