package awsapi

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// oneOrMany reads the places in a policy that take a value or a list of them.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(l))
}

type statement struct {
	Effect                                   string
	Action, NotAction, Resource, NotResource oneOrMany[string]
	Condition                                map[string]any
}

// allowed evaluates identity policies as in the IAM User Guide, "Policy evaluation logic": some statement allows,
// and none denies. Conditions are not evaluated. They count against the caller, so that the lab is never the laxer.
func allowed(policies []json.RawMessage, action, resource string) bool {
	allow := false
	for _, text := range policies {
		var policy struct{ Statement oneOrMany[statement] }
		if json.Unmarshal(text, &policy) != nil {
			return false
		}
		for _, s := range policy.Statement {
			if !covers(s.Action, s.NotAction, "(?i)", action) || !covers(s.Resource, s.NotResource, "", resource) {
				continue
			}
			if s.Effect == "Deny" {
				return false
			}
			allow = allow || len(s.Condition) == 0
		}
	}
	return allow
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func covers(patterns, exceptions []string, flags, value string) bool {
	match := func(pattern string) bool {
		return regexp.MustCompile(flags + "^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(value)
	}
	if exceptions != nil {
		return !slices.ContainsFunc(exceptions, match)
	}
	return slices.ContainsFunc(patterns, match)
}
