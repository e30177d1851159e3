package plan

import "slices"

// Stacked reports whether the member runs somewhere else than on the tier, as on a control-plane machine.
func (m Member) Stacked() bool { return m.Key == "" }

// blocksStackedLearner reports whether the member is one of the tier's that keeps etcd from accepting a new learner.
func (m Member) blocksStackedLearner() bool { return !m.Stacked() && (m.Learner || !m.Healthy()) }

// HasStackedMembers reports whether any member is stacked.
func (v View) HasStackedMembers() bool { return slices.ContainsFunc(v.Members, Member.Stacked) }

// HasTierMembers reports whether any member is on the tier.
func (v View) HasTierMembers() bool {
	return slices.ContainsFunc(v.Members, func(m Member) bool { return !m.Stacked() })
}

func (v View) hasStackedVoter() bool {
	return slices.ContainsFunc(v.Members, func(m Member) bool { return m.Stacked() && !m.Learner })
}

// RunsOnTierAlone reports whether the cluster has a quorum, and all of its members are on the tier.
func (v View) RunsOnTierAlone() bool { return v.HasQuorum() && !v.HasStackedMembers() }

// Wanted takes a view in which the tier's machines are wanted, and returns it with those that the stage wants. That is
// all that a move changes about the rules of Next. subject is the ID of the member at PrivateIP, or 0.
func (m Move) Wanted(v View, subject uint64) View {
	v.Machines = slices.Clone(v.Machines)
	switch m.Stage {
	case EnterTier, ReleaseStacked:
		for _, member := range v.Members {
			if member.Stacked() {
				v.setWanted(member, member.Healthy() && member.ID != subject)
			}
		}
	case OpenTier, AdmitStacked, PromoteStacked:
		// Only healthy members stay, so that etcd accepts a learner. If the first stacked member has already started as
		// one, it stays too: its machine then holds that member's data, and could not join as another.
		v.wantOnly(func(member Member) bool {
			return member.Healthy() || member.ID == subject && member.Learner && member.Started
		})
	case LeaveTier:
		v.wantOnly(Member.Stacked)
	}
	return v
}

// wantOnly wants the machines of the chosen members, and no others.
func (v *View) wantOnly(chosen func(Member) bool) {
	for i := range v.Machines {
		v.Machines[i].Wanted = false
	}
	for _, m := range v.Members {
		v.setWanted(m, chosen(m))
	}
}

func (v *View) setWanted(m Member, wanted bool) {
	i := slices.IndexFunc(v.Machines, func(machine Machine) bool { return machine.Name == m.Machine })
	if i < 0 {
		i = len(v.Machines)
		v.Machines = append(v.Machines, v.MachineOf(m))
	}
	v.Machines[i].Wanted = wanted
}
