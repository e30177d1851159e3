package cluster_test

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/expect"
)

const apiBalancer = "API load balancer"

// flows is the TCP part of the table in docs/security.md: to, from, ports.
var flows = map[string]map[string][]int{
	harness.Etcd: {labtest.Deployer: {2379, 2382}, harness.Etcd: {2379, 2380}, harness.ControlPlane: {2379, 2381}},
	harness.ControlPlane: {
		labtest.Deployer: {6443, 50000}, harness.ControlPlane: {6443, 50000, 50001, 10250, 2379, 2380}, harness.Worker: {6443, 50001, 10250},
	},
	harness.Worker: {harness.ControlPlane: {50000, 10250}, harness.Worker: {10250}},
	apiBalancer:    {labtest.Deployer: {6443, 50000}, harness.ControlPlane: {6443}, harness.Worker: {6443, 50001}},
}

// onlyTheFlowsGetThrough probes every port that anything listens on, at each tier's addresses, from each tier and from outside.
func onlyTheFlowsGetThrough(t *testing.T, s *harness.Stack) {
	tiers := []string{harness.Etcd, harness.ControlPlane, harness.Worker}
	sources := map[string]string{labtest.Deployer: labtest.Deployer, labtest.Outside: labtest.Outside}
	for _, tier := range tiers {
		sources[tier] = s.Machine(tier, "a").ID
	}
	ports := listeningPorts(t, s)
	for _, want := range []int{2382, 6443, 10250, 50000} {
		if !ports[want] {
			t.Fatalf("found listeners only on %v", slices.Sorted(maps.Keys(ports)))
		}
	}
	ports[22] = true // The lab's machines lack this listener.

	var paths []expect.Path
	probe := func(from, to, host string, open []int) {
		for port := range ports {
			paths = append(paths, expect.Path{Name: fmt.Sprint(from, " to ", to), From: sources[from], Address: net.JoinHostPort(host, strconv.Itoa(port)), Open: slices.Contains(open, port)})
		}
	}
	for from := range sources {
		probe(from, apiBalancer, harness.Must(url.Parse(s.Text("endpoint")))(t).Hostname(), flows[apiBalancer][from])
		for _, to := range tiers {
			m, open := s.Machine(to, "b"), flows[to][from]
			if slices.Contains(tiers, from) {
				probe(from, to, m.PrivateIP, open)
				open = nil // Traffic that comes through the internet matches no rule that names a security group.
			}
			if m.PublicIP != "" {
				probe(from, to, m.PublicIP, open)
			}
		}
	}
	t.Logf("RESULT %d probes of %d ports", len(paths), len(ports))
	expect.Paths(t, s, paths)
}

var listener = regexp.MustCompile(`:([0-9A-F]{4}) 0+:0000 0A `)

func listeningPorts(t *testing.T, s *harness.Stack) map[int]bool {
	ports := map[int]bool{}
	for _, m := range s.Lab.Machines() {
		for _, match := range listener.FindAllStringSubmatch(harness.Must(s.Lab.Exec(m.ID, "sh", "-c", "cat /proc/net/tcp*"))(t), -1) {
			ports[int(harness.Must(strconv.ParseUint(match[1], 16, 16))(t))] = true
		}
	}
	return ports
}
