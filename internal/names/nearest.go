package names

import (
	"fmt"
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
