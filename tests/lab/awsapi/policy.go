package awsapi

import (
	"encoding/json"
	"fmt"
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
	Condition                                map[string]map[string]oneOrMany[any]
}

// allowed evaluates identity policies as in the IAM User Guide, "Policy evaluation logic": some statement allows,
// and none denies. A condition that the lab cannot judge counts against the caller.
func allowed(policies []json.RawMessage, action, resource string, keys map[string]string) bool {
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
			denies := s.Effect == "Deny"
			if !s.conditionsHold(keys, denies) {
				continue
			}
			if denies {
				return false
			}
			allow = true
		}
	}
	return allow
}

// conditionsHold takes a condition with an unknown key or operator to be inDoubt.
func (s statement) conditionsHold(keys map[string]string, inDoubt bool) bool {
	for operator, tests := range s.Condition {
		for key, values := range tests {
			var wanted []string
			for _, value := range values {
				wanted = append(wanted, fmt.Sprint(value))
			}
			holds := inDoubt
			switch actual, known := keys[strings.ToLower(key)]; {
			case known && (operator == "StringEquals" || operator == "Bool"):
				holds = slices.Contains(wanted, actual)
			case known && operator == "StringLike":
				holds = covers(wanted, nil, "", actual)
			}
			if !holds {
				return false
			}
		}
	}
	return true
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
