package startup_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/talos/startup"
	"github.com/kubetier/pulumi-kubetier/internal/talos/startup/startuptest"
)

// expect checks that there is a finding with the text, and of the right kind, or none if neither text is given.
func expect(t *testing.T, findings []startup.Finding, refused, warned string) {
	t.Helper()
	if refused+warned == "" {
		if len(findings) > 0 {
			t.Errorf("got %q, want nothing", findings)
		}
		return
	}
	if !slices.ContainsFunc(findings, func(f startup.Finding) bool { return strings.Contains(f.String(), refused+warned) }) ||
		slices.ContainsFunc(findings, func(f startup.Finding) bool { return f.Doubtful != (warned != "") }) {
		t.Errorf("got %q, want refused %q or warned %q", findings, refused, warned)
	}
}

func TestCases(t *testing.T) {
	for _, section := range []string{"machine", "machine.kubelet", "cluster.apiServer", "cluster.controllerManager", "cluster.scheduler", "cluster.etcd"} {
		for _, c := range startuptest.Load(t, section) {
			t.Run(section+"/"+c.Name(), func(t *testing.T) {
				expect(t, startup.Check(c.Document(t, "1.34.3"), startup.Target{Talos: "1.12.6", Kubernetes: "1.34.3"}), c.Refused, c.Warned)
			})
		}
	}
}

func TestTheVerdictDependsOnTheVersions(t *testing.T) {
	server := func(args string) string { return "cluster: {apiServer: {extraArgs: {" + args + "}}}" }
	for _, tc := range []struct{ talos, kubernetes, config, refused, warned string }{
		{kubernetes: "1.32.3", config: server("cloud-provider: external")},
		{kubernetes: "1.36.1", config: server("cloud-provider: external"), refused: "removed after 1.32"},
		{kubernetes: "1.30.3", config: server("emulated-version: '1.30'"), refused: "came with 1.31"},
		{kubernetes: "1.34.9", config: server("brand-new: x"), refused: "has no flag brand-new"},
		{kubernetes: "1.35.0", config: server("brand-new: x"), warned: "Unless 1.35.0 added it"},
		{kubernetes: "", config: server("brand-new: x, feature-gates: BrandNew=true")},
		{kubernetes: "", config: server("event-ttl: 2d"), refused: "a length of time"},
		{kubernetes: "1.34.3", config: server("feature-gates: BrandNew=true"), refused: "has no feature gate"},
		{kubernetes: "1.34.9", config: server("feature-gates: BrandNew=true"), warned: "Unless 1.34.9 added it"},
		{kubernetes: "1.30.3", config: server("feature-gates: ImageVolume=true"), refused: "came with 1.31"},
		{kubernetes: "1.30.9", config: server("feature-gates: ImageVolume=true"), warned: "came with 1.31"},
		{kubernetes: "1.30.3", config: server("goaway-chance: '0.1'")},
		{kubernetes: "1.29.4", config: server("authentication-config: /system/a"), refused: "needs a gate"},
		{kubernetes: "1.29.4", config: server("enable-admission-plugins: SecurityContextDeny")},
		{kubernetes: "1.29.4", config: server("enable-admission-plugins: PodSecurityPolicy"), refused: "was removed"},
		{kubernetes: "1.29.4", config: "machine: {kubelet: {extraConfig: {memorySwap: {swapBehavior: LimitedSwap}}}}", refused: "NodeSwap"},
		{kubernetes: "1.30.3", config: server("request-timeout: -1s"), refused: "not negative"},
		{kubernetes: "1.31.4", config: server("feature-gates: SidecarContainers=false")},
		{kubernetes: "1.36.1", config: server("feature-gates: SidecarContainers=true"), warned: "later releases remove"},
		{kubernetes: "1.34.3", config: server("emulated-version: '1.31', feature-gates: SidecarContainers=false")},
		{kubernetes: "1.34.3", config: server("advertise-address: $(POD_IP), tls-min-version: $(TLS)")},
		{kubernetes: "1.34.3", config: server("event-ttl: [1h, 2d]"), refused: `event-ttl[1] is "2d"`},
		{talos: "1.12.6", config: "machine: {kubelet: {extraConfig: {brandNew: 1}}}", refused: "Talos 1.12.6 knows no such field"},
		{talos: "1.13.9", config: "machine: {kubelet: {extraConfig: {brandNew: 1}}}", warned: "Unless 1.13.9 added it"},
		{talos: "", config: "machine: {kubelet: {extraConfig: {brandNew: 1}}}"},
		{talos: "1.13.4", kubernetes: "1.34.3", config: "cluster: {scheduler: {config: {profile: []}}}", refused: "unknown field"},
		{talos: "1.13.3", kubernetes: "1.34.3", config: "cluster: {scheduler: {config: {profile: []}}}", warned: "unknown field"},
		{kubernetes: "1.34.3", config: "{machine: {controlPlane: {scheduler: {disabled: true}}}, cluster: {scheduler: {extraArgs: {brand-new: x}}}}"},
		{kubernetes: "1.34.3", config: "{machine: {type: worker}, " + server("brand-new: x") + "}"},
	} {
		t.Run(tc.talos+" "+tc.kubernetes+" "+tc.config, func(t *testing.T) {
			expect(t, startup.CheckText(tc.config, startup.Target{Talos: tc.talos, Kubernetes: tc.kubernetes}), tc.refused, tc.warned)
		})
	}
}

func TestAKubeletFieldOfTheWrongTypeIsQuotedUnlessItMayHoldACredential(t *testing.T) {
	for field, want := range map[string]string{
		`staticPodURLHeader: {Authorization: Bearer hunter2}`:      "staticPodURLHeader.Authorization: use a list",
		`staticPodURLHeader: {Authorization: [{Bearer: hunter2}]}`: "staticPodURLHeader.Authorization[0]: use a string",
		`staticPodURLHeader: ["Authorization: Bearer hunter2"]`:    "staticPodURLHeader: use an object",
		`staticPodURL: ["https://me:hunter2@pods.example"]`:        "staticPodURL: use a string",
		`clusterDNS: 10.96.0.10`:                                   `clusterDNS is "10.96.0.10": use a list`,
		`maxPods: many`:                                            `maxPods is "many": use a whole number`,
	} {
		findings := startup.CheckText("machine: {kubelet: {extraConfig: {"+field+"}}}", startup.Target{Talos: "1.12.6", Kubernetes: "1.34.3"})
		expect(t, findings, want, "")
		if slices.ContainsFunc(findings, func(f startup.Finding) bool { return strings.Contains(f.String(), "hunter2") }) {
			t.Errorf("%q quotes the credential", findings)
		}
	}
}
