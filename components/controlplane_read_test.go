package components

import (
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

func TestAnOpenAPIGetsAWarning(t *testing.T) {
	for _, test := range []struct {
		cidrs         string
		public, warns bool
	}{
		{"0.0.0.0/0", true, true}, {"0.0.0.0/1 128.0.0.0/1", true, true}, {"10.0.0.0/8 203.0.113.0/24", true, false}, {"0.0.0.0/0", false, false},
	} {
		r := inputs.NewReader(nil, "")
		s := controlPlaneSettings{talosFleet: talosFleet{public: test.public}, adminCIDRs: inputs.Plain(r, "adminCidrs", strings.Fields(test.cidrs))}
		if s.checkExposure(r); r.Err() != nil || (len(r.Warnings) > 0) != test.warns {
			t.Errorf("%+v gives %q and %v", test, r.Warnings, r.Err())
		}
	}
}
