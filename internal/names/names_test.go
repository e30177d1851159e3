package names

import (
	"strings"
	"testing"
)

func TestWhatPeopleTypeIsCleaned(t *testing.T) {
	for _, test := range []struct {
		check      func(string) (string, error)
		text, want string
	}{
		{CIDR, " 203.0.113.7 ", "203.0.113.7/32"}, {CIDR, "10.0.0.1/8", ""}, {CIDR, "::/0", ""},
		{Version, " V1.34.3", "1.34.3"}, {Version, "1.34", ""}, {Version, "1.034.3", ""},
		{Domain, "Example.COM.", "example.com"}, {Domain, "a..b", ""},
		{Duration, "1m 30s", "1m30s"}, {Duration, "30", ""}, {Duration, "-1s", ""},
		{Duration, "7d", "168h0m0s"}, {Duration, "1d 12h", "36h0m0s"}, {Duration, "1.5d", "36h0m0s"}, {Duration, "0d30m", "30m0s"},
		{Duration, "0d", ""}, {Duration, "d", ""}, {Duration, "1d12", ""}, {Duration, "1d-1h", ""}, {Duration, "-1d", ""}, {Duration, "1d1d", ""},
		{Duration, "99999d", "2399976h0m0s"}, {Duration, "300000d", ""}, {Duration, "99999d999999h", ""},
		{Zone, "US-gov-west-1a", "us-gov-west-1a"}, {Zone, "eu-west-1", ""},
		{InstanceType, "m7i-flex.2xlarge", "m7i-flex.2xlarge"}, {InstanceType, "m7i.big", ""},
		{Label, "0", "0"}, {Label, "a-", ""}, {Label, strings.Repeat("a", 33), ""},
	} {
		if got, err := test.check(test.text); got != test.want || (err == nil) != (test.want != "") {
			t.Errorf("%q gives %q, %v; want %q", test.text, got, err, test.want)
		}
	}
}

func TestArchitecture(t *testing.T) {
	for want, types := range map[string]string{"arm64": "a1.large t4g.small c7gn.large im4gn.large g5g.xlarge", "amd64": "m7i.large g5.xlarge g4dn.xlarge m7i-flex.large"} {
		for instanceType := range strings.FieldsSeq(types) {
			if got := Architecture(instanceType); got != want {
				t.Errorf("%s is %s, want %s", instanceType, got, want)
			}
		}
	}
}

func FuzzShort(f *testing.F) {
	f.Add("demo", "Demo")
	f.Add("internal-a", "sg")
	f.Add(strings.Repeat("a", 40)+"1", strings.Repeat("a", 40)+"2")
	f.Add("日本", "--")
	f.Fuzz(func(t *testing.T, a, b string) {
		name := Short(24, a, "api")
		if len(name) > 24 || !label.MatchString(name) || strings.HasPrefix(name, "internal-") || strings.HasPrefix(name, "sg-") {
			t.Errorf("%q gives %q, which AWS refuses", a, name)
		}
		if a != b && b+"-api" != name && name == Short(24, b, "api") {
			t.Errorf("%q and %q both give %q", a, b, name)
		}
	})
}

// A normal form is its own normal form, and stray spaces change nothing.
func FuzzChecks(f *testing.F) {
	for seed := range strings.FieldsSeq("203.0.113.7 10.0.0.0/16 V1.34.3 Example.COM. 1m30s 1d12h eu-west-1a m7i-flex.large ami-0123abcd ::ffff:1.2.3.4") {
		f.Add(seed)
	}
	checks := []func(string) (string, error){CIDR, Routable, Version, Domain, Duration, Zone, InstanceType, ID("ami")}
	f.Fuzz(func(t *testing.T, text string) {
		for i, check := range checks {
			once, err := check(text)
			if err != nil {
				continue
			}
			if twice, err := check(" " + once + " "); err != nil || twice != once {
				t.Errorf("check %d turns %q into %q, and that into %q, %v", i, text, once, twice, err)
			}
		}
	})
}
