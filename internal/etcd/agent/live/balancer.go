//go:build linux

package live

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A balancer picks a target for each connection, so several for each member are likely to reach them all.
const probesPerMember, probeTimeout = 4, 2 * time.Second

// ProbeBalancer returns the members of a cluster that answer through each address of a host.
func (m Member) ProbeBalancer(ctx context.Context, host string, cluster uint64) (map[string][]uint64, error) {
	// A learner does not list the members. The usual number will do.
	members := 3
	if list, err := m.members(ctx, clientv3.WithSerializable()); err == nil {
		members = len(list.Members)
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(m.Address)
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var probes sync.WaitGroup
	var mu sync.Mutex
	reached := map[string][]uint64{}
	for _, address := range addresses {
		reached[address] = []uint64{}
	}
	for _, address := range slices.Repeat(addresses, probesPerMember*members) {
		probes.Go(func() {
			status, err := m.status(ctx, net.JoinHostPort(address, port))
			mu.Lock()
			defer mu.Unlock()
			if err == nil && status.Header.ClusterId == cluster && !slices.Contains(reached[address], status.Header.MemberId) {
				reached[address] = append(reached[address], status.Header.MemberId)
				slices.Sort(reached[address])
			}
		})
	}
	probes.Wait()
	return reached, nil
}
