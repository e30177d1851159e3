package harness

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
)

// generatedSuffix ends a name that the AWS plugin made up.
var generatedSuffix = regexp.MustCompile(`-[0-9a-f]{7}\b`)

// Planned previews the stack and returns the inputs of each resource that components make, keyed by its type and name.
// So that two projects can be compared, it replaces the project's name and removes the random suffixes of generated names.
// Secrets read "[secret]".
func (s *Stack) Planned() map[string]map[string]any {
	s.t.Helper()
	project, err := s.Auto.Workspace().ProjectSettings(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	cmd := exec.CommandContext(s.t.Context(), "pulumi", "preview", "--json", "--show-sames", "--stack", s.Auto.Name())
	cmd.Dir, cmd.Stderr = s.Auto.Workspace().WorkDir(), s.t.Output()
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", cmd, err, out[max(0, len(out)-4000):])
	}
	out = generatedSuffix.ReplaceAll(out, nil)
	var preview struct {
		Steps []struct{ NewState *apitype.ResourceV3 }
	}
	if err := json.Unmarshal([]byte(strings.ReplaceAll(string(out), string(project.Name), "project")), &preview); err != nil {
		s.t.Fatal(err)
	}
	planned := map[string]map[string]any{}
	for _, step := range preview.Steps {
		r := step.NewState
		if r == nil || !strings.HasPrefix(string(r.URN.QualifiedType()), "kubetier:") {
			continue
		}
		if !r.Custom {
			// Pulumi records a component's own inputs only when it comes through an SDK.
			r.Inputs = map[string]any{}
		}
		planned[string(r.URN.QualifiedType())+"::"+r.URN.Name()] = r.Inputs
	}
	return planned
}
