package components

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// showPatches puts the group's patches in the state as they are. The user data that holds them is secret,
// so its diff would not say why the machines are replaced.
func (w *workerBuilder) showPatches() error {
	readable := pulumi.Map{}
	for _, node := range w.nodes {
		for _, patch := range node.patches {
			if readable[patch.Path] == nil {
				readable[patch.Path] = node.patched.AsString(patch.Text)
			}
		}
	}
	if len(readable) == 0 {
		return nil
	}
	return w.ctx.RegisterComponentResourceV2("kubetier:internal:WorkerPatches", w.name, readable, &pulumi.ResourceState{}, w.options(replaceable)...)
}
