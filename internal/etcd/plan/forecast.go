package plan

import "slices"

// Forecast returns the view that the planner will get once the new machines of a change have booted, so that a change
// can be refused before any is launched. Each of the keys gets an empty machine, unless it has a member that stays.
func (v View) Forecast(keys []string, stays func(Member) bool) View {
	future := View{Founded: true, Members: v.Members}
	kept := map[string]bool{}
	for _, m := range v.Members {
		machine := v.MachineOf(m)
		if machine.Wanted = stays(m); machine.Wanted {
			kept[m.Key] = true
		}
		future.Machines = append(future.Machines, machine)
	}
	for _, key := range slices.Sorted(slices.Values(keys)) {
		if !kept[key] {
			future.Machines = append(future.Machines, Machine{Name: key, Key: key, State: Empty, Wanted: true})
		}
	}
	return future
}
