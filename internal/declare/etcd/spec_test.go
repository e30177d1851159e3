package etcd

import (
	"errors"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

func TestAFragileTierGetsAWarning(t *testing.T) {
	for zones, want := range map[string]string{
		"a": "", "a b c": "", "a a b b c": "", "a b c a": "4 members survive no more failures than 3", "a a b": "2 of 3 members are in a",
	} {
		r := inputs.NewReader(nil, "")
		s := Spec{Network: &declare.Network{Subnets: map[string]declare.ZoneSubnets{"a": {}, "b": {}, "c": {}}}}
		for zone := range strings.FieldsSeq(zones) {
			s.nodes = append(s.nodes, node{zone: inputs.Plain(r, "zone", zone)})
		}
		s.checkFaultTolerance(r)
		if got := strings.Join(r.Warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("members in %s: got %q, want %q", zones, got, want)
		}
	}
}

// noLookUps fails the test if AWS is asked anything. A tier without a valid node has nothing to ask about.
type noLookUps struct {
	pulumi.MockResourceMonitor
	t *testing.T
}

func (n noLookUps) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	n.t.Errorf("%s was called", args.Token)
	return nil, errors.ErrUnsupported
}

func TestMistakesComeInAFixedOrder(t *testing.T) {
	r := inputs.NewReader(nil, "")
	ranges := []string{"10.0.0.0/16"}
	s := Spec{
		Version: inputs.Plain(r, "version", "3.5.33"), Move: "in", QuotaMib: inputs.Plain(r, "quotaMib", 0),
		AdminCidrs: inputs.Plain(r, "adminCidrs", ranges), ClientCidrs: inputs.Plain(r, "clientCidrs", []string{"0.0.0.0/0"}),
		Group: NodeSpec{HardwareSpec: declare.HardwareSpec{Size: r.Int("size", nil), IOPS: r.Int("iops", nil), Throughput: r.Int("throughput", nil)}},
	}
	err := pulumi.RunErr(func(ctx *pulumi.Context) error {
		s.Check(r, declare.NewCatalog(ctx, nil))
		return nil
	}, pulumi.WithMocks("project", "stack", noLookUps{t: t}))
	if err != nil {
		t.Fatal(err)
	}
	var paths []string
	if mistakes, ok := errors.AsType[*inputs.Mistakes](r.Err()); ok {
		for _, mistake := range mistakes.List {
			paths = append(paths, mistake.Path)
		}
	}
	if got, want := strings.Join(paths, " "), "clientCidrs[0] quotaMib version"; got != want {
		t.Errorf("got mistakes at %q, want %q: %v", got, want, r.Err())
	}
}

func TestAKeyThatOnlyServesARestoreGetsAWarning(t *testing.T) {
	r := inputs.NewReader(nil, "")
	s := Spec{
		Network:     &declare.Network{Subnets: map[string]declare.ZoneSubnets{"eu-west-1a": {}}},
		RestoreFrom: inputs.Plain(r, "restoreFrom", "s3://old-1/etcd-x/latest"),
		Backups:     BackupSpec{Enabled: true, KMSKey: inputs.Plain(r, "backups.kmsKeyArn", "arn:aws:kms:us-east-1:123456789012:key/1")},
	}
	s.checkRestore()
	s.checkKeys(r)
	if got := strings.Join(r.Warnings, "\n"); r.Err() != nil || !strings.Contains(got, "move it to backups.restoreKmsKeyArn") {
		t.Errorf("got the warnings %q and %v; want only the advice to move the key", got, r.Err())
	}
}

func TestSparesThatCannotActGetAWarning(t *testing.T) {
	for _, test := range []struct {
		nodes, spares int
		enabled       bool
		want          string
	}{
		{3, 1, true, ""}, {1, 0, false, ""}, {2, 1, true, "use 3 nodes or more"}, {3, 1, false, "healing.disabled is set"},
	} {
		r := inputs.NewReader(nil, "")
		s := Spec{nodes: make([]node, test.nodes), spares: make([]node, test.spares), Healing: HealingSpec{Enabled: test.enabled}}
		s.checkHealing(r)
		if got := strings.Join(r.Warnings, "\n"); r.Err() != nil || !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v: got %q and %v", test, got, r.Err())
		}
	}
}
