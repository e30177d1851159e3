package admission

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// request builds a request for 1.34, with the configuration as Pulumi would carry it.
func request(t *testing.T, enable, disable []string, configuration string) Request {
	t.Helper()
	req := Request{KubernetesVersion: "1.34.3", Enable: enable, Disable: disable}
	if configuration != "" {
		if err := json.Unmarshal([]byte(configuration), &req.Configuration); err != nil {
			t.Fatal(err)
		}
	}
	return req
}

func resolve(t *testing.T, req Request) Result {
	t.Helper()
	result, problems := Resolve(req)
	if len(problems) > 0 {
		t.Fatalf("unexpected problems: %+v", problems)
	}
	return result
}

func TestSpellingDoesNotChangeTheResult(t *testing.T) {
	want := Result{Args: map[string]string{
		"enable-admission-plugins":  "AlwaysPullImages,DenyServiceExternalIPs",
		"disable-admission-plugins": "LimitRanger",
	}}
	for _, enable := range [][]string{
		{"AlwaysPullImages", "DenyServiceExternalIPs"},
		{"DenyServiceExternalIPs, AlwaysPullImages"},
		{"  AlwaysPullImages ", "", "DenyServiceExternalIPs,\n"},
		{"alwayspullimages", "DENYSERVICEEXTERNALIPS", "AlwaysPullImages"},
		{"NodeRestriction,AlwaysPullImages,DenyServiceExternalIPs"},
	} {
		if got := resolve(t, request(t, enable, []string{" limitranger"}, "")); !reflect.DeepEqual(got, want) {
			t.Errorf("enable %q: got %+v, want %+v", enable, got, want)
		}
	}
}

func TestAskingForNothingChangesNothing(t *testing.T) {
	for _, req := range []Request{{KubernetesVersion: "1.99.0"}, request(t, []string{"NodeRestriction"}, nil, "")} {
		if got := resolve(t, req); !reflect.DeepEqual(got, Result{}) {
			t.Errorf("%+v: got %+v", req, got)
		}
	}
}

func TestNamesFollowTheVersion(t *testing.T) {
	for _, tc := range []struct{ version, name, problem string }{
		{"v1.30.14", "PersistentVolumeLabel", ""},
		{"1.31.0", "PersistentVolumeLabel", "removed in Kubernetes 1.31"},
		{"1.31.9", "MutatingAdmissionPolicy", "came with Kubernetes 1.32"},
		{"1.32.0", "MutatingAdmissionPolicy", ""},
		{"1.35.1", "PodResizeValidator", "came with Kubernetes 1.36"},
		{"1.36.0-rc.1", "PodResizeValidator", ""},
		{"1.29.0", "AlwaysPullImages", "use Kubernetes 1.30 to 1.36"},
		{"1.37.0", "AlwaysPullImages", "use Kubernetes 1.30 to 1.36"},
		{"latest", "AlwaysPullImages", "use Kubernetes 1.30 to 1.36"},
	} {
		_, problems := Resolve(Request{KubernetesVersion: tc.version, Enable: []string{tc.name}})
		if tc.problem == "" && len(problems) > 0 ||
			tc.problem != "" && (len(problems) != 1 || !strings.Contains(problems[0].Message, tc.problem)) {
			t.Errorf("%s in %s: got %+v, want %q", tc.name, tc.version, problems, tc.problem)
		}
	}
}

