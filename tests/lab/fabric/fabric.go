// Package fabric is the lab's network. The daemon's namespace is one router, and every host is a namespace with a
// link of its own to it, so that all traffic passes the firewall, within a subnet too.
package fabric

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
	"github.com/kubetier/pulumi-kubetier/tests/lab/ns"
)

var routerMAC = net.HardwareAddr{2, 0, 0, 0, 0, 1}

// State is what the network should carry.
type State struct {
	Cloud *model.Cloud
	// Hosts are the interfaces in AWS that are up.
	Hosts          map[string]model.Interface
	Partitions     []control.Partition
	DeployerRouted bool
}

// Fabric is the router. It is not safe for concurrent use.
type Fabric struct {
	dir     string
	nft     func() *exec.Cmd
	links   map[string]string
	serial  int
	ruleset string
}

// New sets up the calling namespace as the router of the lab in dir. nft returns a command that runs nft.
func New(dir string, nft func() *exec.Cmd) (*Fabric, error) {
	f := &Fabric{dir: dir, nft: nft, links: map[string]string{}}
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o644); err != nil {
		return nil, err
	}
	return f, errors.Join(
		addLocal(model.APIIP, model.ArchiveIP, model.RegistryIP, model.PublicDNSIP, model.MetadataIP),
		f.attach(model.Deployer, netip.PrefixFrom(model.DeployerIP, 24)),
		f.attach(model.Outside, netip.PrefixFrom(model.OutsideIP, 24)),
	)
}

// Net is a host's namespace.
func (f *Fabric) Net(host string) ns.Net { return ns.Net(control.NetPath(f.dir, host)) }

// Apply attaches and detaches hosts, and loads the firewall.
func (f *Fabric) Apply(s State) error {
	var errs []error
	for host := range f.links {
		if _, ok := s.Hosts[host]; !ok && host != model.Deployer && host != model.Outside {
			errs = append(errs, f.detach(host))
		}
	}
	for host, nic := range s.Hosts {
		if _, ok := f.links[host]; !ok {
			address := netip.PrefixFrom(nic.PrivateIP, s.Cloud.Subnets[nic.Subnet].CIDR.Bits())
			errs = append(errs, addLocal(s.Cloud.VPCOf(nic).Resolver()), f.attach(host, address))
		}
	}
	if ruleset := render(s, f.links); ruleset != f.ruleset {
		cmd := f.nft()
		cmd.Args, cmd.Stdin = append(cmd.Args, "-f", "-"), strings.NewReader(ruleset)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("the lab needs nftables with NAT in the kernel: nft: %w: %s", err, output)
		}
		f.ruleset = ruleset
	}
	return errors.Join(errs...)
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), 32)}
}

// addLocal brings up the loopback of the calling thread's namespace, with these addresses.
func addLocal(ips ...netip.Addr) error {
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	for _, ip := range ips {
		if err := netlink.AddrReplace(lo, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(ip, 32))}); err != nil {
			return err
		}
	}
	return netlink.LinkSetUp(lo)
}

func neighbour(link netlink.Link, ip netip.Addr, mac net.HardwareAddr) error {
	return netlink.NeighSet(&netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: ip.AsSlice(), HardwareAddr: mac})
}

func (f *Fabric) attach(host string, address netip.Prefix) error {
	path := string(f.Net(host))
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
		return err
	}
	if err := ns.Do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		return unix.Mount("/proc/thread-self/ns/net", path, "", unix.MS_BIND, "")
	}); err != nil {
		return fmt.Errorf("make a network namespace for %s: %w", host, err)
	}
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = namespace.Close() }()

	f.serial++
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr, attrs.Flags = fmt.Sprintf("host%d", f.serial), routerMAC, net.FlagUp
	link := netlink.NewVeth(attrs)
	link.PeerName, link.PeerHardwareAddr, link.PeerNamespace = "eth0", model.MAC, netlink.NsFd(namespace.Fd())
	if err := netlink.LinkAdd(link); err != nil {
		return fmt.Errorf("make a veth link for %s: %w", host, err)
	}
	f.links[host] = attrs.Name
	return errors.Join(
		ns.Do(func() error { return configure(address) }, path),
		neighbour(link, address.Addr(), model.MAC),
		netlink.RouteAdd(&netlink.Route{LinkIndex: link.Index, Scope: netlink.SCOPE_LINK, Dst: ipNet(netip.PrefixFrom(address.Addr(), 32))}),
	)
}

// configure sets up a host's side. It has no route to its own subnet but through the router.
func configure(address netip.Prefix) error {
	eth0, err := netlink.LinkByName("eth0")
	if err != nil {
		return err
	}
	gateway := address.Masked().Addr().Next()
	return errors.Join(
		addLocal(),
		netlink.AddrAdd(eth0, &netlink.Addr{IPNet: ipNet(address), Flags: unix.IFA_F_NOPREFIXROUTE}),
		netlink.LinkSetUp(eth0),
		neighbour(eth0, gateway, routerMAC),
		netlink.RouteAdd(&netlink.Route{LinkIndex: eth0.Attrs().Index, Gw: gateway.AsSlice(), Flags: int(netlink.FLAG_ONLINK)}),
	)
}

func (f *Fabric) detach(host string) error {
	link, err := netlink.LinkByName(f.links[host])
	if err != nil {
		return err
	}
	delete(f.links, host)
	path := string(f.Net(host))
	return errors.Join(netlink.LinkDel(link), unix.Unmount(path, unix.MNT_DETACH), os.Remove(path))
}
