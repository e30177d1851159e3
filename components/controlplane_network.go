package components

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/lb"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/vpc"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// firewall makes the groups of the control plane, its load balancer and all its workers, and opens the tier to the first.
func (c *controlPlaneBuilder) firewall() (err error) {
	for _, group := range []struct {
		into *peer
		tier firewall.Tier
	}{{&c.servers, firewall.ControlPlane}, {&c.workers, firewall.Worker}, {&c.door, firewall.APIBalancer}, {&c.nodeDoor, firewall.NodeEntrance}} {
		if *group.into, err = c.groupBuilder(group.tier).securityGroup(group.tier, c.network); err != nil {
			return err
		}
	}
	c.out.SecurityGroupID, c.out.WorkerSecurityGroupID = c.servers.group.ToStringOutput(), c.workers.group.ToStringOutput()

	admin := peer{tier: firewall.Admin, cidrs: c.adminCIDRs.AsStrings(c.adminCIDRs.V)}
	nodes := []peer{c.servers, c.workers}
	if c.config.NoCNI {
		nodes = append(nodes, peer{tier: firewall.ControlPlaneCNI, group: c.servers.group}, peer{tier: firewall.WorkerCNI, group: c.workers.group})
	}
	// A public load balancer sees nodes by their public addresses: the NAT's for workers, and see connect for the rest.
	arriving := nodes
	if c.public {
		arriving = []peer{{tier: firewall.NAT, cidrs: c.network.EgressIps.ToStringArrayOutput().ApplyT(asRanges).(pulumi.StringArrayOutput)}}
	}
	type opening struct {
		target  peer
		sources []peer
	}
	openings := []opening{
		{c.door, []peer{admin}},
		{c.nodeDoor, arriving},
		{c.servers, append([]peer{admin, c.door}, nodes...)},
		{c.workers, nodes},
	}
	if etcd := c.args.Etcd; etcd != nil {
		// Were the plan to refuse another tier, the rule on the present one must not have been replaced already.
		group := inputs.After(etcd.SecurityGroupID.ToStringOutput(), &c.anchor)
		openings = append(openings, opening{peer{tier: firewall.Etcd, group: group}, []peer{c.servers}})
		if c.move != "" {
			openings = append(openings,
				opening{peer{tier: firewall.Etcd, group: group}, []peer{{tier: firewall.MovingControlPlane, group: c.servers.group}}},
				opening{c.servers, []peer{{tier: firewall.MovingEtcd, group: group}, {tier: firewall.MovingAdmin, cidrs: admin.cidrs}}})
		}
	}
	if events := c.args.EventsEtcd; events != nil {
		openings = append(openings, opening{peer{tier: firewall.EventsEtcd, group: events.SecurityGroupID}, []peer{c.servers}})
	}
	for _, o := range openings {
		rules, err := c.allow(o.target, o.sources...)
		if err != nil {
			return err
		}
		c.prerequisites = append(c.prerequisites, rules...)
	}
	return nil
}

func asRanges(addresses []string) []string {
	ranges := make([]string, len(addresses))
	for i, address := range addresses {
		if ranges[i] = strings.TrimSpace(address); !strings.Contains(address, "/") {
			ranges[i] += "/32"
		}
	}
	slices.Sort(ranges)
	return slices.Compact(ranges)
}

var balancedPorts = []struct {
	name string
	port int
}{{"k8s", firewall.KubernetesPort}, {"talos", firewall.TalosPort}, {"trustd", firewall.TrustdPort}}

func (c *controlPlaneBuilder) loadBalancer() error {
	balancer, err := c.balancer("api", c.network, c.public, c.door, c.nodeDoor)
	if err != nil {
		return err
	}
	c.balancerHost = balancer.DnsName.ApplyT(strings.ToLower).(pulumi.StringOutput)
	c.targetGroups = map[int]pulumi.StringOutput{}
	for _, service := range balancedPorts {
		targets := apiTargets(c.args.EventsEtcd != nil)
		if service.port == firewall.KubernetesPort {
			targets.Stickiness = lb.TargetGroupStickinessArgs{Type: pulumi.String("source_ip"), Enabled: c.sticky.AsBool(c.sticky.V)}
		}
		var listener *lb.Listener
		if c.targetGroups[service.port], listener, err = c.listen(balancer, service.name, service.port, c.network, targets); err != nil {
			return err
		}
		c.prerequisites = append(c.prerequisites, listener)
	}

	record, err := c.alias(c.child("api"), c.network.PrivateZoneID, c.host.AsString(c.host.V), balancer)
	if err != nil {
		return err
	}
	c.record, c.prerequisites = record, append(c.prerequisites, record)
	if dns := c.args.PublicDNS; dns != nil {
		record, err = c.alias(c.child("api", "public"), dns.ZoneID, c.publicName.AsString(c.publicName.V), balancer)
		c.prerequisites = append(c.prerequisites, record)
	}
	return err
}

// apiTargets sends traffic, on any port, only to machines whose API server is ready.
func apiTargets(events bool) *lb.TargetGroupArgs {
	path := "/readyz"
	if events {
		// A server that cannot store Events is still of use.
		path += "?exclude=etcd-override-0&exclude=etcd-override-readiness-0"
	}
	return &lb.TargetGroupArgs{
		HealthCheck: lb.TargetGroupHealthCheckArgs{
			Protocol: pulumi.String("HTTPS"),
			Port:     pulumi.String(fmt.Sprint(firewall.KubernetesPort)),
			Path:     pulumi.String(path),
			// If a patch turns anonymous requests off, the check still tells a live server from a dead one.
			Matcher:            pulumi.String("200,401"),
			Interval:           pulumi.Int(5),
			Timeout:            pulumi.Int(4),
			HealthyThreshold:   pulumi.Int(2),
			UnhealthyThreshold: pulumi.Int(2),
		},
		DeregistrationDelay: pulumi.Int(30),
		// A stopping API server fails the check first and then hands its clients over. Resetting them would fail requests.
		TargetHealthStates: lb.TargetGroupTargetHealthStateArray{
			lb.TargetGroupTargetHealthStateArgs{EnableUnhealthyConnectionTermination: pulumi.Bool(false)},
		},
	}
}

// connect puts a machine behind the load balancer, and lets it call that load balancer itself.
func (c *controlPlaneBuilder) connect(key string, m TalosMachine) ([]pulumi.Resource, error) {
	var made []pulumi.Resource
	for _, service := range balancedPorts {
		attachment, err := c.attach(c.child(key, service.name), c.targetGroups[service.port], m.InstanceID, service.port)
		if err != nil {
			return nil, err
		}
		made = append(made, attachment)
	}
	if !c.public {
		return made, nil
	}
	for _, service := range firewall.Between(firewall.ControlPlane, firewall.NodeEntrance) {
		// Unlike ec2.SecurityGroupRule this kind is replaced new before old, so the old machine keeps its way in.
		rule, err := vpc.NewSecurityGroupIngressRule(c.ctx, c.child(key, service.Name), &vpc.SecurityGroupIngressRuleArgs{
			SecurityGroupId: c.nodeDoor.group,
			IpProtocol:      pulumi.String(service.Protocol),
			FromPort:        pulumi.Int(service.Port),
			ToPort:          pulumi.Int(service.Port),
			CidrIpv4:        pulumi.Sprintf("%s/32", m.Address),
			Description:     pulumi.Sprintf("%s from control-plane node %s", service.Name, key),
		}, c.options(replaceable, pulumi.ReplaceOnChanges([]string{"cidrIpv4"}))...)
		if err != nil {
			return nil, err
		}
		made = append(made, rule)
	}
	return made, nil
}
