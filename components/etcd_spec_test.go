package components

import (
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

func TestAFragileTierGetsAWarning(t *testing.T) {
	for zones, want := range map[string]string{
		"a": "", "a b c": "", "a a b b c": "", "a b c a": "4 members survive no more failures than 3", "a a b": "2 of 3 members are in a",
	} {
		r := inputs.NewReader(nil, "")
		s := etcdSpec{network: &NetworkRef{Subnets: map[string]ZoneSubnets{"a": {}, "b": {}, "c": {}}}}
		for zone := range strings.FieldsSeq(zones) {
			s.nodes = append(s.nodes, etcdNodeSpec{zone: inputs.Plain(r, "zone", zone)})
		}
		s.checkShape(r)
		if got := strings.Join(r.Warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("members in %s: got %q, want %q", zones, got, want)
		}
	}
}
