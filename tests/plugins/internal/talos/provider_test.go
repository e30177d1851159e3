package talos

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"slices"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func version(v string) *structpb.Struct {
	return &structpb.Struct{Fields: map[string]*structpb.Value{versionKey: structpb.NewStringValue(v)}}
}

func create(t *testing.T) *structpb.Struct {
	t.Helper()
	resp, err := (&Provider{Now: time.Now}).Create(t.Context(), &pulumirpc.CreateRequest{Properties: version("v1.11")})
	check(t, err)
	return resp.Properties
}

func decode(t *testing.T, state *structpb.Struct) object {
	t.Helper()
	decoded, err := plugin.UnmarshalProperties(state, wire)
	check(t, err)
	return decoded
}

func TestCreateGivesAnAdminCertificateOfTheTalosCA(t *testing.T) {
	state := decode(t, create(t))
	pem := func(path ...resource.PropertyKey) []byte {
		data, err := base64.StdEncoding.DecodeString(stringAt(state, path...))
		check(t, err)
		return data
	}
	client, err := tls.X509KeyPair(pem("clientConfiguration", "clientCertificate"), pem("clientConfiguration", "clientKey"))
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem("machineSecrets", "certs", "os", "cert"))
	_, err = client.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	check(t, err)
	if got := client.Leaf.Subject.Organization; !slices.Equal(got, []string{"os:admin"}) {
		t.Errorf("roles are %v", got)
	}
	for name, pair := range state["machineSecrets"].ObjectValue()["certs"].ObjectValue() {
		if !pair.ObjectValue()["key"].IsSecret() {
			t.Errorf("the %s key is not secret", name)
		}
	}
}

func TestOnlyALowerVersionReplaces(t *testing.T) {
	state := create(t)
	for to, want := range map[string]struct{ changes, replaces bool }{
		"v1.11": {false, false}, "v1.12.6": {true, false}, "1.10.9": {true, true}, "v1.9": {true, true},
	} {
		diff, err := (&Provider{Now: time.Now}).Diff(t.Context(), &pulumirpc.DiffRequest{Olds: state, News: version(to)})
		check(t, err)
		if changes := diff.Changes == pulumirpc.DiffResponse_DIFF_SOME; changes != want.changes || len(diff.Replaces) > 0 != want.replaces {
			t.Errorf("v1.11 to %s: got %v, want %+v", to, diff, want)
		}
	}
}

func TestUpdateRenewsTheClientCertificateInItsLastMonth(t *testing.T) {
	state := create(t)
	for days, renews := range map[int]bool{300: false, 345: true} {
		later := &Provider{Now: func() time.Time { return time.Now().AddDate(0, 0, days) }}
		resp, err := later.Update(t.Context(), &pulumirpc.UpdateRequest{Olds: state, News: version("v1.12")})
		check(t, err)
		before, after := decode(t, state), decode(t, resp.Properties)
		if !after["machineSecrets"].DeepEquals(before["machineSecrets"]) {
			t.Errorf("day %d: the secrets changed", days)
		}
		if renewed := !after["clientConfiguration"].DeepEquals(before["clientConfiguration"]); renewed != renews {
			t.Errorf("day %d: renewed is %v", days, renewed)
		}
	}
}

func TestCheckRefusesABadVersion(t *testing.T) {
	resp, err := (&Provider{}).Check(t.Context(), &pulumirpc.CheckRequest{Urn: "urn:pulumi:s::p::" + secretsToken + "::n", News: version("latest")})
	check(t, err)
	if len(resp.Failures) != 1 || resp.Failures[0].Property != versionKey {
		t.Errorf("failures are %v", resp.Failures)
	}
}
