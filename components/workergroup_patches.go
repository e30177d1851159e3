package components

import (
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// credentials finds the settings of Talos's that take a secret. It errs on the side of hiding.
var credentials = regexp.MustCompile(`(?i)auth|passw|passphrase|token|secret|private.?key|preshared|clientIdentity|SideroLink|://[^/\s]*@`)

// showPatches puts the group's patches in the state as they are. The user data that holds them is secret,
// so its diff would not say why the machines are replaced.
func (w *workerBuilder) showPatches() error {
	readable := pulumi.Map{}
	for _, node := range w.nodes {
		for _, patch := range node.patches {
			if readable[patch.Path] == nil {
				origin := node.patched
				origin.Secret = origin.Secret || credentials.MatchString(patch.Text)
				readable[patch.Path] = origin.AsString(patch.Text)
			}
		}
	}
	if len(readable) == 0 {
		return nil
	}
	return w.ctx.RegisterComponentResourceV2("kubetier:internal:WorkerPatches", w.name, readable, &pulumi.ResourceState{}, w.options(replaceable)...)
}
