package compat

import (
	"iter"
	"slices"
)

// AdmissionChanges is how the admission plugins of a Kubernetes minor differ from those of the minor before it.
type AdmissionChanges struct {
	// AddedOn holds the new plugins that kube-apiserver runs by default, and AddedOff those that must be enabled.
	AddedOn, AddedOff []string
	// Removed maps each plugin that is gone to what users should use in its place.
	Removed map[string]string
}

// AdmissionHistory yields each Kubernetes minor whose admission plugins are known, oldest first, with its changes.
func AdmissionHistory() iter.Seq2[int, AdmissionChanges] {
	return func(yield func(int, AdmissionChanges) bool) {
		for _, row := range kubernetesMinors {
			if !row.admissionUnknown && !yield(int(row.minor), row.admission) {
				return
			}
		}
	}
}

// AdmissionMinors returns the oldest and the newest Kubernetes minor whose admission plugins are known.
func AdmissionMinors() (oldest, newest int) {
	var minors []int
	for minor := range AdmissionHistory() {
		minors = append(minors, minor)
	}
	return minors[0], minors[len(minors)-1]
}

// A Feature is something that Kubernetes has from some minor on.
type Feature string

// StaticAdmissionManifests is the staticManifestsDir setting of the webhook and policy admission plugins.
const StaticAdmissionManifests Feature = "StaticAdmissionManifests"

// Since returns the first Kubernetes minor with the feature. It returns zero if no row introduces the feature, which
// means that every supported minor has it.
func (f Feature) Since() int {
	row, _ := find(kubernetesMinors, func(row kubernetesMinor) bool { return slices.Contains(row.introduces, f) })
	return int(row.minor)
}
