package names

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the candidate that word is most likely a misspelling of, if there is one.
func Nearest(word string, candidates []string) (string, bool) {
	best, limit := "", max(2, len(word)/3)
	for _, candidate := range candidates {
		if len(word) > len(candidate)+limit {
			continue
		}
		distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(candidate), nil)
		if distance <= limit && distance < len(candidate) {
			best, limit = candidate, distance-1
		}
	}
	return best, best != ""
}

// Neighbours returns the candidate that a name is most likely a misspelling of, and those that sort before and after it.
// Among snapshots, those two are the nearest in time, which is what helps when the one that was named has been thinned.
func Neighbours(name string, candidates []string) []string {
	var found []string
	if likely, ok := Nearest(name, candidates); ok {
		found = append(found, likely)
	}
	candidates = slices.Sorted(slices.Values(candidates))
	place, _ := slices.BinarySearch(candidates, name)
	for _, neighbour := range candidates[max(place-1, 0):min(place+1, len(candidates))] {
		if !slices.Contains(found, neighbour) {
			found = append(found, neighbour)
		}
	}
	return found
}

// OneOf returns a check that accepts the choices in any letter case.
func OneOf(choices ...string) func(string) (string, error) {
	return func(word string) (string, error) {
		for _, choice := range choices {
			if strings.EqualFold(strings.TrimSpace(word), choice) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("is not a choice; use one of %s", strings.Join(choices, ", "))
	}
}
