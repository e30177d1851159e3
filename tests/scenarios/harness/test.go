package harness

import (
	"testing"
)

// Must ends the test on an error, and otherwise returns the value. Call it as Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Step runs one check of a stack as a subtest.
func Step(t *testing.T, s *Stack, name string, check func(*testing.T, *Stack)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { check(t, s.With(t)) })
}
