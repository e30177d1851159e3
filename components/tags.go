package components

import (
	"maps"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// These leave room for ours within AWS's 50 per resource.
const (
	maxUserTags = 40
	// maxNodeTags limits a node's and its group's together.
	maxNodeTags = 43
)

// tagSet is a set of AWS tags that may be unknown or secret.
type tagSet struct {
	values map[string]string
	inputs.Origin
}

// readTags checks the user's tags at path and lays them over base.
func readTags(r *inputs.Reader, path string, in pulumi.StringMapInput, base tagSet) tagSet {
	if in == nil {
		return base
	}
	user := inputs.Entries(r.StringMap(path, in), names.Tag)
	if len(user.V) > maxUserTags {
		r.Fail(path, len(user.V), "tags are too many; use at most %d", maxUserTags)
	}
	merged := base.with("", "", user)
	maps.Copy(merged.values, user.V)
	if len(user.V) <= maxUserTags && base.users() <= maxUserTags && merged.users() > maxNodeTags {
		r.Fail(path, merged.users(), "tags, with the group's, are too many; use at most %d", maxNodeTags)
	}
	return merged
}

// users counts the tags that the user gave.
func (t tagSet) users() (count int) {
	for key := range t.values {
		if !names.ReservedTag(key) {
			count++
		}
	}
	return count
}

// checkForRole refuses keys that differ only in letter case, which EC2 takes and IAM does not.
func (t tagSet) checkForRole(r *inputs.Reader) {
	seen := map[string]string{"name": "Name"}
	for _, key := range inputs.Keys(t.values) {
		if twin, found := seen[strings.ToLower(key)]; found && !names.ReservedTag(key) {
			r.Fail("tags."+key, nil, "is the same key as %s to IAM, which ignores letter case; use another", twin)
		}
		seen[strings.ToLower(key)] = key
	}
}

// with returns the set with one more tag, whose value came from the given sources.
func (t tagSet) with(key, value string, from ...inputs.Source) tagSet {
	values := map[string]string{}
	maps.Copy(values, t.values)
	if key != "" {
		values[key] = value
	}
	return tagSet{values, inputs.From(append(from, t.Origin)...)}
}

// named returns the tags for a resource that the AWS console shows under the given name.
func (t tagSet) named(name string) pulumi.StringMapOutput {
	return t.AsStringMap(t.with("Name", name).values)
}
