package reconcile

import (
	"strings"
	"testing"
)

func TestParseSource(t *testing.T) {
	for text, want := range map[string]Source{
		"latest": {Name: "latest"}, "survivor #2": {Name: Survivor}, "s3://old-1/x/y/a.db": {"old-1", "x/y/", "a.db"},
		"s3://old-1/survivor": {}, "s3://old-1/x/": {}, "newest": {},
	} {
		if got, err := ParseSource(text); got != want || (err == nil) != (want.Name != "") {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func FuzzParseSource(f *testing.F) {
	f.Add("s3://old-1/${aws:userid}/*/latest#x")
	f.Fuzz(func(t *testing.T, text string) {
		if source, _ := ParseSource(text); strings.ContainsAny(source.Bucket+source.Prefix, `*?$"\`) {
			t.Errorf("%q would widen a policy: %+v", text, source)
		}
	})
}
