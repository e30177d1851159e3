package controlplane

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/declare"
	"github.com/kubetier/pulumi-kubetier/internal/declare/etcd"
	"github.com/kubetier/pulumi-kubetier/internal/declare/talos"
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
		s := Spec{Fleet: talos.Fleet{Public: test.public}, AdminCIDRs: inputs.Plain(r, "adminCidrs", strings.Fields(test.cidrs))}
		if s.checkExposure(r); r.Err() != nil || (len(r.Warnings) > 0) != test.warns {
			t.Errorf("%+v gives %q and %v", test, r.Warnings, r.Err())
		}
	}
}

// The fingerprint is in users' state: a different one replaces every machine. The first case is a worker's too.
func TestFingerprintsAreTheReleasedOnes(t *testing.T) {
	ctx, err := pulumi.NewContext(t.Context(), pulumi.RunInfo{})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		stacked, cloudController bool
		want                     string
	}{
		{false, false, "84841533436a"}, {true, false, "872d9816cedb"}, {false, true, "969aa4cc7c97"}, {true, true, "93d3836a16a8"},
	} {
		r := inputs.NewReader(ctx, "")
		s := Spec{Fleet: talos.Fleet{Network: declare.UnknownNetwork()}, AWS: AWSSpec{CloudController: test.cloudController}, EtcdLinkImage: r.String("etcdLinkImage", nil)}
		if !test.stacked {
			s.Etcd = &etcd.Ref{}
		}
		s.Fleet.Check(r, "network")
		s.checkAWS(r)
		s.checkLink(r)
		hardware := declare.HardwareSpec{
			InstanceType: inputs.Plain(r, "instanceType", "m7i.large"),
			Size:         r.Int("size", nil), IOPS: r.Int("iops", nil), Throughput: r.Int("throughput", nil),
		}.Check(r, declare.Hardware{})
		if got := r.String("", hardware.Fingerprint(s.Settings)).V; got != test.want || r.Err() != nil {
			t.Errorf("%+v gives %s and %v", test, got, r.Err())
		}
	}
}
