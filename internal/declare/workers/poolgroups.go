package workers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/autoscaling"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ec2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// liveGroups are the Auto Scaling groups that a pool has before this deployment changes any. There is none for a new pool, and
// more than one after a deployment that failed while it replaced the machines.
type liveGroups []*autoscaling.LookupGroupResult

// lookUpGroups returns an output of liveGroups. They are known by their launch template, which is never replaced, since
// the clusters of two stacks may have the same tags.
func (w *builder) lookUpGroups(template *ec2.LaunchTemplate) pulumi.Output {
	return template.ID().ToStringOutput().ApplyT(func(id string) (liveGroups, error) {
		groups, err := w.groupsWith(id, map[string]string{"kubetier:cluster": w.clusterName.V, "kubetier:group": w.GroupName.V})
		if err == nil && len(groups) == 0 {
			groups, err = w.groupsWith(id, map[string]string{"kubetier:cluster": w.clusterName.V}) // The edit may be to the group's name.
		}
		if err != nil {
			return nil, fmt.Errorf("looking up the present size of the pool %s: %w", w.Name, err)
		}
		return groups, nil
	})
}

func (w *builder) groupsWith(templateID string, tags map[string]string) (liveGroups, error) {
	groups, err := groupsTagged(w.Ctx, tags, pulumi.Parent(w.Self))
	return slices.DeleteFunc(groups, func(group *autoscaling.LookupGroupResult) bool { return templateOf(group) != templateID }), err
}

func groupsTagged(ctx *pulumi.Context, tags map[string]string, opts ...pulumi.InvokeOption) (groups liveGroups, err error) {
	args := &autoscaling.GetAmiIdsArgs{} // Despite its name, this look-up lists Auto Scaling groups.
	for _, key := range inputs.Keys(tags) {
		args.Filters = append(args.Filters, autoscaling.GetAmiIdsFilter{Name: "tag:" + key, Values: []string{tags[key]}})
	}
	found, err := autoscaling.GetAmiIds(ctx, args, opts...)
	if err != nil {
		return nil, err
	}
	for _, name := range found.Names {
		group, err := autoscaling.LookupGroup(ctx, &autoscaling.LookupGroupArgs{Name: name}, opts...)
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func templateOf(group *autoscaling.LookupGroupResult) string {
	for _, policy := range group.MixedInstancesPolicies {
		for _, template := range policy.LaunchTemplates {
			for _, specification := range template.LaunchTemplateSpecifications {
				return specification.LaunchTemplateId
			}
		}
	}
	return ""
}

// startSize is the desired capacity of a new Auto Scaling group.
func (groups liveGroups) startSize(p *PoolSpec) int {
	size := p.MinSize.V
	for _, group := range groups {
		size = max(size, group.DesiredCapacity)
	}
	return min(size, p.MaxSize.V)
}

// awaitedSize is how many machines of the named group must be in service before the other groups are drained. If a failed
// deployment made that group, the autoscaler may have shrunk it since. One machine must still prove that its settings work.
func (groups liveGroups) awaitedSize(p *PoolSpec, name string) int {
	size := groups.startSize(p)
	for _, group := range groups {
		if group.Name == name {
			return min(size, max(group.DesiredCapacity, 1))
		}
	}
	return size
}

func (groups liveGroups) namesOtherThan(name string) (names []string) {
	for _, group := range groups {
		if group.Name != name {
			names = append(names, group.Name)
		}
	}
	return names
}

// warnings describes what an edit to the limits or the zones does to the machines that run.
func (groups liveGroups) warnings(p *PoolSpec, subnets []string) (warnings []string) {
	if len(groups) != 1 || groups[0].DesiredCapacity == 0 {
		return nil
	}
	if p.MaxSize.Known() && groups[0].DesiredCapacity > p.MaxSize.V {
		warnings = append(warnings, fmt.Sprintf("pool.maxSize: is less than the pool's %d machines. Unless this edit also replaces them, "+
			"Auto Scaling terminates some as in any scale-in, and up does not drain those", groups[0].DesiredCapacity))
	}
	if slices.ContainsFunc(strings.Split(groups[0].VpcZoneIdentifier, ","), func(id string) bool { return !slices.Contains(subnets, id) }) {
		warnings = append(warnings, "pool.zones: leaves out a zone that the pool has used. Machines that run there stay until the pool's "+
			"machines are next replaced, which a change to its tags does")
	}
	return warnings
}

// addressesIn looks up the private addresses of the machines of some Auto Scaling groups.
func (w *builder) addressesIn(groups []string) pulumi.StringArrayOutput {
	if len(groups) == 0 {
		return pulumi.StringArray{}.ToStringArrayOutput()
	}
	return w.RunningIn(w.Cluster.WorkerSecurityGroupID, ec2.GetInstancesFilterArgs{
		Name: pulumi.String("tag:aws:autoscaling:groupName"), Values: pulumi.ToStringArray(groups),
	}).PrivateIps()
}
