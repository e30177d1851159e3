package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Args are a program's flags, without their dashes.
type Args map[string]string

// Policy says what a user's extra argument does to Talos's own. By default it replaces it.
type Policy struct {
	// Denied flags are an error. Additive flags are comma-separated lists that the user's entries extend.
	Denied, Additive []string
}

// Merge adds a user's extra arguments, as Talos's pkg/argsbuilder does.
func (a Args) Merge(extra map[string]string, policy Policy) error {
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		switch {
		case slices.Contains(policy.Denied, key):
			return fmt.Errorf("extra arg %q is not allowed", key)
		case slices.Contains(policy.Additive, key):
			own := strings.Split(a[key], ",")
			merged := slices.DeleteFunc(slices.Clone(own), func(entry string) bool { return entry == "" })
			for entry := range strings.SplitSeq(extra[key], ",") {
				if entry = strings.TrimSpace(entry); !slices.Contains(own, entry) {
					merged = append(merged, entry)
				}
			}
			a[key] = strings.Join(merged, ",")
		default:
			a[key] = extra[key]
		}
	}
	return nil
}

// Command returns the command line, with the flags in order.
func (a Args) Command(start ...string) []string {
	for _, key := range slices.Sorted(maps.Keys(a)) {
		start = append(start, "--"+key+"="+a[key])
	}
	return start
}
