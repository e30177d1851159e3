package labtest_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

const region = "eu-west-1"

// account is a VPC with a public and a private subnet, made with plain API calls.
type account struct {
	*labtest.Lab
	t                                       *testing.T
	vpc, gateway, public, private, imageAMD string
}

func newAccount(t *testing.T, l *labtest.Lab) *account {
	a := &account{Lab: l, t: t}
	a.imageAMD = a.must("imageId", "ec2:DescribeImages", "Owner.1", "amazon", "Filter.1.Name", "name", "Filter.1.Value.1", "al2023-*-x86_64")
	a.vpc = a.must("vpcId", "ec2:CreateVpc", "CidrBlock", "10.1.0.0/16")
	a.must("", "ec2:ModifyVpcAttribute", "VpcId", a.vpc, "EnableDnsHostnames.Value", "true")
	a.gateway = a.must("internetGatewayId", "ec2:CreateInternetGateway")
	a.must("", "ec2:AttachInternetGateway", "VpcId", a.vpc, "InternetGatewayId", a.gateway)
	a.public = a.must("subnetId", "ec2:CreateSubnet", "VpcId", a.vpc, "CidrBlock", "10.1.0.0/24", "AvailabilityZone", region+"a")
	a.private = a.must("subnetId", "ec2:CreateSubnet", "VpcId", a.vpc, "CidrBlock", "10.1.1.0/24", "AvailabilityZone", region+"a")
	a.must("", "ec2:ModifySubnetAttribute", "SubnetId", a.public, "MapPublicIpOnLaunch.Value", "true")
	a.route(a.public, "GatewayId", a.gateway)
	return a
}

// in returns the account for use in a subtest.
func (a *account) in(t *testing.T) *account {
	sub := *a
	sub.t, sub.Lab = t, a.With(t)
	return &sub
}

// try makes a call such as "ec2:CreateVpc", with parameters as name, value, name, value.
func (a *account) try(call string, params ...string) (string, error) {
	service, action, _ := strings.Cut(strings.Replace(call, "elb:", "elasticloadbalancing:", 1), ":")
	form := map[string]string{}
	for pair := range slices.Chunk(params, 2) {
		form[pair[0]] = pair[1]
	}
	return a.Query(region, service, action, form)
}

// must makes a call, and returns the first element of the answer with this name.
func (a *account) must(element, call string, params ...string) string {
	a.t.Helper()
	answer, err := a.try(call, params...)
	if err != nil {
		a.t.Fatal(err)
	}
	if element == "" {
		return ""
	}
	match := regexp.MustCompile("<" + element + ">([^<]+)<").FindStringSubmatch(answer)
	if match == nil {
		a.t.Fatalf("%s: no %s in %s", call, element, answer)
	}
	return match[1]
}

func (a *account) refused(want, call string, params ...string) {
	a.t.Helper()
	if _, err := a.try(call, params...); err == nil || !strings.Contains(err.Error(), want) {
		a.t.Errorf("%s: got %v, want an error with %q", call, err, want)
	}
}

func (a *account) route(subnet, kind, target string) {
	table := a.must("routeTableId", "ec2:CreateRouteTable", "VpcId", a.vpc)
	a.must("", "ec2:CreateRoute", "RouteTableId", table, "DestinationCidrBlock", "0.0.0.0/0", kind, target)
	a.must("", "ec2:AssociateRouteTable", "RouteTableId", table, "SubnetId", subnet)
}

func (a *account) group(name string) string {
	return a.must("groupId", "ec2:CreateSecurityGroup", "VpcId", a.vpc, "GroupName", name, "GroupDescription", name)
}

// rule is the parameters of a rule that opens a TCP port to a range or a group.
func rule(group string, port int, peer string) []string {
	kind := "IpRanges.1.CidrIp"
	if strings.HasPrefix(peer, "sg-") {
		kind = "Groups.1.GroupId"
	}
	const p = "IpPermissions.1."
	return []string{"GroupId", group, p + "IpProtocol", "tcp", p + "FromPort", fmt.Sprint(port), p + "ToPort", fmt.Sprint(port), p + kind, peer}
}

func (a *account) allow(group string, port int, peer string) {
	a.t.Helper()
	a.must("", "ec2:AuthorizeSecurityGroupIngress", rule(group, port, peer)...)
}

func (a *account) launchParams(subnet, group, userData string, more ...string) []string {
	return append([]string{
		"ImageId", a.imageAMD, "InstanceType", "m7i.large", "MinCount", "1", "MaxCount", "1", "SubnetId", subnet,
		"SecurityGroupId.1", group, "UserData", base64.StdEncoding.EncodeToString([]byte(userData)),
	}, more...)
}

func (a *account) launch(subnet, group, userData string, more ...string) labtest.Machine {
	a.t.Helper()
	return a.machine(a.must("instanceId", "ec2:RunInstances", a.launchParams(subnet, group, userData, more...)...))
}

// host launches an instance for its place in the network. It is frozen, since its boot would only cost time.
func (a *account) host(subnet, group string) labtest.Machine {
	a.t.Helper()
	m := a.launch(subnet, group, "")
	a.Freeze(m.ID)
	return m
}

func (a *account) machine(id string) labtest.Machine {
	all := a.AllMachines()
	return all[slices.IndexFunc(all, func(m labtest.Machine) bool { return m.ID == id })]
}

// echo answers each connection to a host's port with the host's name and the address that it sees.
func (a *account) echo(host string, port int) net.Listener {
	listener := a.Listen(host, fmt.Sprintf(":%d", port))
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = fmt.Fprint(conn, host, " ", conn.RemoteAddr().(*net.TCPAddr).IP)
			_ = conn.Close()
		}
	}()
	return listener
}

func (a *account) ask(from, address string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(a.t.Context(), timeout)
	defer cancel()
	conn, err := a.Dial(ctx, from, address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// reaches checks who answers, and as whom it sees the caller. An empty seenAs is not checked.
func (a *account) reaches(from, address, host, seenAs string) {
	a.t.Helper()
	answer, err := a.ask(from, address, time.Minute)
	if who, seen, _ := strings.Cut(answer, " "); err != nil || who != host || seenAs != "" && seen != seenAs {
		a.t.Errorf("%s to %s: got %q, %v; want %s to see %s", from, address, answer, err, host, seenAs)
	}
}

func (a *account) blocked(from, address string) {
	a.t.Helper()
	if answer, err := a.ask(from, address, 500*time.Millisecond); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, os.ErrDeadlineExceeded) {
		a.t.Errorf("%s to %s: got %q, %v; want silence", from, address, answer, err)
	}
}

// answerers returns the hosts that answer a run of connections.
func (a *account) answerers(from, address string) []string {
	seen := map[string]bool{}
	for range 30 {
		answer, _ := a.ask(from, address, 10*time.Second)
		who, _, _ := strings.Cut(answer, " ")
		seen[who] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline, tick := time.After(3*time.Minute), time.Tick(200*time.Millisecond)
	for !done() {
		select {
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		case <-tick:
		}
	}
}
