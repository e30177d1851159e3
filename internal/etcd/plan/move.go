package plan

import "slices"

// During a move, one cluster has members on a tier and stacked members on control-plane machines. The rules stay the
// same. Each stage of the move only changes which machines are wanted, with one of the Want methods below.

// Stacked reports whether the member runs somewhere else than on the tier, as on a control-plane machine.
func (m Member) Stacked() bool { return m.Key == "" }

// BlocksStackedLearner reports whether the member is one of the tier's that keeps etcd from accepting a new learner.
func (m Member) BlocksStackedLearner() bool { return !m.Stacked() && (m.Learner || !m.Healthy()) }

// HasStackedMembers reports whether any member is stacked.
func (v View) HasStackedMembers() bool { return slices.ContainsFunc(v.Members, Member.Stacked) }

// RunsOnTierAlone reports whether the cluster has a quorum, and all of its members are on the tier.
func (v View) RunsOnTierAlone() bool { return v.HasQuorum() && !v.HasStackedMembers() }

// WantStackedExcept is for a move into the tier. Beside the tier's wanted machines, it wants every healthy stacked
// member but the one with the given ID, which may be 0.
func (v View) WantStackedExcept(leaving uint64) View {
	for _, m := range v.Members {
		if m.Stacked() {
			v = v.withWanted(m, m.Healthy() && m.ID != leaving)
		}
	}
	return v
}

// WantRoomForStacked begins a move out of the tier. It wants only the healthy members, so that etcd accepts a learner.
// If the first stacked member has already started as a learner, it stays too: its machine then holds that member's
// data, and could not join as another.
func (v View) WantRoomForStacked(first uint64) View {
	return v.wantOnly(func(m Member) bool {
		return m.Healthy() && !m.BlocksStackedLearner() || m.ID == first && m.Learner && m.Started
	})
}

// WantOnlyStacked ends a move out of the tier.
func (v View) WantOnlyStacked() View { return v.wantOnly(Member.Stacked) }

// wantOnly returns a view that wants the machines of the chosen members, and no others.
func (v View) wantOnly(chosen func(Member) bool) View {
	v.Machines = slices.Clone(v.Machines)
	for i := range v.Machines {
		v.Machines[i].Wanted = false
	}
	for _, m := range v.Members {
		v = v.withWanted(m, chosen(m))
	}
	return v
}

// withWanted returns a view in which a member's machine is wanted or not.
func (v View) withWanted(m Member, wanted bool) View {
	machine := v.MachineOf(m)
	machine.Wanted = wanted
	v.Machines = slices.Clone(v.Machines)
	if i := slices.IndexFunc(v.Machines, func(other Machine) bool { return other.Name == m.Machine }); i >= 0 {
		v.Machines[i] = machine
	} else {
		v.Machines = append(v.Machines, machine)
	}
	return v
}
