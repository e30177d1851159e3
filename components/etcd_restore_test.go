package components_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/components"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

const (
	firstSnapshot = "20260101T100000Z-r10-scheduled.db"
	lastSnapshot  = "20260101T120000Z-r30-before-change.db"
	mistyped      = "20260101T120000Z-r30-before-chagne.db"
)

// bucketMocks answers listings. The bucket's name says how: the others hold two snapshots in each folder, and deltas
// that lead on from the first.
type bucketMocks struct {
	tierMocks
	listed []string
	// newTier leaves the tier's ID unknown, as the first preview does.
	newTier bool
}

func (m *bucketMocks) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	id, state, err := m.tierMocks.NewResource(args)
	if m.newTier {
		state["tierId"] = resource.MakeComputed(resource.NewProperty(""))
	}
	return id, state, err
}

func (m *bucketMocks) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	if args.Token != "aws:s3/getObjects:getObjects" {
		return m.tierMocks.Call(args)
	}
	bucket, prefix := args.Args["bucket"].StringValue(), args.Args["prefix"].StringValue()
	m.listed = append(m.listed, bucket+"/"+prefix)
	keys := []string{prefix + firstSnapshot, prefix + lastSnapshot, prefix + "notes.txt"}
	if !args.Args.HasValue("delimiter") {
		start := time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
		keys = append(keys, prefix+catalog.Base{History: 1, Snapshot: firstSnapshot, Time: catalog.InstantOf(start)}.Name(),
			prefix+catalog.Delta{History: 1, First: 11, Last: 20, Until: catalog.InstantOf(start.Add(time.Hour))}.Name())
	}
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
	return (&bucketMocks{}).run(t, from, edit)
}

