package cluster_test

import (
	"encoding/json"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/route53"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/components"
	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/turns"
)

// TestTwoClusters puts two clusters in one stack, in two regions, each with an explicit provider.
// Blue is public, with a tier and a record in the user's zone. Green is private and stacked, in the user's own VPC.
func TestTwoClusters(t *testing.T) {
	turns.Wait(t)
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		program := func(ctx *pulumi.Context) error {
			if err := blueCluster(ctx, l); err != nil {
				return err
			}
			return greenCluster(ctx)
		}
		stack := harness.Must(auto.UpsertStackInlineSource(t.Context(), labtest.Stack, "two-clusters", program))(t)
		if err := stack.SetConfig(t.Context(), "pulumi:disable-default-providers", auto.ConfigValue{Value: `["*"]`}); err != nil {
			t.Fatal(err)
		}
		// Cleanups run last first, so this follows the destroy that kubetiertest adds.
		t.Cleanup(func() { expect.NoLeftovers(t, l) })
		s := harness.Wrap(t, l, kubetiertest.New(t, stack))
		l.RouteDeployer(true)
		s.Up()

		for name, region := range map[string]string{"blue": "us-east-2", "green": "eu-central-1"} {
			t.Run(name+" has its own nodes in its own region", func(t *testing.T) {
				cluster := harness.Wrap(t, l, s.Under(name))
				cluster.WaitForNodes(2)
				nodes := harness.NodesByAddress(t, cluster)
				for _, m := range harness.TalosMachines(cluster) {
					if _, joined := nodes[m.PrivateIP]; joined != (m.Region == region) {
						t.Errorf("%s in %s: joined is %t", m.Tags["Name"], m.Region, joined)
					}
				}
			})
		}
		harness.Step(t, s, "no default provider is used", func(t *testing.T, s *harness.Stack) {
			var state apitype.DeploymentV3
			if err := json.Unmarshal(harness.Must(s.Auto.Export(t.Context()))(t).Deployment, &state); err != nil {
				t.Fatal(err)
			}
			for _, r := range state.Resources {
				if r.Custom && !strings.HasPrefix(string(r.Type), "pulumi:providers:") && (r.Provider == "" || strings.Contains(r.Provider, "::default")) {
					t.Errorf("%s has the provider %q", r.URN, r.Provider)
				}
			}
		})
		harness.Step(t, s, "the public record leads to blue", func(t *testing.T, s *harness.Stack) {
			blue := harness.Wrap(t, l, s.Under("blue"))
			if got := blue.RESTConfig().Host; got != "https://k8s.example.test:6443" {
				t.Errorf("the kubeconfig's server is %s", got)
			}
			blue.Talosctl("version")
			for _, address := range harness.Must(s.Lab.Resolver(labtest.Outside).LookupNetIP(t.Context(), "ip4", "k8s.example.test"))(t) {
				if address.Unmap().IsPrivate() {
					t.Errorf("the record has the private address %s", address)
				}
			}
		})
		harness.Step(t, s, "green has no public address", func(t *testing.T, s *harness.Stack) {
			green := harness.Wrap(t, l, s.Under("green"))
			green.Talosctl("version")
			host := harness.Must(url.Parse(green.Text("endpoint")))(t).Hostname()
			for _, address := range harness.Must(s.Lab.Resolver(labtest.Deployer).LookupNetIP(t.Context(), "ip4", host))(t) {
				if !netip.MustParsePrefix(greenRange).Contains(address.Unmap()) {
					t.Errorf("the load balancer has the address %s", address)
				}
			}
			if slices.ContainsFunc(s.Lab.Machines(), func(m labtest.Machine) bool { return m.Region == "eu-central-1" && m.PublicIP != "" }) {
				t.Errorf("got the machines %+v", s.Lab.Machines())
			}
		})
		harness.Step(t, s, "one clusters credentials do not open the other", func(t *testing.T, s *harness.Stack) {
			blue, green := s.Under("blue").RESTConfig(), harness.Wrap(t, l, s.Under("green"))
			_, err := green.TryKubectl("get", "nodes", "--server", blue.Host)
			if err == nil || !strings.Contains(err.Error(), "unknown authority") {
				t.Errorf("got %v, want the clusters to have different CAs", err)
			}
		})
		harness.Step(t, s, "a second preview shows no change", func(t *testing.T, s *harness.Stack) { expect.NoChanges(t, s.Preview()) })
	})
}

var admins = pulumi.ToStringArray([]string{"203.0.113.0/24"})

func blueCluster(ctx *pulumi.Context, l *labtest.Lab) error {
	const zone = "us-east-2b"
	provider, err := aws.NewProvider(ctx, "blue", &aws.ProviderArgs{Region: pulumi.String("us-east-2")})
	if err != nil {
		return err
	}
	on := pulumi.Providers(provider)
	public, err := route53.NewZone(ctx, "public", &route53.ZoneArgs{Name: pulumi.String("example.test")}, pulumi.Provider(provider))
	if err != nil {
		return err
	}
	network, err := components.NewNetwork(ctx, "blue", &components.NetworkArgs{Zones: []string{zone}}, on)
	if err != nil {
		return err
	}
	archive, sums := l.Archive("3.6.14")
	tier, err := components.NewEtcdTier(ctx, "blue", &components.EtcdTierArgs{
		Network: network.Ref, Version: pulumi.String("3.6.14"), AdminCidrs: admins,
		Nodes:   map[string]components.EtcdNode{"a": {Zone: pulumi.String(zone)}},
		Archive: &components.EtcdArchive{URL: pulumi.String(archive), Sha256: pulumi.ToStringMap(sums)},
		Backups: &components.EtcdBackups{DeleteOnDestroy: true},
	}, on)
	if err != nil {
		return err
	}
	return smallCluster(ctx, "blue", zone, &components.ControlPlaneArgs{
		Network:   network.Ref,
		Etcd:      tier.Ref,
		PublicDNS: &components.PublicDNS{ZoneID: public.ZoneId, Name: pulumi.String("k8s.example.test")},
	}, on)
}

