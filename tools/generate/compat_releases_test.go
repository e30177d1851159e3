package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// forEachRelease runs a subtest for each commit in tools/releases.txt, with the directory that holds its source.
func forEachRelease(t *testing.T, test func(t *testing.T, source string)) {
	t.Helper()
	list, err := os.ReadFile(filepath.Join(checkout, "tools", "releases.txt"))
	check(t, err)
	for commit := range strings.FieldsSeq(string(list)) {
		t.Run(commit, func(t *testing.T) {
			source := filepath.Join(checkout, ".tools", "releases", commit)
			if _, err := os.Stat(source); err != nil {
				t.Fatalf("%v; `make test-generate` unpacks the releases", err)
			}
			test(t, source)
		})
	}
}
