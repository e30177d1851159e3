package admission

import (
	"encoding/json"
	"testing"
)

func FuzzResolve(f *testing.F) {
	f.Add("eventratelimit, AlwaysPullImages", `{"EventRateLimit": {"limits": [{"type": "Server", "qps": 5, "burst": "9"}]}}`)
	f.Add("PodTolerationRestriction", `{"PodTolerationRestriction": {"default": [{"operator": "Exists"}, null]}}`)
	f.Add("", `{"PodSecurity": {"apiVersion": {}, "kind": [], "exemptions": {"namespaces": ["a", "a", 1]}}}`)
	f.Fuzz(func(t *testing.T, enable, configuration string) {
		req := Request{KubernetesVersion: "1.34.3", Enable: []string{enable}}
		if json.Unmarshal([]byte(configuration), &req.Configuration) != nil {
			return
		}
		if result, problems := Resolve(req); len(problems) > 0 && len(result.Args)+len(result.Controls) > 0 {
			t.Errorf("got %v in spite of %v", result, problems)
		}
	})
}
