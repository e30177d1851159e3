package components

import (
	"fmt"
	"strconv"

	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/lb"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// A record changes once in a deployment, but clients need the new machines before a roll and the old
// ones until it has ended. So there are two: one changes before the membership does, and one after.
const (
	nextLabel     = "etcd-next"
	tierLabel     = "etcd"
	balancerLabel = "etcd-lb"
)

func (t *etcdBuilder) privateIPs() pulumi.StringArray {
	var ips pulumi.StringArray
	for _, n := range t.nodes {
		ips = append(ips, t.instances[n.key].PrivateIp)
	}
	return ips
}

func (t *etcdBuilder) hostOutput(label string) pulumi.StringOutput {
	host := t.host(label)
	return host.AsString(host.V)
}

// announce lets clients find the new machines before they become members.
func (t *etcdBuilder) announce() error {
	next, err := t.record(t.child("dns", nextLabel), t.network.PrivateZoneID, t.hostOutput(nextLabel), "A", t.privateIPs())
	if err != nil {
		return err
	}
	t.before = append(t.before, next)
	t.out.InternalEndpoints = pulumi.StringArray{clientURL(t.hostOutput(tierLabel)), clientURL(t.hostOutput(nextLabel))}.ToStringArrayOutput()
	if t.balanced {
		return t.balance()
	}
	return nil
}

func (t *etcdBuilder) balance() error {
	group, err := t.securityGroup(firewall.EtcdBalancer, t.network)
	if err != nil {
		return err
	}
	if _, err := t.allow(group, t.admins()...); err != nil {
		return err
	}
	if _, err := t.allow(t.group, group); err != nil {
		return err
	}
	balancer, err := t.balancer("etcd", t.network, false, group)
	if err != nil {
		return err
	}
	targets, listener, err := t.listen(balancer, "etcd", firewall.EtcdClientPort, t.network, &lb.TargetGroupArgs{
		DeregistrationDelay: pulumi.Int(10),
		HealthCheck: lb.TargetGroupHealthCheckArgs{
			Protocol: pulumi.String("HTTP"), Port: pulumi.String(strconv.Itoa(firewall.EtcdHealthPort)), Path: pulumi.String("/readyz"),
			Interval: pulumi.Int(5), Timeout: pulumi.Int(3), HealthyThreshold: pulumi.Int(2), UnhealthyThreshold: pulumi.Int(2),
		},
	})
	if err != nil {
		return err
	}
	for _, n := range t.nodes {
		attachment, err := t.attach(t.child(n.key), targets, t.instances[n.key].ID(), firewall.EtcdClientPort)
		if err != nil {
			return err
		}
		t.before = append(t.before, attachment)
	}
	record, err := t.alias(t.child("dns", balancerLabel), t.network.PrivateZoneID, t.hostOutput(balancerLabel), balancer)
	if err != nil {
		return err
	}
	t.out.InternalEndpoints = inputs.After(pulumi.StringArray{clientURL(t.hostOutput(balancerLabel))}.ToStringArrayOutput(), record, listener)
	return nil
}

// publish points the lasting names at the machines, once those are the members.
func (t *etcdBuilder) publish() error {
	record := func(name, label, kind string, values pulumi.StringArrayInput) error {
		_, err := t.record(t.child("dns", name), t.network.PrivateZoneID, t.hostOutput(label), kind, values,
			replaceable, pulumi.DependsOn([]pulumi.Resource{&t.membership}))
		return err
	}
	if err := record(tierLabel, tierLabel, "A", t.privateIPs()); err != nil {
		return err
	}
	for _, n := range t.nodes {
		if err := record("node."+n.key, n.key+"."+tierLabel, "A", pulumi.StringArray{t.instances[n.key].PrivateIp}); err != nil {
			return err
		}
	}
	for service, port := range map[string]int{"client": firewall.EtcdClientPort, "server": firewall.EtcdPeerPort} {
		var targets []string
		for _, n := range t.nodes {
			targets = append(targets, fmt.Sprintf("0 0 %d %s.", port, t.host(n.key+"."+tierLabel).V))
		}
		if err := record(service, "_etcd-"+service+"-ssl._tcp."+tierLabel, "SRV", t.host(tierLabel).AsStrings(targets)); err != nil {
			return err
		}
	}
	t.out.DiscoveryDomain = t.hostOutput(tierLabel)
	return nil
}
