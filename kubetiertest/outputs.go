package kubetiertest

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Under returns the same stack, reading its outputs from inside the object output with this name.
// It suits a program that exports several clusters.
func (s *Stack) Under(name string) *Stack {
	view := *s
	view.under = append(slices.Clone(s.under), name)
	return &view
}

// Output returns a stack output, decrypted if it is a secret.
func (s *Stack) Output(name string) any {
	s.t.Helper()
	var value any = s.outputs()
	path := append(slices.Clone(s.under), name)
	for _, key := range path {
		object, _ := value.(map[string]any)
		if value = object[key]; value == nil {
			s.t.Fatalf("the stack has no output %s, only %q: export it from the program, and call Up first",
				strings.Join(path, "."), slices.Sorted(maps.Keys(object)))
		}
	}
	return value
}

// Text returns an output that is a string.
func (s *Stack) Text(name string) string {
	s.t.Helper()
	text, ok := s.Output(name).(string)
	if !ok {
		s.t.Fatalf("the output %s is a %T, not a string", name, s.Output(name))
	}
	return text
}

// List returns an output that is a list of strings.
func (s *Stack) List(name string) []string {
	s.t.Helper()
	items, ok := s.Output(name).([]any)
	list := make([]string, len(items))
	for i := 0; ok && i < len(items); i++ {
		list[i], ok = items[i].(string)
	}
	if !ok {
		s.t.Fatalf("the output %s is not a list of strings", name)
	}
	return list
}

func (s *Stack) outputs() map[string]any {
	s.t.Helper()
	s.state.Lock()
	defer s.state.Unlock()
	if s.state.outputs == nil {
		outputs, err := s.Auto.Outputs(context.Background())
		if err != nil {
			s.t.Fatalf("read the stack's outputs: %v", err)
		}
		s.state.outputs = map[string]any{}
		for name, output := range outputs {
			s.state.outputs[name] = output.Value
		}
	}
	return s.state.outputs
}
