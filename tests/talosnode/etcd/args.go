package etcd

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	sideronet "github.com/siderolabs/net"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// Start says how etcd starts.
type Start struct {
	// Empty says that the data directory is; Bootstrap, that this member was told to found the cluster.
	Empty, Bootstrap bool
	// Join adds the member to the cluster as a learner and returns the initial cluster.
	Join func(name string, peerURLs []string) (string, error)
}

// Args returns etcd's flags (argsForControlPlane in system/services/etcd.go).
// An `initial-cluster` among the extra arguments takes the place of both bootstrap and join.
func Args(m spec.Machine, start Start) (spec.Args, error) {
	advertised, listenPeer, listenClient, err := addresses(m)
	if err != nil {
		return nil, err
	}
	name, _ := m.Hostname()
	peerURLs := urls(advertised, constants.EtcdPeerPort)
	args := spec.Args{
		"name": name, "data-dir": constants.EtcdDataPath, "auto-tls": "false", "peer-auto-tls": "false",
		"listen-peer-urls":   strings.Join(urls(listenPeer, constants.EtcdPeerPort), ","),
		"listen-client-urls": strings.Join(urls(listenClient, constants.EtcdClientPort), ","),
		"client-cert-auth":   "true", "cert-file": constants.EtcdCert, "key-file": constants.EtcdKey,
		"peer-client-cert-auth": "true", "peer-cert-file": constants.EtcdPeerCert, "peer-key-file": constants.EtcdPeerKey,
		"trusted-ca-file": constants.EtcdCACert, "peer-trusted-ca-file": constants.EtcdCACert,
		"experimental-initial-corrupt-check":          "true",
		"experimental-watch-progress-notify-interval": "5s",
		"experimental-compact-hash-check-enabled":     "true",
	}
	policy := spec.Policy{Denied: slices.Collect(maps.Keys(args))}
	args["advertise-client-urls"] = strings.Join(urls(advertised, constants.EtcdClientPort), ",")
	args["initial-advertise-peer-urls"] = strings.Join(peerURLs, ",")
	extra := m.Cluster().Etcd().ExtraArgs()
	_, given := extra["initial-cluster"]
	switch {
	case start.Empty && start.Bootstrap:
		args["initial-cluster-state"] = "new"
		args["initial-cluster"] = name + "=" + strings.Join(peerURLs, ","+name+"=")
	case start.Empty:
		args["initial-cluster-state"] = "existing"
		if !given {
			if args["initial-cluster"], err = start.Join(name, peerURLs); err != nil {
				return nil, err
			}
		}
	}
	return args, args.Merge(extra, policy)
}

// addresses follows controllers/etcd/spec.go.
func addresses(m spec.Machine) (advertised, listenPeer, listenClient []netip.Addr, err error) {
	routed := m.Routed()
	advertised = routed[:min(1, len(routed))]
	if subnets := m.Cluster().Etcd().AdvertisedSubnets(); len(subnets) > 0 {
		if advertised, err = sideronet.FilterIPs(m.Addresses(), subnets); err != nil {
			return nil, nil, nil, err
		}
	}
	listenPeer = []netip.Addr{netip.IPv4Unspecified()}
	listenClient = listenPeer
	if subnets := m.Cluster().Etcd().ListenSubnets(); len(subnets) > 0 {
		listenPeer, err = sideronet.FilterIPs(routed, subnets)
		listenClient = append([]netip.Addr{netip.MustParseAddr("127.0.0.1")}, listenPeer...)
	}
	if err == nil && (len(advertised) == 0 || len(listenPeer) == 0) {
		err = errors.New("waiting for etcd spec: no address to advertise or to listen on")
	}
	return advertised, listenPeer, listenClient, err
}

func urls(addrs []netip.Addr, port uint16) []string {
	var all []string
	for _, addr := range addrs {
		all = append(all, fmt.Sprint("https://", netip.AddrPortFrom(addr, port)))
	}
	return all
}
