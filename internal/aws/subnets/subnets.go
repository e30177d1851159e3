// Package subnets divides a VPC's range by the letter of each zone, so that a subnet's range
// never depends on which other zones exist.
//
// The range is divided into eight equal parts. The first seven are the private subnets of zones a to g. The last
// is divided into eight again, which gives seven public subnets and one subnet for a NAT gateway that all zones share.
package subnets

import (
	"encoding/binary"
	"errors"
	"net/netip"
)

// CheckRange refuses a VPC range that cannot be divided.
func CheckRange(cidr string) (string, error) {
	// AWS allows nothing larger than /16, and a load balancer needs a subnet of /27 or larger.
	if prefix, err := netip.ParsePrefix(cidr); err != nil || prefix.Bits() < 16 || prefix.Bits() > 21 {
		return "", errors.New("cannot be divided into subnets; use a range from /16 to /21")
	}
	return cidr, nil
}

// CheckZone refuses a zone whose letter comes after g, because the range has no subnets for it.
func CheckZone(zone string) (string, error) {
	if index(zone) > 6 {
		return "", errors.New("has no place in the network's range; use zones a to g, or a VPC of your own")
	}
	return zone, nil
}

// Private returns the range of a zone's private subnet.
func Private(vpc netip.Prefix, zone string) netip.Prefix { return eighth(vpc, index(zone)) }

// Public returns the range of a zone's public subnet.
func Public(vpc netip.Prefix, zone string) netip.Prefix { return eighth(eighth(vpc, 7), index(zone)) }

// SharedNAT returns the range of the subnet that holds the shared NAT gateway.
func SharedNAT(vpc netip.Prefix) netip.Prefix { return eighth(eighth(vpc, 7), 7) }

func index(zone string) uint32 { return uint32(zone[len(zone)-1] - 'a') }

func eighth(whole netip.Prefix, i uint32) netip.Prefix {
	bits := whole.Bits() + 3
	address := whole.Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+i<<(32-bits))
	return netip.PrefixFrom(netip.AddrFrom4(address), bits)
}
