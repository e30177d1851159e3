package plan

import (
	"maps"
	"slices"
	"strings"
)

// AwaitBalancer holds back the removal of a healthy member until the tier's load balancer uses a voter that stays.
// AWS can take minutes to start on a new target, which is longer than a roll takes.
// routes holds the members that answered through each of the balancer's addresses.
func (v View) AwaitBalancer(removal Step, routes map[string][]uint64) Step {
	staying := where(v.Voters(), func(m Member) bool { return m.ID != removal.Member.ID && v.MachineOf(m).Wanted })
	unready := where(slices.Sorted(maps.Keys(routes)), func(address string) bool {
		return !slices.ContainsFunc(staying, func(m Member) bool { return slices.Contains(routes[address], m.ID) })
	})
	if len(unready) == 0 {
		return removal
	}
	return *waitFor("the load balancer at %s to reach a member that stays, before %s leaves", strings.Join(unready, ", "), removal.Member.Machine)
}
