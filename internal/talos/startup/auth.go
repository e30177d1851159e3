package startup

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
)

// These checks follow k8s.io/apiserver/pkg/apis/apiserver/validation. That package would link the API server's CEL
// environment, and even its types would link Prometheus and its start-up work. Expressions are therefore not compiled.

var authorizationModes = []string{"Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"}

func (c *checker) checkAuthorizationModes(f flags) {
	modes, given := f.words("authorization-mode"), f.get("authorization-mode")
	if given.isExpanded() {
		return
	}
	for _, mode := range modes {
		c.oneOf(setting{given.path, mode}, authorizationModes...)
	}
	for _, pair := range [][2]string{{"Webhook", "authorization-webhook-config-file"}, {"ABAC", "authorization-policy-file"}} {
		mode, file := pair[0], f.get(pair[1])
		if chosen := slices.Contains(modes, mode); chosen && file.text() == "" {
			c.fail(given, "the mode %s needs %s; set that too", mode, pair[1])
		} else if !chosen && file.text() != "" {
			c.fail(file, "it needs the mode %s; set authorization-mode to that, which Talos adds to Node and RBAC", mode)
		}
	}
}

func (c *checker) checkAuthorizers(section setting) {
	authorizers := section.key("authorizationConfig").items()
	var names, types []string
	// Talos adds these two unless the list has their types.
	for kind, name := range map[string]string{"Node": "node", "RBAC": "rbac"} {
		if !slices.ContainsFunc(authorizers, func(a setting) bool { return a.key("type").text() == kind }) {
			names = append(names, name)
		}
	}
	for _, authorizer := range authorizers {
		name, kind, webhook := authorizer.key("name"), authorizer.key("type"), authorizer.key("webhook")
		if slices.Contains(names, name.text()) {
			c.fail(name, "another authorizer has that name; use a name of its own")
		} else if len(validation.IsDNS1123Subdomain(name.text())) > 0 {
			c.fail(name, "use small letters, digits, dashes and dots")
		}
		switch {
		case kind.text() == "Webhook":
			c.checkAuthorizationWebhook(section, webhook)
		case slices.Contains(types, kind.text()):
			c.fail(kind, "only Webhook may be listed twice; remove one of the two")
		case len(webhook.mapping()) > 0:
			c.fail(webhook.unquoted(), "only the type Webhook takes it; remove it")
		default:
			c.requireOneOf(name, strings.ToLower(kind.text()))
		}
		names, types = append(names, name.text()), append(types, kind.text())
	}
}

func (c *checker) checkAuthorizationWebhook(section, webhook setting) {
	if timeout := webhook.key("timeout").durationOr(0); timeout <= 0 || timeout > 30*time.Second {
		c.fail(webhook.key("timeout"), "give a timeout with a unit, of at most 30s")
	}
	c.checkFieldType(webhook.key("authorizedTTL"), "duration", false)
	c.checkFieldType(webhook.key("unauthorizedTTL"), "duration", false)
	c.requireOneOf(webhook.key("subjectAccessReviewVersion"), "v1", "v1beta1")
	c.requireOneOf(webhook.key("failurePolicy"), "NoOpinion", "Deny")
	if version := webhook.key("matchConditionSubjectAccessReviewVersion"); version.text() != "" || len(webhook.key("matchConditions").items()) > 0 {
		c.requireOneOf(version, "v1")
	}
	// InClusterConfig is for other servers than kube-apiserver.
	c.requireOneOf(webhook.at("connectionInfo.type"), "KubeConfigFile")
	if file := webhook.at("connectionInfo.kubeConfigFile"); file.text() != "" && file.text()[0] == '/' {
		c.needsFile(section, file)
	} else {
		c.fail(file, "give the absolute path of a kubeconfig in the API server's container")
	}
}

func (c *checker) checkAuthenticationConfig(section setting, f flags) {
	given := f.get("authentication-config")
	if given.text() != "" && c.minor() > 0 && c.minor() < compat.AuthenticationConfigBeta.Since() && !f.get("feature-gates").isSet() {
		c.fail(given, "Kubernetes 1.%d needs a gate for it; set feature-gates to StructuredAuthenticationConfiguration=true", c.minor())
	}
	file := c.parseFile(c.needsFile(section, given))
	if !file.isSet() {
		return
	}
	const group = "apiserver.config.k8s.io/"
	versions := []string{group + "v1alpha1"}
	for _, later := range []struct {
		version string
		feature compat.Feature
	}{{"v1beta1", compat.AuthenticationConfigBeta}, {"v1", compat.AuthenticationConfigStable}} {
		if c.minor() == 0 || c.minor() >= later.feature.Since() {
			versions = slices.Insert(versions, 0, group+later.version)
		}
	}
	c.requireOneOf(file.key("apiVersion"), versions...)
	c.requireOneOf(file.key("kind"), "AuthenticationConfiguration")
	c.onlyFields(file, "apiVersion", "kind", "jwt", "anonymous")
	if anonymous := file.key("anonymous"); anonymous.isSet() {
		c.fail(anonymous.unquoted(), "it cannot be used beside the flag anonymous-auth, which Talos always sets; remove it")
	}
	var issuers []string
	for _, jwt := range file.key("jwt").items() {
		c.onlyFields(jwt, "issuer", "claimValidationRules", "claimMappings", "userValidationRules")
		c.onlyFields(jwt.key("issuer"), "url", "discoveryURL", "certificateAuthority", "audiences", "audienceMatchPolicy", "egressSelectorType")
		c.onlyFields(jwt.key("claimMappings"), "username", "groups", "uid", "extra")
		issuer, audiences := jwt.at("issuer.url"), jwt.at("issuer.audiences")
		if c.checkIssuerURL(issuer); slices.Contains(issuers, issuer.text()) {
			c.fail(issuer, "another entry has that issuer; merge the two")
		}
		issuers = append(issuers, issuer.text())
		if count := len(audiences.items()); count == 0 {
			c.fail(audiences, "give a list of at least one audience")
		} else if count > 1 {
			c.requireOneOf(jwt.at("issuer.audienceMatchPolicy"), "MatchAny")
		}
		c.checkClaimMapping(jwt.at("claimMappings.username"), true)
		c.checkClaimMapping(jwt.at("claimMappings.groups"), false)
	}
}

// onlyFields reports the other fields of an object that is decoded strictly.
func (c *checker) onlyFields(object setting, fields ...string) {
	for name := range object.entries() {
		if !slices.Contains(fields, name) {
			c.report(c.isPastKnown(), object.unquoted(), "it has the unknown field %q; choose among %s", name, strings.Join(fields, ", "))
		}
	}
}

func (c *checker) checkClaimMapping(mapping setting, required bool) {
	switch claim, expression := mapping.key("claim").text() != "", mapping.key("expression").text() != ""; {
	case claim && expression, required && !claim && !expression:
		c.fail(mapping, "give either a claim or an expression")
	case claim && !mapping.key("prefix").isSet():
		c.fail(mapping.key("prefix"), `a claim needs a prefix; for none, use ""`)
	}
}