func greenCluster(ctx *pulumi.Context) error {
	const zone = "eu-central-1a"
	provider, err := aws.NewProvider(ctx, "green", &aws.ProviderArgs{Region: pulumi.String("eu-central-1")})
	if err != nil {
		return err
	}
	network, err := usersOwnVPC(ctx, zone, pulumi.Provider(provider))
	if err != nil {
		return err
	}
	// Green uses the Provider option and blue uses Providers, because users write both.
	return smallCluster(ctx, "green", zone, &components.ControlPlaneArgs{Network: network, Access: "private"}, pulumi.Provider(provider))
}

// smallCluster completes args to one control-plane node, adds one worker, and exports the cluster under its name.
func smallCluster(ctx *pulumi.Context, name, zone string, args *components.ControlPlaneArgs, on pulumi.ResourceOption) error {
	nodes := map[string]components.TalosNode{"a": {Zone: pulumi.String(zone)}}
	args.TalosVersion, args.KubernetesVersion = pulumi.String("v1.12.6"), pulumi.String("1.34.3")
	args.AdminCidrs, args.Nodes = admins, nodes
	cluster, err := components.NewControlPlane(ctx, name, args, on)
	if err != nil {
		return err
	}
	ctx.Export(name, pulumi.Map{"kubeconfig": cluster.Kubeconfig, "talosconfig": cluster.Talosconfig, "endpoint": cluster.Endpoint})
	_, err = components.NewWorkerGroup(ctx, name, &components.WorkerGroupArgs{Cluster: cluster.Ref, Nodes: nodes}, on)
	return err
}

const greenRange = "172.24.0.0/16"

// usersOwnVPC makes a VPC with no component, and describes it by hand. Only its private subnet is offered.
func usersOwnVPC(ctx *pulumi.Context, zone string, on pulumi.ResourceOption) (*components.NetworkRef, error) {
	vpc, err := ec2.NewVpc(ctx, "own", &ec2.VpcArgs{
		CidrBlock: pulumi.String(greenRange), EnableDnsSupport: pulumi.Bool(true), EnableDnsHostnames: pulumi.Bool(true),
	}, on)
	if err != nil {
		return nil, err
	}
	subnet, err := ec2.NewSubnet(ctx, "own", &ec2.SubnetArgs{
		VpcId: vpc.ID(), AvailabilityZone: pulumi.String(zone), CidrBlock: pulumi.String("172.24.7.0/24"),
	}, on)
	if err != nil {
		return nil, err
	}
	route, err := wayOut(ctx, vpc, subnet, on)
	if err != nil {
		return nil, err
	}
	dns, err := route53.NewZone(ctx, "own", &route53.ZoneArgs{
		Name: pulumi.String("corp.example.test"), Vpcs: route53.ZoneVpcArray{route53.ZoneVpcArgs{VpcId: vpc.ID()}},
	}, on)
	if err != nil {
		return nil, err
	}
	return &components.NetworkRef{
		VpcID: vpc.ID(), Cidr: pulumi.String(greenRange), PrivateZoneID: dns.ZoneId, PrivateZoneName: dns.Name,
		Subnets: map[string]components.ZoneSubnets{zone: {PrivateID: route.SubnetId.Elem()}},
	}, nil
}

// wayOut routes a private subnet to the internet, where the images are, through a NAT gateway in a subnet of its own.
func wayOut(ctx *pulumi.Context, vpc *ec2.Vpc, private *ec2.Subnet, on pulumi.ResourceOption) (*ec2.RouteTableAssociation, error) {
	route := func(name string, subnet *ec2.Subnet, via ec2.RouteTableRouteArgs) (*ec2.RouteTableAssociation, error) {
		via.CidrBlock = pulumi.String("0.0.0.0/0")
		table, err := ec2.NewRouteTable(ctx, name, &ec2.RouteTableArgs{VpcId: vpc.ID(), Routes: ec2.RouteTableRouteArray{via}}, on)
		if err != nil {
			return nil, err
		}
		return ec2.NewRouteTableAssociation(ctx, name, &ec2.RouteTableAssociationArgs{SubnetId: subnet.ID(), RouteTableId: table.ID()}, on)
	}
	public, subnetErr := ec2.NewSubnet(ctx, "own-public", &ec2.SubnetArgs{
		VpcId: vpc.ID(), AvailabilityZone: private.AvailabilityZone, CidrBlock: pulumi.String("172.24.8.0/24"),
	}, on)
	gateway, gatewayErr := ec2.NewInternetGateway(ctx, "own", &ec2.InternetGatewayArgs{VpcId: vpc.ID()}, on)
	address, addressErr := ec2.NewEip(ctx, "own", nil, on)
	if err := errors.Join(subnetErr, gatewayErr, addressErr); err != nil {
		return nil, err
	}
	routed, err := route("own-public", public, ec2.RouteTableRouteArgs{GatewayId: gateway.ID()})
	if err != nil {
		return nil, err
	}
	nat, err := ec2.NewNatGateway(ctx, "own", &ec2.NatGatewayArgs{SubnetId: routed.SubnetId.Elem(), AllocationId: address.ID()}, on)
	if err != nil {
		return nil, err
	}
	return route("own", private, ec2.RouteTableRouteArgs{NatGatewayId: nat.ID()})
}
