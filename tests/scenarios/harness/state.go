package harness

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// State returns the stack's state, decrypted.
func (s *Stack) State() (state apitype.DeploymentV3) {
	s.t.Helper()
	exported, err := s.Auto.Export(s.t.Context())
	if err == nil {
		err = json.Unmarshal(exported.Deployment, &state)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return state
}

// SetState replaces the stack's state.
func (s *Stack) SetState(state apitype.DeploymentV3) {
	s.t.Helper()
	text, err := json.Marshal(state)
	if err == nil {
		err = s.Auto.Import(s.t.Context(), apitype.UntypedDeployment{Version: 3, Deployment: text})
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// Reveal returns the value of a secret in a decrypted state, and whether it is one.
func Reveal(value map[string]any) (plain any, secret bool) {
	text, _ := value["plaintext"].(string)
	secret = value[resource.SigKey] == resource.SecretSig && json.Unmarshal([]byte(text), &plain) == nil
	return plain, secret
}

// WorkerKey is the key of the worker with a number.
func WorkerKey(n int) string { return fmt.Sprintf("worker%04d", n) }

// WithWorkers returns a state in which worker 0 has been copied for each number from one up to another.
// The copies share its machine, so they serve only operations that change nothing.
func (s *Stack) WithWorkers(state apitype.DeploymentV3, from, to int) apitype.DeploymentV3 {
	s.t.Helper()
	own := slices.DeleteFunc(slices.Clone(state.Resources), func(r apitype.ResourceV3) bool { return !strings.HasSuffix(r.URN.Name(), WorkerKey(0)) })
	template, err := json.Marshal(own)
	if err != nil {
		s.t.Fatal(err)
	}
	userData, _ := Reveal(own[0].Inputs["userDataBase64"].(map[string]any))
	config, err := base64.StdEncoding.DecodeString(userData.(string))
	if err != nil {
		s.t.Fatal(err)
	}
	state.Resources = slices.Clone(state.Resources)
	for n := from; n < to; n++ {
		theirs := base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(string(config), WorkerKey(0), WorkerKey(n))))
		var copies []apitype.ResourceV3
		if err := json.Unmarshal([]byte(strings.NewReplacer(userData.(string), theirs, WorkerKey(0), WorkerKey(n)).Replace(string(template))), &copies); err != nil {
			s.t.Fatal(err)
		}
		state.Resources = append(state.Resources, copies...)
	}
	return state
}
