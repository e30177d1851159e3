package workers

import (
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
)

// credentials matches the Talos settings that take a secret. It may match too much, which only hides a patch from the diff.
var credentials = regexp.MustCompile(`(?i)auth|passw|passphrase|token|secret|private.?key|preshared|clientIdentity|SideroLink|://[^/\s]*@`)

// showPatches puts the group's patches in the state as they are. The user data that holds them is secret,
// so its diff would not say why the machines are replaced.
func (w *builder) showPatches() error {
	readable := pulumi.Map{}
	for _, node := range w.nodes {
		for _, patch := range node.Patches {
			if readable[patch.Path] == nil {
				origin := node.PatchOrigin
				origin.Secret = origin.Secret || credentials.MatchString(patch.Text)
				readable[patch.Path] = origin.AsString(patch.Text)
			}
		}
	}
	if len(readable) == 0 {
		return nil
	}
	return w.Ctx.RegisterComponentResourceV2("kubetier:internal:WorkerPatches", w.Name, readable, &pulumi.ResourceState{}, w.Options(declare.Replaceable)...)
}
