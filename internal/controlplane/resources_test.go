package controlplane

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"

	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

func newSecrets(t *testing.T) (*talosconfig.Secrets, string) {
	t.Helper()
	// The oldest contract makes no RSA key, which is slow.
	bundle, err := secrets.NewBundle(secrets.NewClock(), config.TalosVersion1_3)
	if err != nil {
		t.Fatal(err)
	}
	text, err := talosconfig.FormatSecrets(bundle)
	if err != nil {
		t.Fatal(err)
	}
	return bundle, text
}

func TestPlanRefusals(t *testing.T) {
	_, ours := newSecrets(t)
	_, others := newSecrets(t)
	live := PlanInputs{Name: "demo", Endpoint: "https://api.demo.a:6443", Access: "public", VpcID: "vpc-1", Subnets: []string{"subnet-1"},
		PodCIDR: "10.244.0.0/16", Secrets: ours, EtcdCA: "ca", EtcdGroup: "sg-1"}
	for _, test := range []struct {
		change  func(old, in *PlanInputs)
		unknown string
		want    string
	}{
		{func(_, in *PlanInputs) { in.Secrets, in.SecretsGiven = "# kept\n"+ours, true }, "", ""},
		{func(_, in *PlanInputs) { in.Secrets = "" }, "secrets", ""},
		{func(_, in *PlanInputs) { in.Secrets = others }, "", "secrets: "},
		{func(old, in *PlanInputs) { old.SecretsGiven, in.Secrets = true, "" }, "secrets", "secrets: "},
		{func(_, in *PlanInputs) { in.VpcID = "" }, "vpcId", "out of vpc-1"},
		{func(_, in *PlanInputs) { in.Subnets = []string{"subnet-1", ""} }, "subnets", ""},
		{func(_, in *PlanInputs) { in.Subnets = []string{"subnet-2"} }, "", "no longer has subnet-1"},
		{func(_, in *PlanInputs) { in.Stacked = true }, "", "unlinking the tier"},
		{func(old, _ *PlanInputs) { old.Stacked = true }, "", "linking a tier"},
		{func(_, in *PlanInputs) { in.EtcdCA = "another" }, "", "not the tier"},
		{func(_, in *PlanInputs) { in.EtcdGroup = "" }, "etcdGroup", "not the tier"},
		{func(_, in *PlanInputs) { in.Access = "private" }, "", `access: "private" cannot replace "public"`},
		{func(_, in *PlanInputs) { in.PodCIDR = "10.1.0.0/16" }, "", "podCidr: "},
		{func(_, in *PlanInputs) { in.Endpoint = "https://api.demo.b:6443" }, "", "network.privateZoneName: "},
	} {
		old, in := live, live
		test.change(&old, &in)
		err := checkPlan(old, in, func(names ...string) bool { return !slices.Contains(names, test.unknown) })
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestUpgradeIsJudgedByWhatRan(t *testing.T) {
	check := func(version string) error {
		return Machines.Check(t.Context(), &provider.Call[MachinesInputs, MachinesOutputs]{
			In: MachinesInputs{KubernetesVersion: version}, OldIn: &MachinesInputs{KubernetesVersion: "1.34.3"}, Old: &MachinesOutputs{KubernetesVersion: "1.33.4"},
		})
	}
	if err := check("1.33.4"); err != nil {
		t.Errorf("an upgrade that never ran cannot be called off: %v", err)
	}
	if err := check("1.35.0"); err == nil || !strings.Contains(err.Error(), "upgrade to 1.34 first") {
		t.Errorf("got %v", err)
	}
}

func TestCertificateIsRenewedLate(t *testing.T) {
	bundle, _ := newSecrets(t)
	for _, ca := range []*talosconfig.KeyPair{bundle.Certs.OS, bundle.Certs.K8s} {
		in := CertificateInputs{CACert: string(ca.Crt), CAKey: string(ca.Key), User: "admin", Group: "admins", Days: 365}
		for age, want := range map[int]string{0: "", 240: "", 250: "expires", 400: "expires"} {
			out, err := issue(in, time.Now().AddDate(0, 0, -age))
			if err != nil {
				t.Fatal(err)
			}
			if got := Certificate.Stale(t.Context(), &provider.Call[CertificateInputs, CertificateOutputs]{In: in, Old: out}); got != want {
				t.Errorf("after %d days: Stale = %q, want %q", age, got, want)
			}
			pair, err := tls.X509KeyPair([]byte(out.Cert), []byte(out.Key))
			if err != nil {
				t.Fatal(err)
			}
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(ca.Crt)
			_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
			if (err == nil) != (age < 365) {
				t.Errorf("after %d days: %v", age, err)
			}
		}
	}
}

func TestLeftOver(t *testing.T) {
	kept := Machine{"a", "i-1", "10.0.0.1", "192.0.2.1"}
	replaced := Machine{"a", "i-0", "10.0.0.2", "192.0.2.2"}
	addressReused := Machine{"b", "i-2", "10.0.0.1", "192.0.2.3"}
	got := leftOver([]Machine{kept}, []Machine{kept, replaced, addressReused}, []string{"192.0.2.1", "192.0.2.2", "192.0.2.9"}, true)
	if want := []Machine{replaced, {Address: "192.0.2.9"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRestartedMachineIsFollowed(t *testing.T) {
	known := Machine{"a", "i-0", "10.0.0.2", "192.0.2.2"}
	r := &rollout{old: []Machine{known, {Address: "192.0.2.9"}}}
	moved := r.followMoves([]*status{{Machine: known}, {Machine: Machine{PrivateIP: "10.0.0.2", Address: "192.0.2.9"}, phase: configured}})
	if known.Address = "192.0.2.9"; !moved || !slices.Equal(r.old, []Machine{known}) {
		t.Errorf("got %v", r.old)
	}
}

func TestMemberOfAWipedMachineIsLost(t *testing.T) {
	wiped := &status{Machine: Machine{PrivateIP: "10.0.0.1"}, wanted: true, phase: maintenance}
	machines := assignRoles([]*status{wiped}, []*talosapi.EtcdMember{{Id: 7, PeerUrls: []string{"https://10.0.0.1:2380"}}})
	if lost := machines[len(machines)-1]; wiped.role != outsider || lost.wanted || lost.role != voter || lost.memberID != 7 || lost.healthy {
		t.Errorf("wiped %+v, lost %+v", wiped, lost)
	}
}