func TestMistakes(t *testing.T) {
	limit := func(body string) Request {
		return request(t, []string{"EventRateLimit"}, nil, `{"EventRateLimit": `+body+`}`)
	}
	tolerate := func(body string) Request {
		return request(t, []string{"PodTolerationRestriction"}, nil, `{"PodTolerationRestriction": {"default": [`+body+`]}}`)
	}
	configure := func(body string) Request { return request(t, nil, nil, body) }
	for _, tc := range []struct {
		req     Request
		path    string
		value   any
		message string
	}{
		{request(t, []string{"Priority", "Priority, AlwaysPullImage"}, nil, ""), "enable[1]", "AlwaysPullImage", "did you mean AlwaysPullImages?"},
		{request(t, nil, []string{"Zzzzzzzz"}, ""), "disable[0]", "Zzzzzzzz", "use one of AlwaysAdmit, "},
		{request(t, []string{"podsecuritypolicy"}, nil, ""), "enable[0]", "podsecuritypolicy", "removed in Kubernetes 1.25; remove it and use PodSecurity"},
		{request(t, []string{"Priority"}, []string{"priority"}, ""), "disable[0]", "Priority", "also in enable[0]"},
		{request(t, nil, []string{"noderestriction"}, ""), "disable[0]", "NodeRestriction", "always enabled by Talos"},
		{request(t, []string{"AlwaysDeny"}, nil, ""), "enable[0]", "AlwaysDeny", "could never start"},
		{request(t, []string{"EventRateLimit"}, nil, ""), "configuration.EventRateLimit", nil, "{limits: [{type: Server"},
		{request(t, []string{"ImagePolicyWebhook"}, nil, ""), "configuration.ImagePolicyWebhook", nil, "kubeConfigFile"},
		{request(t, []string{"ImagePolicyWebhook"}, nil, `{"ImagePolicyWebhook": {"imagePolicy": {}}}`), "configuration.ImagePolicyWebhook.imagePolicy.kubeConfigFile", nil, "absolute path"},
		{request(t, nil, []string{"PodSecurity"}, `{"PodSecurity": {}}`), "configuration.PodSecurity", "PodSecurity", "is in disable[0]"},
		{request(t, []string{"PodNodeSelector"}, nil, `{"PodNodeSelector": {"podNodeSelectorPluginConfig": {"ci": "pool"}}}`), "configuration.PodNodeSelector.podNodeSelectorPluginConfig.ci", "pool", "pool=general"},
		{configure(`{"PodNodeSelector": {}}`), "configuration.PodNodeSelector", "PodNodeSelector", "add it to enable"},
		{configure(`{"Priority": {}}`), "configuration.Priority", "Priority", "takes no configuration"},
		{configure(`{"ValidatingAdmissionPolicy": {}}`), "configuration.ValidatingAdmissionPolicy", "ValidatingAdmissionPolicy", "takes no configuration in Kubernetes 1.34"},
		{configure(`{"PodSecurity": {}, "podsecurity": {}}`), "configuration.podsecurity", "podsecurity", "already configured"},
		{configure(`{"PodSecurity": "restricted"}`), "configuration.PodSecurity", "restricted", "must be an object"},
		{configure(`{"PodSecurity": {"kind": "Configuration"}}`), "configuration.PodSecurity.kind", "Configuration", "must be PodSecurityConfiguration"},
		{configure(`{"PodSecurity": {"apiVersion": "v1"}}`), "configuration.PodSecurity.apiVersion", "v1", "config.k8s.io/v1, or left out"},
		{configure(`{"PodSecurity": {"defaults": {"enforce": "strict"}}}`), "configuration.PodSecurity.defaults.enforce", "strict", "privileged, baseline, restricted"},
		{configure(`{"PodSecurity": {"defaults": {"enforceVersion": "latest"}}}`), "configuration.PodSecurity.defaults.enforceVersion", "latest", "did you mean enforce-version?"},
		{configure(`{"PodSecurity": {"defaults": {"warn-version": 1.34}}}`), "configuration.PodSecurity.defaults.warn-version", 1.34, "v1.34"},
		{configure(`{"PodSecurity": {"exemptions": {"namespaces": ["Kube"]}}}`), "configuration.PodSecurity.exemptions.namespaces[0]", "Kube", "namespace's name"},
		{configure(`{"ResourceQuota": {"limitedResources": [{}]}}`), "configuration.ResourceQuota.limitedResources[0].resource", nil, "not empty"},
		{configure(`{"MutatingAdmissionWebhook": {"staticManifestsDir": "/var/m"}}`), "configuration.MutatingAdmissionWebhook.staticManifestsDir", "/var/m", "came with Kubernetes 1.36"},
		{limit(`{}`), "configuration.EventRateLimit.limits", nil, "at least one limit"},
		{limit(`{"limits": [{"type": "Server", "qps": 0.5, "burst": 1}]}`), "configuration.EventRateLimit.limits[0].qps", 0.5, "whole number from 1"},
		{limit(`{"limits": [{"type": "Server", "qps": 1}]}`), "configuration.EventRateLimit.limits[0].burst", nil, "whole number from 1"},
		{tolerate(`{"effect": "NoSchedule"}`), "configuration.PodTolerationRestriction.default[0].operator", nil, "must be Exists"},
		{tolerate(`{"key": "k", "operator": "Exists", "value": "v"}`), "configuration.PodTolerationRestriction.default[0].value", "v", "left out"},
		{tolerate(`{"key": "k", "tolerationSeconds": 5}`), "configuration.PodTolerationRestriction.default[0].effect", nil, "must be NoExecute"},
	} {
		result, problems := Resolve(tc.req)
		if len(problems) != 1 || problems[0].Path != tc.path || problems[0].Value != tc.value ||
			!strings.Contains(problems[0].Message, tc.message) {
			t.Errorf("got %+v, want one problem at %s with value %v, saying %q", problems, tc.path, tc.value, tc.message)
		}
		if !reflect.DeepEqual(result, Result{}) {
			t.Errorf("%s: a refused request gave %+v", tc.path, result)
		}
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, problems := Resolve(request(t, []string{"Nope, EventRateLimit"}, []string{"NodeRestriction"},
		`{"PodSecurity": {"defaults": {"audit": "x", "warn": "y"}}}`))
	var got []string
	for _, p := range problems {
		got = append(got, p.Path)
	}
	want := []string{
		"enable[0]", "disable[0]", "configuration.PodSecurity.defaults.audit",
		"configuration.PodSecurity.defaults.warn", "configuration.EventRateLimit",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConfigurationIsCompletedAndTheInputIsLeftAlone(t *testing.T) {
	build := func() Request {
		return Request{KubernetesVersion: "1.34.3", Enable: []string{"EventRateLimit"}, Configuration: map[string]any{
			"PodSecurity":    map[string]any{"exemptions": map[string][]string{"namespaces": {"z", "kube-system", "a", "z"}}},
			"eventratelimit": map[string]any{"limits": []map[string]any{{"type": "User", "qps": 2e6, "burst": 10}}},
		}}
	}
	req := build()
	got, err := json.Marshal(resolve(t, req).Controls)
	if err != nil {
		t.Fatal(err)
	}
	want := `[{"name":"EventRateLimit","configuration":{"apiVersion":"eventratelimit.admission.k8s.io/v1alpha1",` +
		`"kind":"Configuration","limits":[{"burst":10,"qps":2000000,"type":"User"}]}},` +
		`{"name":"PodSecurity","configuration":{"apiVersion":"pod-security.admission.config.k8s.io/v1",` +
		`"exemptions":{"namespaces":["a","z"]},"kind":"PodSecurityConfiguration"}}]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !reflect.DeepEqual(req, build()) {
		t.Errorf("the request was changed to %+v", req)
	}
}
