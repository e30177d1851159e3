package reconcile

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
)

func TestParseSource(t *testing.T) {
	noon := catalog.Point{Time: catalog.InstantOf(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC))}
	revision := catalog.Point{Revision: 4711}
	for text, want := range map[string]Source{
		"latest": {Name: "latest"}, "survivor #2": {Name: Survivor}, "last-write": {Name: LastWrite}, "4711.db": {Name: "4711.db"},
		"s3://old-1/x/y/a.db":          {Bucket: "old-1", Prefix: "x/y/", Name: "a.db"},
		"s3://old-1/4711/latest#a/b":   {Bucket: "old-1", Prefix: "4711/", Name: "latest"},
		"s3://old-1/x/last-write #2":   {Bucket: "old-1", Prefix: "x/", Name: plan.LastStored},
		"s3://old-1/x/revision 4711#2": {Bucket: "old-1", Prefix: "x/", Point: revision},
		"revision 4711":                {Point: revision}, "r4711": {Point: revision}, "4711 #2": {Point: revision},
		"2026-03-01T12:00:00Z": {Point: noon}, "2026-03-01t12:00:00z": {Point: noon}, "2026-03-01 13:00:00+01:00 #2": {Point: noon},
		"2026-03-01T13:00:00+0100": {Point: noon}, "2026-03-01 06:30:00 -0530": {Point: noon},
		"2026-03-01T12:00:00.2509Z":       {Point: catalog.Point{Time: noon.Time + 250}},
		"s3://old-1/2026-03-01T12:00:00Z": {Bucket: "old-1", Point: noon},
	} {
		if got, err := ParseSource(text); got != want || err != nil {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestParseSourceSaysWhatIsWrong(t *testing.T) {
	for complaint, texts := range map[string][]string{
		"is not something to restore from": {"", "s3://old-1/survivor", "s3://old-1/x/", "newest", plan.LastStored, "-5", "r", "x/4711", "latest "},
		"is ambiguous":                     {"2026-03-01", "2026-03-01 12:00", "2026-03-01T12:00:00.5", "s3://old-1/2026-03-01T12:00:00 #2"},
		"lacks the seconds":                {"2026-03-01T12:00Z"},
		"is not a time that exists":        {"2026-02-30T12:00:00Z", "2026-13-01", "2026-03-01T25:00:00Z", "2026-03-01T12:00:00+99:00"},
		"1970":                             {"1969-12-31T23:59:59Z", "1970-01-01T00:00:00Z", "0000-01-01T00:00:00Z"},
		"counts them from 1":               {"0", "r0", "revision 00"},
		"higher than any revision":         {"9223372036854775808"},
	} {
		for _, text := range texts {
			if got, err := ParseSource(text); got != (Source{}) || err == nil || !strings.Contains(err.Error(), complaint) {
				t.Errorf("%q gives %+v, %v", text, got, err)
			}
		}
	}
}

func FuzzParseSource(f *testing.F) {
	for _, seed := range []string{"s3://old-1/${aws:userid}/*/latest#x", "s3://old-1/x/a.db \n#/", "r4711", "2026-03-01 13:00:00.5+0100#2"} {
		f.Add(seed)
	}
	// What an earlier release accepted may be on record in a stack and on its machines.
	earlier := regexp.MustCompile(`^(?:s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])/((?:[\w.=+-]+/)*))?(latest|survivor|last-write|[\w.=+-]+\.db)(?:\s*#.*)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		source, err := ParseSource(text)
		if strings.ContainsAny(source.Bucket+source.Prefix, `*?$"\`) {
			t.Errorf("%q would widen a policy: %+v", text, source)
		}
		if was := earlier.FindStringSubmatch(text); was != nil && (was[1] == "" || !plan.ReadsDisks(was[3])) &&
			source != (Source{Bucket: was[1], Prefix: was[2], Name: was[3]}) {
			t.Errorf("%q has changed its meaning to %+v, %v", text, source, err)
		}
		point := source.Point
		if err == nil && (source.Name == "") != (point.Revision > 0 || point.Time > 0) {
			t.Errorf("%q must give either a name or a point: %+v", text, source)
		}
		if err == nil && source.Name == "" && point.Time.Time().Year() < 10000 {
			if again, err := ParseSource(point.String()); again.Point != point {
				t.Errorf("%q is printed as %q, which gives %+v, %v", text, point, again, err)
			}
		}
	})
}