func (m *bucketMocks) run(t *testing.T, from pulumi.StringInput, edit string) *bucketMocks {
	t.Helper()
	m.tierMocks = tierMocks{&talosMocks{made: map[string]pulumi.MockResourceArgs{}}}
	err := pulumi.RunErr(func(ctx *pulumi.Context) error {
		args, err := argsFrom[components.EtcdTierArgs](ctx, baseTier, edit)
		if err == nil {
			args.RestoreFrom = from
			_, err = components.NewEtcdTier(ctx, "demo", args, spellUnknownParameters(ctx))
		}
		return err
	}, pulumi.WithMocks("project", "stack", m), func(info *pulumi.RunInfo) { info.DryRun = m.newTier })
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestTheMembershipIsToldOfAMissingSnapshot(t *testing.T) {
	nearest := "; the nearest names are " + lastSnapshot + ", " + firstSnapshot
	const uncovered = "is not covered by the backups; what can be restored is 2026-01-01T10:00:00Z to 2026-01-01T11:00:00Z (revisions 10 to 20)"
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
		{"s3://old/a/last-write", "", ""},
		{"revision 20", "bucket/etcd-tier/", ""},
		{"revision 21", "bucket/etcd-tier/", uncovered},
		{"2026-01-01T11:30:00+01:00 #2", "bucket/etcd-tier/", ""},
		{"2026-01-01T09:59:59Z", "bucket/etcd-tier/", uncovered},
		{"s3://old/a/r10", "old/a/", ""},
		{"s3://old/a/2026-01-01T11:00:01Z", "old/a/", uncovered},
		{"s3://empty/a/15", "empty/a/", "is not covered by the backups; " + catalog.Ranges{}.Describe()},
		{"s3://denied/a/21", "denied/a/", ""},
		{"s3://unconfigured/a/21", "unconfigured/a/", ""},
		{"s3://huge/a/21", "huge/a/", ""},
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

func TestAnUncoveredPointKeepsASecretSourceSecret(t *testing.T) {
	mocks := restoreTier(t, inputs.Secret(pulumi.String("s3://hush/a/r21")), "")
	got := mocks.input("EtcdMembership demo", "missingSnapshot")
	if !strings.HasPrefix(got, "restoreFrom: [secret] is not covered by the backups") || strings.Contains(got, "hush") || strings.ContainsAny(got, "012") {
		t.Errorf("got %q; want a complaint without the bucket, the point or any range", got)
	}
	if !mocks.made["EtcdMembership demo"].Inputs["missingSnapshot"].IsSecret() {
		t.Error("the complaint is not stored as a secret")
	}
}

func TestThePreviewOfANewTierChecksThePoint(t *testing.T) {
	for from, want := range map[string]string{
		"r15":            `restoreFrom: "r15" is not covered by the backups of this tier, which is new`,
		"s3://old/a/r21": `restoreFrom: "s3://old/a/r21" is not covered by the backups; what can be restored is`,
		"s3://old/a/r15": "",
		lastSnapshot:     `restoreFrom: "` + lastSnapshot + `" is not a snapshot of this tier, which is new`,
	} {
		got := (&bucketMocks{newTier: true}).run(t, pulumi.String(from), "").input("EtcdMembership demo", "missingSnapshot")
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s gave %q; want %q", from, got, want)
		}
	}
}

// A program in any language may pass on a value of its stack's config, in which Pulumi has rewritten an unquoted timestamp.
func TestThePluginReadsTimesAndRevisionsAsPulumiSendsThem(t *testing.T) {
	for sent, want := range map[any]string{
		180000000000001.0:                  "180000000000001",
		"2026-03-01T14:30:00+01:00":        "2026-03-01T14:30:00+01:00",
		"2026-03-01 14:30:00 +0100 CET":    "2026-03-01T14:30:00+01:00",
		"2026-03-01 14:30:00 +0100 +0100":  "2026-03-01T14:30:00+01:00",
		"2026-03-01 14:30:00.25 -0300 -03": "2026-03-01T14:30:00.25-03:00",
		"2026-03-01 14:30:00 +0000 GMT":    "2026-03-01T14:30:00Z",
	} {
		var args components.EtcdTierArgs
		if err := pulumi.RunErr(func(ctx *pulumi.Context) error {
			r := inputs.NewReader(ctx, "test")
			r.Decode(map[string]any{"restoreFrom": inputs.FromProperty(resource.NewPropertyValue(sent), nil)}, &args)
			return r.Err()
		}, pulumi.WithMocks("project", "stack", &talosMocks{})); err != nil {
			t.Fatal(err)
		}
		if got := restoreTier(t, args.RestoreFrom, "").input("EtcdMembership demo", "restoreFrom"); got != want {
			t.Errorf("%v arrives as %q; want %q", sent, got, want)
		}
	}
}

func TestATimeThatMayHaveHadNoOffsetIsRefused(t *testing.T) {
	for from, want := range map[string]string{"2026-03-01 14:30:00 +0000 UTC": "put it in quotes", "2026-03-01T14:30:00": "it has no time zone"} {
		_, err := runComponent(components.NewEtcdTier, baseTier, fmt.Sprintf("restoreFrom: %q", from))
		if err == nil || !strings.Contains(err.Error(), "is ambiguous") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q", from, err, want)
		}
	}
}

func TestOnlyDisksAndOtherBucketsRestoreWithoutBackups(t *testing.T) {
	for from, want := range map[string]string{
		"last-write": "", "last-write #2": "", "survivor": "", "s3://old/a/latest": "",
		"latest": "needs the tier's backups", lastSnapshot: "needs the tier's backups", "s3://old/a/survivor": "is not something to restore from",
		"s3://old/a/last-write": "", "s3://old/a/r15": "", "r15": "needs the tier's backups", "2026-01-01T10:00:00Z": "needs the tier's backups",
	} {
		_, err := runComponent(components.NewEtcdTier, baseTier, "backups: {disabled: true}", fmt.Sprintf("restoreFrom: %q", from))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q", from, err, want)
		}
	}
}
