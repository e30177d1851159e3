package components

import (
	"maps"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// maxUserTags leaves room for ours within AWS's 50 per resource.
const maxUserTags = 40

// tagSet is a set of AWS tags that may be unknown or secret.
type tagSet struct {
	values map[string]string
	inputs.Origin
}

// readTags checks the user's tags at path and lays them over base.
func readTags(r *inputs.Reader, path string, in pulumi.StringMapInput, base tagSet) tagSet {
	user := inputs.Entries(r.StringMap(path, in), names.Tag)
	if len(user.V) > maxUserTags {
		r.Fail(path, len(user.V), "tags are too many; use at most %d", maxUserTags)
	}
	merged := base.with("", "", user)
	maps.Copy(merged.values, user.V)
	return merged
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
