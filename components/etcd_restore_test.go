package components_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/components"
)

const (
	firstSnapshot = "20260101T100000Z-r10-scheduled.db"
	lastSnapshot  = "20260101T120000Z-r30-before-change.db"
	mistyped      = "20260101T120000Z-r30-before-chagne.db"
)

// bucketMocks answers listings. The bucket's name says how: the others hold two snapshots in each folder.
type bucketMocks struct {
	tierMocks
	listed []string
}

func (m *bucketMocks) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	if args.Token != "aws:s3/getObjects:getObjects" {
		return m.tierMocks.Call(args)
	}
	bucket, prefix := args.Args["bucket"].StringValue(), args.Args["prefix"].StringValue()
	m.listed = append(m.listed, bucket+"/"+prefix)
	keys := []string{prefix + firstSnapshot, prefix + lastSnapshot, prefix + "notes.txt"}
	switch bucket {
	case "denied":
		return nil, errors.New("AccessDenied")
	case "unconfigured":
		return resource.PropertyMap{}, nil
	case "empty":
		keys = nil
	case "huge":
		keys = slices.Repeat(keys[:1], int(args.Args["maxKeys"].NumberValue()))
	}
	return resource.NewPropertyMapFromMap(map[string]any{"bucket": bucket, "keys": keys}), nil
}

func restoreTier(t *testing.T, from pulumi.StringInput, edit string) *bucketMocks {
	t.Helper()
	mocks := &bucketMocks{tierMocks: tierMocks{&talosMocks{made: map[string]pulumi.MockResourceArgs{}}}}
	err := pulumi.RunErr(func(ctx *pulumi.Context) error {
		args, err := argsFrom[components.EtcdTierArgs](ctx, baseTier, edit)
		if err == nil {
			args.RestoreFrom = from
			_, err = components.NewEtcdTier(ctx, "demo", args)
		}
		return err
	}, pulumi.WithMocks("project", "stack", mocks))
	if err != nil {
		t.Fatal(err)
	}
	return mocks
}

func TestTheMembershipIsToldOfAMissingSnapshot(t *testing.T) {
	nearest := "; the nearest names are " + lastSnapshot + ", " + firstSnapshot
	for _, test := range []struct{ from, listed, problem string }{
		{"", "", ""}, {"latest", "", ""}, {"survivor", "", ""}, {"last-write", "", ""}, {"s3://old/a/latest", "", ""},
		{lastSnapshot, "bucket/etcd-tier/", ""},
		{lastSnapshot + " #2", "bucket/etcd-tier/", ""},
		{"s3://old/" + lastSnapshot, "old/", ""},
		{mistyped, "bucket/etcd-tier/", "names no snapshot in s3://bucket/etcd-tier/" + nearest},
		{"s3://old/a/" + mistyped, "old/a/", "names no snapshot in s3://old/a/" + nearest},
		{"s3://empty/a/x.db", "empty/a/", "names no snapshot in s3://empty/a/, which holds none; give the s3:// address of the folder that does"},
		{"s3://denied/a/x.db", "denied/a/", ""},
		{"s3://unconfigured/a/x.db", "unconfigured/a/", ""},
		{"s3://huge/a/x.db", "huge/a/", ""},
	} {
		mocks, want := restoreTier(t, pulumi.String(test.from), ""), ""
		if test.problem != "" {
			want = fmt.Sprintf("restoreFrom: %q %s", test.from, test.problem)
		}
		if got, listed := mocks.input("EtcdMembership demo", "missingSnapshot"), strings.Join(mocks.listed, " "); got != want || listed != test.listed {
			t.Errorf("%q listed %q, and gave %q; want %q and %q", test.from, listed, got, test.listed, want)
		}
	}
}

func TestAMissingSnapshotKeepsASecretSourceSecret(t *testing.T) {
	mocks := restoreTier(t, pulumi.ToSecret(pulumi.String("s3://hush/a/"+mistyped)).(pulumi.StringOutput), "")
	got := mocks.input("EtcdMembership demo", "missingSnapshot")
	if !strings.HasPrefix(got, "restoreFrom: [secret] names no snapshot") || strings.Contains(got, "hush") || strings.Contains(got, "2026") {
		t.Errorf("got %q; want a complaint without the bucket or any name", got)
	}
	if !mocks.made["EtcdMembership demo"].Inputs["missingSnapshot"].IsSecret() {
		t.Error("the complaint is not stored as a secret")
	}
}

func TestOnlyDisksAndOtherBucketsRestoreWithoutBackups(t *testing.T) {
	for from, want := range map[string]string{
		"last-write": "", "last-write #2": "", "survivor": "", "s3://old/a/latest": "",
		"latest": "needs the tier's backups", lastSnapshot: "needs the tier's backups", "s3://old/a/last-write": "is not something to restore from",
	} {
		_, err := runComponent(components.NewEtcdTier, baseTier, "backups: {disabled: true}", fmt.Sprintf("restoreFrom: %q", from))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q", from, err, want)
		}
	}
}
