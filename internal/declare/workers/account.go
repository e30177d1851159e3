package workers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/declare/talos"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// maxTemplateThroughput is the AWS provider's limit for a launch template's disk, which is lower than gp3's own.
const maxTemplateThroughput = 1000

// checkAccount checks the group against what AWS says of the account.
func (s *Spec) checkAccount(r *inputs.Reader, catalog *declare.Catalog) {
	if s.Pool == nil {
		catalog.CheckNodes(r, s.Launches(r, catalog, s.nodes), !s.ReplaceBatchSize.Set)
		return
	}
	throughputs := []inputs.Value[int]{s.group.Throughput}
	for _, disk := range s.nodes[0].DataDisks() {
		throughputs = append(throughputs, disk.Throughput)
	}
	for _, t := range throughputs {
		if t.Known() && t.V > maxTemplateThroughput {
			t.Fail("is more than the AWS provider takes in a pool's launch template; use at most %d, or nodes in place of the pool", maxTemplateThroughput)
		}
	}
	launches := s.Launches(r, catalog, s.poolMachines(r))
	if len(launches) == 0 {
		return
	}
	checkQuotas := catalog.CountVCPUs(r, s.Pool.needs(launches[0])...)
	s.checkPoolLaunches(r, catalog, launches)
	s.warnOfDefaultTags(r, catalog)
	checkQuotas()
}

// poolMachines returns a node for each type that the pool may launch, in each of its zones.
func (s *Spec) poolMachines(r *inputs.Reader) (machines []talos.Node) {
	p, node := s.Pool, s.nodes[0]
	types, zones := []inputs.Value[string]{node.InstanceType}, []inputs.Value[string]{node.Zone}
	if p.InstanceTypes.Known() {
		types = items(r, p.InstanceTypes)
	} else if p.InstanceTypes.Set {
		return nil
	}
	if p.Zones.Known() && node.Zone.Known() {
		zones = items(r, p.Zones)
	}
	for _, node.InstanceType = range types {
		for _, node.Zone = range zones {
			machines = append(machines, node)
		}
	}
	return machines
}

func items(r *inputs.Reader, list inputs.Value[[]string]) []inputs.Value[string] {
	all := make([]inputs.Value[string], len(list.V))
	for i, item := range list.V {
		all[i] = inputs.Plain(r, fmt.Sprintf("%s[%d]", list.Path, i), item)
		all[i].Origin = list.Origin
	}
	return all
}

// needs counts the pool at its smallest, as machines of its first type. A roll doubles it, and an empty one must have room for a machine.
func (p *PoolSpec) needs(first declare.Launch) []declare.Need {
	if !p.MinSize.Known() || !p.MaxSize.Known() || p.Spot.Unknown || p.OnDemandBase.Unknown {
		return nil
	}
	onDemand := func(size int) int {
		if p.Spot.V {
			return min(size, p.OnDemandBase.V)
		}
		return size
	}
	size, more := p.MinSize.V, min(max(1, p.MinSize.V), p.MaxSize.V)
	return []declare.Need{
		{Launch: first, Running: onDemand(size), Extra: onDemand(more)},
		{Launch: first, Spot: true, Running: size - onDemand(size), Extra: more - onDemand(more)},
	}
}

// warnOfDefaultTags names the provider's default tags that the pool's machines and disks will lack. They are not put into the launch
// template, since any change to that replaces the machines, which neither an upgrade of kubetier nor the provider's settings may do.
func (s *Spec) warnOfDefaultTags(r *inputs.Reader, catalog *declare.Catalog) {
	missing := slices.DeleteFunc(inputs.Keys(catalog.DefaultTags()), func(key string) bool {
		_, given := s.group.Tags.Values[key]
		return given || names.ReservedTag(key)
	})
	if len(missing) > 0 && !s.Group.Tags.Unknown {
		r.Warn("tags", "the AWS provider's defaultTags do not reach a pool's machines and disks; to tag them with %s, add that here, which replaces the machines",
			strings.Join(missing, ", "))
	}
}

// checkPoolLaunches refuses a type that does not exist, and a pool that can launch nothing. Auto Scaling passes over a type that
// it cannot launch in a zone, so that is only warned of while another will do.
func (s *Spec) checkPoolLaunches(r *inputs.Reader, catalog *declare.Catalog, launches []declare.Launch) {
	obstacles := make([]declare.Obstacle, len(launches))
	for i, l := range launches {
		obstacles[i] = catalog.Obstacle(l)
	}
	usable := slices.Contains(obstacles, declare.Obstacle{})
	for i, obstacle := range obstacles {
		instanceType := launches[i].InstanceType
		switch {
		case obstacle.Kind == declare.None:
		case usable && obstacle.Kind != declare.NoSuchType:
			catalog.Report(r, instanceType, obstacle, true)
		default:
			catalog.Report(r, instanceType, obstacle, obstacle.Kind != declare.DoesNotBoot && s.poolMayHave(catalog, instanceType.V))
		}
	}
}

// poolMayHave reports whether the pool exists and already has an instance type, or whether that cannot be told. It asks Auto Scaling,
// since a pool need not have a machine of each of its types.
func (s *Spec) poolMayHave(catalog *declare.Catalog, instanceType string) bool {
	owner := s.group.Tags.Owner()
	types, err := declare.Ask(catalog, fmt.Sprint("types of the pool ", owner), func(ctx *pulumi.Context, opts ...pulumi.InvokeOption) (types []string, err error) {
		groups, err := groupsTagged(ctx, owner, opts...)
		for _, group := range groups {
			for _, policy := range group.MixedInstancesPolicies {
				for _, template := range policy.LaunchTemplates {
					for _, override := range template.Overrides {
						types = append(types, override.InstanceType)
					}
				}
			}
		}
		return types, err
	})()
	return err != nil || slices.Contains(types, instanceType)
}
